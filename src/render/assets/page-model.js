// The page's queries: which samples count, and the frames of either direction.

/**
 * @typedef {object} SampleData what sample_data.c wrote
 * @property {[pid: number, tid: number, name: string][]} threads
 * @property {string} rows
 * @property {number} count
 * @property {number} tick nanoseconds
 * @property {number} firstTick
 * @property {number} ticks
 */

/**
 * @typedef {object} PageMembers
 * @property {[module: string, file: string, line: number, isGroup: number, significant: number,
 *             runningColor: number, waitingColor: number][]} details by function
 * @property {boolean} judged whether `significant` is known
 * @property {SampleData} [samples]
 * @property {[name: string, color: string][]} legend
 * @property {string} legendNote
 * @property {string[]} problems
 * @property {string} title
 * @property {string} subtitle
 * @property {string} event
 * @property {boolean} icicle
 * @property {boolean} reversed
 */

/** @typedef {TreeData & PageMembers} PageData */

/** Rows in order of time. Those of tick T lie from starts[T] up to starts[T + 1]. */
class Samples {
    /** @param {SampleData} data */
    constructor(data) {
        this.data = data;
        this.starts = new Int32Array(data.ticks + 1);
        this.node = new Int32Array(data.count);
        this.waits = new Uint8Array(data.count);
        this.thread = new Int32Array(data.count);
        this.weight = new Float64Array(data.count);
        this.chosenThreads = new Uint8Array(data.threads.length).fill(1);
        this.from = 0;
        this.to = data.ticks;

        const next = numberReader(data.rows);
        for (let tick = 0, row = 0, weight = 0; tick < data.ticks; tick++) {
            this.starts[tick + 1] = row + next();
            for (let code = 0; row < this.starts[tick + 1]; row++) {
                code += next();
                this.node[row] = code >>> 1;
                this.waits[row] = code & 1;
                this.thread[row] = next();
                this.weight[row] = weight = next() || weight;
            }
        }
    }

    /**
     * Gives the tree the weights of the chosen time and threads.
     * @param {Tree} tree
     */
    weigh(tree) {
        tree.self.fill(0);
        tree.waitingSelf.fill(0);
        for (let row = this.starts[this.from]; row < this.starts[this.to]; row++) {
            const weight = this.weight[row] * this.chosenThreads[this.thread[row]];
            tree.self[this.node[row]] += weight;
            tree.waitingSelf[this.node[row]] += weight * this.waits[row];
        }
        tree.sum();
    }

    /** The choices of a thread filter, each group by falling weight. */
    threadChoices() {
        const weights = new Float64Array(this.data.threads.length);
        this.thread.forEach((thread, row) => weights[thread] += this.weight[row]);
        /** @param {(pid: number, tid: number, name: string) => string} labelOf */
        const group = labelOf => {
            /** @type {Map<string, {label: string, threads: number[], weight: number}>} */
            const choices = new Map();
            this.data.threads.forEach(([pid, tid, name], thread) => {
                const label = labelOf(pid, tid, printable(name) || "(unnamed)");
                const choice = choices.get(label) || {label, threads: [], weight: 0};
                choice.threads.push(thread);
                choice.weight += weights[thread];
                choices.set(label, choice);
            });
            return Array.from(choices.values()).sort((a, b) => b.weight - a.weight);
        };
        const shared = (/** @type {{threads: number[]}} */ {threads}) =>
            threads.length > 1 && threads.length < weights.length;
        return {
            Names: group((pid, tid, name) => `every ${name}`).filter(shared),
            Processes: group(pid => `process ${pid || "unknown"}`).filter(shared),
            Threads: group((pid, tid, name) => tid ? `${name} ${tid}` : name),
        };
    }
}

/** A box of the graph. Its children are made when they are first asked for. */
class Frame {
    /** @param {Tree} tree @param {Frame | null} parent @param {number} node gives the function */
    constructor(tree, parent, node) {
        this.tree = tree;
        this.parent = parent;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.node = node;
        this.id = tree.functions[node];
        this.total = tree.total[node];
        this.self = tree.self[node];
        this.waiting = tree.waiting[node];
        this.width = tree.width[node];
        /** @type {Frame[] | null} */
        this.made = null;
    }

