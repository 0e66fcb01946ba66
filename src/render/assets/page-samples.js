// The samples that sample_data.c wrote, and which of them a range and a choice of threads take.

/** @typedef {[pid: number, tid: number, name: string]} Thread */

/**
 * @typedef {object} Axis
 * @property {number} tick nanoseconds
 * @property {number} firstTick
 * @property {number} ticks
 */

/**
 * @typedef {object} SampleData
 * @property {Thread[]} threads
 * @property {boolean} [curve] the rows are changes of what is held; see Curve
 * @property {string} rows
 * @property {number} count
 * @property {string} spans
 * @property {number} spanCount
 * @property {boolean} countsSpans a span weighs 1, and not its length
 * @property {number} ticks the axis's, or 1 for an event without times
 */

/**
 * The three ways to choose threads. Each gives what the address and the menu call a thread's choice.
 * @type {Record<string, (thread: Thread) => [key: string, label: string]>}
 */
const THREAD_GROUPINGS = {
    Names: ([, , name]) => [`name:${name}`, `every ${name || "(unnamed)"}`],
    Processes: ([pid]) => [`pid:${pid}`, `process ${pid || "unknown"}`],
    Threads: ([, tid, name]) => [`${tid}:${name}`, `${name || "(unnamed)"}${tid ? ` ${tid}` : ""}`],
};

/** @param {Thread} thread @param {string} key */
function isChosenBy(thread, key) {
    return !key || Object.values(THREAD_GROUPINGS).some(choiceOf => choiceOf(thread)[0] === key);
}

/**
 * Rows in order of time: those of tick T lie from starts[T] up to starts[T + 1]. After them come
 * the spans, which are waits that reach over several ticks.
 */
class Samples {
    /** @param {SampleData} data @param {Axis} axis */
    constructor(data, axis) {
        const count = data.count + data.spanCount;
        this.data = data;
        this.axis = axis;
        this.starts = new Int32Array(data.ticks * (data.curve ? 2 : 1) + 1);
        this.node = new Int32Array(count);
        this.waits = new Uint8Array(count);
        this.thread = new Int32Array(count);
        this.weight = new Float64Array(count);
        this.spanStart = new Float64Array(data.spanCount);
        this.spanEnd = new Float64Array(data.spanCount);
        this.chosenThreads = new Uint8Array(data.threads.length);
        this.readRows();
        this.readSpans();
    }

    /** @param {number} row @param {number} code @param {number} thread */
    setRow(row, code, thread) {
        this.node[row] = code >>> 1;
        this.waits[row] = code & 1;
        this.thread[row] = thread;
    }

    readRows() {
        const next = numberReader(this.data.rows);
        for (let tick = 0, row = 0, weight = 0; tick + 1 < this.starts.length; tick++) {
            this.starts[tick + 1] = row + next();
            for (let code = 0; row < this.starts[tick + 1]; row++) {
                this.setRow(row, code += next(), next());
                this.weight[row] = weight = next() || weight;
            }
        }
    }

    readSpans() {
        const {count, spanCount, countsSpans} = this.data, next = numberReader(this.data.spans);
        for (let span = 0; span < spanCount; span++) {
            this.setRow(count + span, next(), next());
            const end = this.spanEnd[span] = next(), length = next();
            this.spanStart[span] = end - length;
            this.weight[count + span] = countsSpans ? 1 : length;
        }
    }

    /**
     * A span's weight between two times, as query/slice.h has it.
     * @param {number} span @param {number} from @param {number} to nanoseconds
     */
    spanWeight(span, from, to) {
        const start = this.spanStart[span], end = this.spanEnd[span];
        if (end < from || start >= to)
            return 0;
        return this.data.countsSpans ? 1 : Math.min(end, to) - Math.max(start, from);
    }

    /** @param {string} key */
    chooseThreads(key) {
        this.data.threads.forEach((thread, at) => this.chosenThreads[at] = +isChosenBy(thread, key));
    }

    threadWeights() {
        const weights = new Float64Array(this.data.threads.length);
        this.thread.forEach((thread, row) => weights[thread] += this.weight[row]);
        return weights;
    }

    /**
     * Gives the tree the weights of a range and of some threads.
     * @param {Tree} tree @param {number} from @param {number} to ticks @param {string} threadKey
     */
    weigh(tree, from, to, threadKey) {
        const {count, spanCount, ticks} = this.data;
        this.chooseThreads(threadKey);
        if (ticks === 1)
            [from, to] = [0, 1];
        /** @param {number} row @param {number} weight */
        const add = (row, weight) => {
            weight *= this.chosenThreads[this.thread[row]];
            tree.self[this.node[row]] += weight;
            tree.waitingSelf[this.node[row]] += weight * this.waits[row];
        };
        tree.self.fill(0);
        tree.waitingSelf.fill(0);
        for (let row = this.starts[from]; row < this.starts[to]; row++)
            add(row, this.weight[row]);
        // A wait may have begun before the first sample.
        const start = from ? from * this.axis.tick : -Infinity;
        for (let span = 0; span < spanCount; span++)
            add(count + span, this.spanWeight(span, start, to * this.axis.tick));
        tree.sum();
    }

