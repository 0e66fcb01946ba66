// What the page shows, as a value, and how an address spells it.

/**
 * @typedef {object} View
 * @property {number} event its index
 * @property {number} from ticks
 * @property {number} to
 * @property {string} thread a key of THREAD_GROUPINGS, or "" for all
 * @property {string} zoom the steps from the root; it outlasts a range in which it has no weight
 * @property {string} search
 * @property {boolean} ignoreCase
 * @property {string} chosen the step of the function that the table marks, or ""
 * @property {boolean} reversed
 * @property {boolean} icicle
 */

const TIME_UNITS = ["ns", "us", "ms", "s"];

/**
 * The exact time of a tick's start, as --from and --to take it.
 * @param {Axis} axis @param {number} tick
 */
function timeText({firstTick, tick: length, ticks}, tick) {
    const power = Math.min(Math.floor(Math.log10((firstTick + ticks) * length) / 3), 3);
    const time = (firstTick + tick) * length / 1000 ** power;
    return `${Number(time.toFixed(3 * power))} ${TIME_UNITS[power]}`;
}

/**
 * The tick, perhaps with a fraction, of a time such as "1.5s"; or NaN.
 * @param {Axis} axis @param {string} text
 */
function parseTime(axis, text) {
    const [, number, unit = "s"] = /^(\d{1,20}(?:\.\d{1,20})?)(ns|us|ms|s)?$/.exec(text) || [];
    const ticks = Number(number) * 1000 ** TIME_UNITS.indexOf(unit) / axis.tick - axis.firstTick;
    return Math.round(ticks * 1000) / 1000;
}

/**
 * The view that an address asks for. What the page does not have is left out, and added to NOTES.
 * @param {PageData} data @param {Thread[]} threads @param {URLSearchParams} fields
 * @param {string[]} notes @returns {View}
 */
function readView(data, threads, fields, notes) {
    const {axis} = data, field = (/** @type {string} */ key) => fields.get(key) || "";
    /** @param {string} key @param {boolean} usual */
    const flag = (key, usual) => field(key) === "1" || (usual && field(key) !== "0");

    let event = field("event") ? data.events.findIndex(it => it.event === field("event")) : data.shown;
    if (event < 0) {
        notes.push(`The link's event ${quoted(field("event"))} is not in this page.`);
        event = data.shown;
    }
    let from = field("from") ? Math.max(Math.floor(parseTime(axis, field("from"))), 0) : 0;
    let to = field("to") ? Math.min(Math.ceil(parseTime(axis, field("to"))), axis.ticks) : axis.ticks;
    if (!(from < to)) {
        notes.push("The link's range is not in this page, so the whole time is shown.");
        [from, to] = [0, axis.ticks];
    }
    let thread = field("thread");
    if (thread && !threads.some(candidate => isChosenBy(candidate, thread))) {
        notes.push(`The link's thread ${quoted(thread)} is not in this page, so all are shown.`);
        thread = "";
    }
    // The menu has no entry for a choice that takes every thread.
    if (threads.every(candidate => isChosenBy(candidate, thread)))
        thread = "";
    return {event, from, to, thread, zoom: field("zoom"), search: field("s"),
            ignoreCase: flag("ic", false), chosen: field("function"),
            reversed: flag("reversed", data.reversed), icicle: flag("icicle", data.icicle)};
}

/**
 * A view as fields of an address. They are empty where it is as the page opens.
 * @param {PageData} data @param {View} view
 */
function viewFields(data, view) {
    const time = (/** @type {number} */ tick) => timeText(data.axis, tick).replace(" ", "");
    /** @param {boolean} value @param {boolean} usual */
    const flag = (value, usual) => value === usual ? "" : String(Number(value));
    return {
        event: view.event === data.shown ? "" : data.events[view.event].event,
        from: view.from ? time(view.from) : "",
        to: view.to < data.axis.ticks ? time(view.to) : "",
        thread: view.thread,
        reversed: flag(view.reversed, data.reversed),
        icicle: flag(view.icicle, data.icicle),
        s: view.search,
        ic: flag(view.ignoreCase, false),
        function: view.chosen,
        zoom: view.zoom,
    };
}
