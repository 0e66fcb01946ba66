// Amounts and names as text. The same rules are in caption.c and label.c.
"use strict";

/** @typedef {{unit: string, scale: number}} Measure */

/** @param {number} count */
function formatCount(count) {
    return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * Three significant digits in the largest unit that fits.
 * @param {number} value @param {number} step @param {string[]} units
 */
function formatScaled(value, step, units) {
    let unit = 0;
    for (; unit + 1 < units.length && value >= 999.5; unit++)
        value /= step;
    const whole = value >= 99.95 || (unit === 0 && Number.isInteger(value));
    return `${value.toFixed(whole ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/** @param {Measure} measure @param {number} weight */
function formatWeight({unit, scale}, weight) {
    const value = weight / 10 ** scale;
    const time = ["nanoseconds", "microseconds", "milliseconds", "seconds"].indexOf(unit);
    if (time >= 0)
        return formatScaled(value * 1000 ** time, 1000, ["ns", "us", "ms", "s"]);
    if (unit === "bytes")
        return formatScaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
    if (value === 1 && ["samples", "events", "blocks"].includes(unit))
        return `1 ${unit.slice(0, -1)}`;
    const number = value >= 1000 ? formatCount(value) : String(Number(value.toPrecision(6)));
    return unit && unit !== "count" ? `${number} ${printable(unit)}` : number;
}

/** @param {number} part @param {number} whole */
function formatPercent(part, whole) {
    return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

/** @param {number} old @param {number} now */
function formatChange(old, now) {
    if (old === now)
        return "no change";
    if (!old || !now)
        return now ? "new" : "gone";
    return `${now > old ? "+" : ""}${(100 * (now - old) / old).toFixed(1)}%`;
}

/** @param {Measure} measure @param {number} old @param {number} now @param {boolean} noise */
function describeChange(measure, old, now, noise) {
    return `${formatWeight(measure, old)} \u2192 ${formatWeight(measure, now)}, ` +
        formatChange(old, now) + (noise && old !== now ? ", within noise" : "");
}

/** @param {number} color */
function cssColor(color) {
    return `rgb(${color >> 16},${color >> 8 & 255},${color & 255})`;
}

/**
 * Control characters would break a line or reorder it.
 * @param {string} name
 */
function printable(name) {
    return name.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, "\ufffd");
}

/** @param {string} text */
function columnsOf(text) {
    const wide = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60]/g;
    return text.length + (text.match(wide) || []).length;
}

/** @param {string} name */
function withoutArguments(name) {
    let brief = "", depth = 0, open = 0;
    for (let at = 0; at < name.length; at++) {
        const letter = name[at];
        if (depth === 0) {
            brief += letter;
            open = at;
            if (letter === "<" && /[\w:]/.test(name[at - 1] || "") &&
                !name.endsWith("operator", at) && !name.startsWith("<impl ", at))
                depth = 1;
        } else if (letter === "<") {
            depth++;
        } else if (letter === ">" && name[at - 1] !== "-" && --depth === 0) {
            brief += at - open > 3 ? "\u2026>" : name.slice(open + 1, at + 1);
        }
    }
    return depth ? brief + name.slice(open + 1) : brief;
}

/**
 * Rust's `<Type as Trait>::f` and `module::<impl Trait for Type>::f` become `Type::f`.
 * @param {string} name
 */
function withoutTrait(name) {
    const open = name.search(/^<|(?<=::)<impl /);
    for (let at = open, depth = 0; open >= 0 && at < name.length; at++) {
        if (name[at] === "<") {
            depth++;
        } else if (name[at] === ">" && name[at - 1] !== "-" && --depth === 0) {
            const inside = name.slice(open + 1, at).replace(/^impl /, "");
            const type = inside.replace(/^.*? for /, "").split(" as ")[0];
            return name.startsWith(">::", at) ? type + name.slice(at + 1) : name;
        }
    }
    return name;
}

/**
 * What follows the first namespace, package, class or folder, or "".
 * @param {string} name
 */
function afterNamespace(name) {
    if (/^\/[^/ ]*\//.test(name))
        return name.slice(name.indexOf("/", 1));
    const member = /^(?!(cold|constprop|isra|llvm|lto_priv|part|so|js|py|rb|abi0)\b)[A-Za-z_(]/;
    let depth = 0, dotted = true;
    for (let at = 0; at < name.length; at++) {
        const letter = name[at];
        if ("<([{".includes(letter)) {
            depth++;
        } else if (">)]}".includes(letter)) {
            depth = Math.max(depth - 1, 0);
        } else if (depth === 0 && name.startsWith("::", at)) {
            // Arguments and closures say nothing without the function that they are of.
            if (!/^.?::(<(?!impl )|\{)|^\}::operator\(\)/.test(name.slice(Math.max(at - 1, 0))))
                return name.slice(at).replace(/^:+/, "");
        } else if (depth === 0 && dotted) {
            if (at > 0 && "/.".includes(letter) && member.test(name.slice(at + 1)))
                return name.slice(at + 1);
            dotted = !" :./".includes(letter);
        }
    }
    return "";
}

/**
 * Template arguments go first, then a Rust method's trait, then namespaces, as in label.c.
 * @param {string} name @param {number} columns
 */
function fitLabel(name, columns) {
    if (columns < 3)
        return "";
    if (columnsOf(name) <= columns)
        return name;
    name = withoutArguments(name.slice(0, 8192));
    if (columnsOf(name) > columns)
        name = withoutTrait(name);
    for (let rest; columnsOf(name) > columns && (rest = afterNamespace(name));) {
        name = rest;
        if (columnsOf(name) < columns)
            return `\u2026${name}`;
    }
    if (columnsOf(name) <= columns)
        return name;
    const letters = Array.from(name.slice(0, columns));
    while (columnsOf(letters.join("")) >= columns)
        letters.pop();
    return `${letters.join("")}\u2026`;
}

/**
 * A test for names. The query is a regular expression, and also matches as plain text, so that
 * "operator[]" finds itself. A leading "(?i)" ignores case.
 * @param {string} query @param {boolean} ignoreCase @returns {(name: string) => boolean}
 */
function nameTest(query, ignoreCase) {
    const flags = ignoreCase || query.startsWith("(?i)") ? "i" : "";
    const source = query.replace(/^\(\?i\)/, "");
    const patterns = [new RegExp(source.replace(/[^\w\s]/g, "\\$&"), flags)];
    try {
        patterns.push(new RegExp(source, flags));
    } catch (error) {
        if (!(error instanceof SyntaxError))
            throw error;
    }
    return name => patterns.some(pattern => pattern.test(name));
}