    /**
     * The chosen threads' weight in each stretch of BARTICKS.
     * @param {number} barTicks @param {Matches | null} matches
     */
    bars(barTicks, matches) {
        const {count, spanCount, ticks} = this.data, length = barTicks * this.axis.tick;
        const bars = Array.from({length: Math.ceil(ticks / barTicks)},
                                () => ({all: 0, waiting: 0, matched: 0}));
        /** @param {number} bar @param {number} row @param {number} weight */
        const add = (bar, row, weight) => {
            weight *= this.chosenThreads[this.thread[row]];
            bars[bar].all += weight;
            bars[bar].waiting += weight * this.waits[row];
            bars[bar].matched += matches ? weight * matches.stacks[this.node[row]] : 0;
        };
        for (let bar = 0, row = 0; bar < bars.length; bar++)
            for (const end = this.starts[Math.min((bar + 1) * barTicks, ticks)]; row < end; row++)
                add(bar, row, this.weight[row]);
        for (let span = 0; span < spanCount; span++) {
            const last = Math.min(Math.floor(this.spanEnd[span] / length), bars.length - 1);
            for (let bar = Math.max(Math.floor(this.spanStart[span] / length), 0); bar <= last; bar++)
                add(bar, count + span, this.spanWeight(span, bar * length, (bar + 1) * length));
        }
        return bars;
    }

    /**
     * The choices of a thread filter by grouping, each by falling weight.
     * @param {Thread[]} everyThread those of all events, so that a choice outlasts a change of event
     */
    threadChoices(everyThread) {
        const weights = this.threadWeights();
        const own = new Map(this.data.threads.map((thread, at) => [String(thread), weights[at]]));
        return Object.entries(THREAD_GROUPINGS).map(([title, choiceOf]) => {
            /** @type {Map<string, {key: string, label: string, threads: number, weight: number}>} */
            const choices = new Map();
            for (const thread of everyThread) {
                const [key, label] = choiceOf(thread);
                const choice = choices.get(key) || {key, label, threads: 0, weight: 0};
                choice.threads++;
                choice.weight += own.get(String(thread)) || 0;
                choices.set(key, choice);
            }
            const useful = Array.from(choices.values()).filter(({threads}) =>
                title === "Threads" || (threads > 1 && threads < everyThread.length));
            return {title, choices: useful.sort((a, b) => b.weight - a.weight)};
        });
    }
}

/**
 * What is held over time. Each tick has two points, its highest and its last: the changes that lead
 * to point P lie from starts[P] up to starts[P + 1]. A range shows its highest point.
 */
class Curve extends Samples {
    /** @param {SampleData} data @param {Axis} axis */
    constructor(data, axis) {
        super(data, axis);
        this.weight = this.weight.map(code => code % 2 ? -(code + 1) / 2 : code / 2);
        /** Of what `weigh` found last. */
        this.peakTick = 0;
    }

    /**
     * What the chosen threads hold before each point, and after the last.
     * @param {(row: number) => number} share of a row that counts
     */
    levels(share = () => 1) {
        const levels = new Float64Array(this.starts.length);
        for (let point = 1, row = 0, held = 0; point < levels.length; point++) {
            for (; row < this.starts[point]; row++)
                held += this.weight[row] * this.chosenThreads[this.thread[row]] * share(row);
            levels[point] = held;
        }
        return levels;
    }

    /**
     * The index of the first of the highest levels, with the one that the range starts at.
     * @param {Float64Array} levels @param {number} from @param {number} to ticks
     */
    static peakOf(levels, from, to) {
        let peak = 2 * from;
        for (let point = peak; point <= 2 * to; point++)
            peak = levels[point] > levels[peak] ? point : peak;
        return peak;
    }

    /** @param {Tree} tree @param {number} from @param {number} to ticks @param {string} threadKey */
    weigh(tree, from, to, threadKey) {
        this.chooseThreads(threadKey);
        const peak = Curve.peakOf(this.levels(), from, to);
        this.peakTick = Math.max((peak - 1) >> 1, from);
        tree.self.fill(0);
        for (let row = 0; row < this.starts[peak]; row++)
            tree.self[this.node[row]] += this.weight[row] * this.chosenThreads[this.thread[row]];
        tree.sum();
    }

    /** @param {number} barTicks @param {Matches | null} matches */
    bars(barTicks, matches) {
        const {ticks} = this.data, levels = this.levels();
        const matched = this.levels(row => matches ? matches.stacks[this.node[row]] : 0);
        return Array.from({length: Math.ceil(ticks / barTicks)}, (_, bar) => {
            const peak = Curve.peakOf(levels, bar * barTicks, Math.min((bar + 1) * barTicks, ticks));
            return {all: levels[peak], waiting: 0, matched: matched[peak]};
        });
    }

    /** What each thread holds at the peak of all. Unlike their own peaks, these add up. */
    threadWeights() {
        this.chooseThreads("");
        const weights = new Float64Array(this.data.threads.length);
        const end = this.starts[Curve.peakOf(this.levels(), 0, this.data.ticks)];
        for (let row = 0; row < end; row++)
            weights[this.thread[row]] += this.weight[row];
        return weights;
    }
}

/** @param {PageData} data */
function threadsOfPage(data) {
    const threads = data.events.flatMap(event => event.samples ? event.samples.threads : []);
    return Array.from(new Map(threads.map(thread => [String(thread), thread])).values());
}