    children() {
        return this.made || (this.made = this.makeChildren());
    }

    /** @returns {Frame[]} */
    makeChildren() {
        const {tree} = this, children = [];
        for (let node = this.node + 1; node < tree.end[this.node]; node = tree.end[node])
            if (tree.width[node] > 0)
                children.push(new Frame(tree, this, node));
        return children;
    }

    /** The functions from the root's child to here. */
    path() {
        const ids = [];
        for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
            ids.push(frame.id);
        return ids.reverse();
    }

    /**
     * The frame at PATH, or the deepest on the way that exists.
     * @param {number[]} path
     */
    follow(path) {
        let frame = /** @type {Frame} */ (this);
        for (const id of path) {
            const child = frame.children().find(candidate => candidate.id === id);
            if (!child)
                break;
            frame = child;
        }
        return frame;
    }
}

/** A frame of the reversed graph, whose children are its callers. */
class CallerFrame extends Frame {
    /** @param {Tree} tree @param {Frame | null} parent @param {number} node */
    constructor(tree, parent, node) {
        super(tree, parent, node);
        /**
         * Pairs: where a stack ends, and its node that comes next.
         * @type {number[]}
         */
        this.stacks = [];
        this.total = this.self = this.waiting = this.width = 0;
    }

    /** @param {Tree} tree */
    static root(tree) {
        const root = new CallerFrame(tree, null, 0);
        for (let node = 0; node < tree.count; node++)
            if (tree.self[node] > 0)
                root.add(node, node);
        return root;
    }

    /** @param {number} leaf @param {number} next */
    add(leaf, next) {
        this.width = this.total += this.tree.self[leaf];
        this.waiting += this.tree.waitingSelf[leaf];
        if (next)
            this.stacks.push(leaf, next);
    }

    makeChildren() {
        const {tree, stacks} = this;
        /** @type {Map<number, CallerFrame>} */
        const callers = new Map();
        for (let at = 0; at < stacks.length; at += 2) {
            const node = stacks[at + 1];
            let caller = callers.get(tree.functions[node]);
            if (!caller)
                callers.set(tree.functions[node], caller = new CallerFrame(tree, this, node));
            caller.add(stacks[at], tree.parent[node]);
        }
        this.stacks = [];
        return Array.from(callers.values()).sort((a, b) => b.total - a.total);
    }
}

/** @param {PageData} data @param {Frame} frame */
function frameColor(data, frame) {
    if (!data.waits || data.differential || frame.id === 0)
        return frame.tree.color[frame.node];
    const [, , , , , running, waiting] = data.details[frame.id];
    return frame.waiting > frame.total / 2 ? waiting : running;
}

/**
 * @typedef {object} Row
 * @property {number} id the function
 * @property {number} node the last of its outermost nodes
 * @property {number} self
 * @property {number} total
 * @property {number} old its self before a change
 * @property {number} oldTotal
 */

/**
 * Weights by function. A recursive one counts once in each stack.
 * @param {Tree} tree
 */
function functionRows(tree) {
    /** @type {Row[]} */
    const rows = tree.names.map((name, id) =>
        ({id, node: 0, self: 0, total: 0, old: 0, oldTotal: 0}));
    for (let node = 1; node < tree.count; node++) {
        const row = rows[tree.functions[node]];
        if (!tree.data.leavesFirst || tree.depth[node] === 1) {
            row.self += (tree.data.leavesFirst ? tree.total : tree.self)[node];
            row.old += (tree.data.leavesFirst ? tree.oldTotal : tree.oldSelf)[node];
        }
        if ((!row.node || node >= tree.end[row.node]) && tree.width[node] > 0) {
            row.total += tree.total[node];
            row.oldTotal += tree.oldTotal[node];
            row.node = node;
        }
    }
    return rows.filter(row => row.node);
}
