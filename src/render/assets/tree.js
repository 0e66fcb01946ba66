// The call tree that tree_data.c wrote.

/**
 * @typedef {object} TreeData
 * @property {string} nodes
 * @property {number} count
 * @property {string[]} names by function
 * @property {boolean} partial some frames were left out
 * @property {string} unit
 * @property {number} scale
 * @property {boolean} differential
 * @property {boolean} vanished a stack is as wide as the larger of its two weights
 * @property {boolean} waits
 * @property {boolean} leavesFirst the root's children are the leaves of the stacks
 */

/**
 * What a search found. A stack counts once, however many of its frames match.
 * @typedef {object} Matches
 * @property {Uint8Array} functions
 * @property {Uint8Array} stacks by node: it or one of its callers matches
 */

const HAS_FUNCTION = 1, HAS_COLOR = 2, HAS_WEIGHTS = 4, HAS_GAP = 8;
const IS_DRAWN = 16, IS_SIGNIFICANT = 32, CLIMB_UNIT = 64;
const MATCH_COLOR = "rgb(190,120,255)";

/**
 * A function that gives the next number in TEXT at each call.
 * @param {string} text
 */
function numberReader(text) {
    const digits = new Uint8Array(128);
    Array.from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
        .forEach((letter, value) => digits[letter.charCodeAt(0)] = value);
    let at = 0;
    return () => {
        for (let number = 0, unit = 1; ; unit *= 32) {
            const digit = digits[text.charCodeAt(at++)];
            number += (digit & 31) * unit;
            if (!(digit & 32))
                return number;
        }
    };
}

/** Nodes lie in depth-first order, so a node's subtree is the range up to its `end`. */
class Tree {
    /** @param {TreeData} data */
    constructor(data) {
        const count = this.count = data.count;
        this.data = data;
        this.names = data.names.map(printable);
        this.parent = new Int32Array(count);
        this.end = new Int32Array(count);
        this.depth = new Int32Array(count);
        this.functions = new Int32Array(count);
        this.color = new Int32Array(count);
        this.flags = new Uint8Array(count);
        this.gap = new Float64Array(count);
        this.self = new Float64Array(count);
        this.oldSelf = new Float64Array(count);
        this.waitingSelf = new Float64Array(count);
        this.total = this.oldTotal = this.waiting = this.width = new Float64Array(count);
        this.read();
        this.sum();
    }

    read() {
        const next = numberReader(this.data.nodes);
        const lastCallee = new Int32Array(this.names.length);
        const lastColor = new Int32Array(this.names.length);
        for (let node = 0; node < this.count; node++) {
            const head = next();
            let parent = Math.max(node - 1, 0);
            for (let climb = Math.floor(head / CLIMB_UNIT); climb > 0; climb--)
                parent = this.parent[parent];
            const caller = this.functions[parent];
            if (head & HAS_FUNCTION)
                lastCallee[caller] = next();
            const id = this.functions[node] = lastCallee[caller];
            if (head & HAS_COLOR)
                lastColor[id] = next();
            if (head & HAS_WEIGHTS) {
                this.self[node] = next();
                this.oldSelf[node] = this.data.differential ? next() : 0;
                this.waitingSelf[node] = this.data.waits ? next() : 0;
            }
            if (head & HAS_GAP)
                this.gap[node] = next();
            this.parent[node] = parent;
            this.depth[node] = node ? this.depth[parent] + 1 : 0;
            this.color[node] = lastColor[id];
            this.flags[node] = head % CLIMB_UNIT;
            this.end[node] = node + 1;
        }
        for (let node = this.count - 1; node > 0; node--)
            this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
    }

    /** @param {Float64Array} column */
    summed(column) {
        const sums = column.slice();
        for (let node = this.count - 1; node > 0; node--)
            sums[this.parent[node]] += sums[node];
        return sums;
    }

    /** Brings the totals up to date with the self weights. */
    sum() {
        this.total = this.width = this.summed(this.self);
        if (this.data.differential)
            this.oldTotal = this.summed(this.oldSelf);
        if (this.data.waits)
            this.waiting = this.summed(this.waitingSelf);
        if (this.data.vanished)
            this.width = this.summed(this.self.map((now, at) => Math.max(now, this.oldSelf[at])));
    }

    /**
     * The root never matches.
     * @param {(name: string, id: number) => boolean} test
     */
    search(test) {
        const functions = Uint8Array.from(this.names, (name, id) => id && test(name, id) ? 1 : 0);
        const stacks = new Uint8Array(this.count);
        for (let node = 1; node < this.count; node++)
            stacks[node] = stacks[this.parent[node]] | functions[this.functions[node]];
        return {functions, stacks};
    }

    /**
     * The weight of the matching stacks through TOP.
     * @param {Matches} matches
     */
    matchedWeight(matches, top = 0) {
        let now = 0, old = 0;
        for (let node = top; node < this.end[top]; node++) {
            if (matches.stacks[node]) {
                now += this.self[node];
                old += this.oldSelf[node];
            }
        }
        return {now, old};
    }
}

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}
