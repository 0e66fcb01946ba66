// The page's data, and the frames of either direction.

/**
 * @typedef {object} EventMembers
 * @property {string} event its name
 * @property {number} total
 * @property {[module: string, file: string, line: number, isGroup: number, significant: number,
 *             runningColor: number, waitingColor: number][]} details by function
 * @property {boolean} judged whether `significant` is known
 * @property {SampleData} [samples]
 * @property {[name: string, color: string][]} legend
 * @property {string} legendNote
 */

/** @typedef {TreeData & EventMembers} EventData */

/**
 * @typedef {object} PageData what html.c wrote
 * @property {EventData[]} events
 * @property {number} shown the event that the page opens with
 * @property {Axis} axis
 * @property {string[]} problems
 * @property {string} title
 * @property {string} subtitle
 * @property {boolean} icicle
 * @property {boolean} reversed
 */

/** An event, decoded. Only the one on the screen is. */
class ShownEvent {
    /** @param {EventData} data @param {Axis} axis */
    constructor(data, axis) {
        this.data = data;
        this.tree = new Tree(data);
        this.samples = !data.samples ? null
            : data.samples.curve ? new Curve(data.samples, axis) : new Samples(data.samples, axis);
        this.hasTimes = !!data.samples && data.samples.ticks > 1;
        /**
         * By function, for those that needed one so far.
         * @type {Map<number, string>}
         */
        this.hashes = new Map();
        /**
         * The names that several functions have, once they are needed.
         * @type {Set<string> | null}
         */
        this.repeated = null;
    }

    /** @param {number} id */
    hashOf(id) {
        if (!this.hashes.has(id))
            this.hashes.set(id, stepHash(this.data.names[id], this.data.details[id][0]));
        return this.hashes.get(id) || "";
    }

    /**
     * How an address names a function. Its module counts only where its name is not enough.
     * @param {number} id
     */
    stepOf(id) {
        const {names} = this.tree, name = names[id];
        if (!this.repeated) {
            const seen = new Set();
            this.repeated = new Set(names.filter(text => seen.has(text) || !seen.add(text)));
        }
        const alone = !this.repeated.has(name);
        return alone && isPlainStep(name) ? name : stepGist(name) + this.hashOf(id);
    }

    /** @param {number} id @param {string} step */
    isNamedBy(id, step) {
        return step.includes("~") ? step.endsWith(this.hashOf(id)) : this.tree.names[id] === step;
    }

    /**
     * The frame that a zoom leads to, or the deepest on the way that exists.
     * @param {Frame} frame the root @param {string} zoom
     */
    follow(frame, zoom) {
        for (const step of splitSteps(zoom)) {
            const child = frame.children().find(({id}) => this.isNamedBy(id, step));
            if (!child)
                break;
            frame = child;
        }
        return frame;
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

/** @param {EventData} data @param {Frame} frame */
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
