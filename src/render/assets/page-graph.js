// The flame graph on a canvas. It draws only the rows in sight, and at most one frame a pixel.

const ROW_HEIGHT = 19, LABEL_INK = "#1b1714";

/** @param {string} name a custom property of the theme */
function themeValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * Clears the canvas, and gives it the device's resolution.
 * @param {HTMLElement} element
 */
function freshContext(element) {
    const canvas = /** @type {HTMLCanvasElement} */ (element);
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${themeValue("--mono")}`;
    context.textBaseline = "middle";
    return context;
}

/** @typedef {{frame: Frame, left: number, right: number}} Box */

class Graph {
    constructor() {
        this.canvas = byId("graph");
        this.scroller = byId("scroller");
        /**
         * The page sets these two before anything is drawn.
         * @type {EventData}
         */
        this.data;
        /** @type {Frame} */
        this.zoomed;
        this.icicle = false;
        /** @type {Matches | null} */
        this.matches = null;
        /** @type {Frame | null} */
        this.marked = null;
        /**
         * By depth.
         * @type {Box[][]}
         */
        this.rows = [];
        this.height = 0;
        this.scroller.addEventListener("scroll", () => this.draw());
    }

    /** A frame is drawn if it holds the middle of a pixel, so thin ones show in their true share. */
    layOut() {
        const width = this.canvas.clientWidth, pixels = width / (this.zoomed.width || 1);
        this.rows = [];
        for (let frame = /** @type {Frame | null} */ (this.zoomed); frame; frame = frame.parent)
            this.rows[frame.depth] = [{frame, left: 0, right: width}];
        for (let row = this.rows[this.zoomed.depth]; row.length;) {
            const next = [];
            for (let {frame: parent, left} of row) {
                for (const frame of parent.children()) {
                    const right = left + frame.width * pixels;
                    if (Math.round(left) < Math.round(right))
                        next.push({frame, left, right});
                    left = right;
                }
            }
            if (next.length)
                this.rows.push(next);
            row = next;
        }
    }

    /** Lays out anew. The root stays where it is, unless the zoomed frame would be out of sight. */
    update(keepScroll = true) {
        const {scroller} = this, sight = scroller.clientHeight;
        const fromRoot = this.icicle ? scroller.scrollTop : this.height - sight - scroller.scrollTop;
        this.layOut();
        this.height = Math.max(this.rows.length * ROW_HEIGHT, sight);
        this.canvas.style.height = `${sight}px`;
        byId("extent").style.height = `${this.height}px`;
        this.scrollFromRoot(keepScroll ? fromRoot : 0, this.zoomed);
    }

    /** @param {number} distance @param {Frame} frame which must end up in sight */
    scrollFromRoot(distance, frame) {
        const sight = this.scroller.clientHeight, near = frame.depth * ROW_HEIGHT;
        distance = Math.max(Math.min(distance, near), near + 3 * ROW_HEIGHT - sight, 0);
        this.scroller.scrollTop = this.icicle ? distance : this.height - sight - distance;
        this.draw();
    }

    /**
     * Moves the keyboard's mark.
     * @param {Frame} frame
     */
    mark(frame) {
        const {scrollTop, clientHeight} = this.scroller;
        this.marked = frame;
        this.scrollFromRoot(this.icicle ? scrollTop : this.height - clientHeight - scrollTop, frame);
    }

    /**
     * The top of a row, on the canvas.
     * @param {number} depth
     */
    rowTop(depth) {
        const top = this.icicle ? depth * ROW_HEIGHT : this.height - (depth + 1) * ROW_HEIGHT;
        return top - Math.round(this.scroller.scrollTop);
    }

    /** @param {MouseEvent} event */
    frameAt(event) {
        const y = event.offsetY + this.scroller.scrollTop;
        const row = this.rows[Math.floor((this.icicle ? y : this.height - y) / ROW_HEIGHT)] || [];
        const box = row.find(({left, right}) =>
            Math.round(left) <= event.offsetX && event.offsetX < Math.round(right));
        return box ? box.frame : null;
    }

    /** @param {Frame} frame */
    boxOf(frame) {
        return (this.rows[frame.depth] || []).find(box => box.frame === frame);
    }

    /**
     * The drawn frame that an arrow key leads to.
     * @param {Frame} frame @param {string} key
     */
    neighbour(frame, key) {
        const row = this.rows[frame.depth] || [], at = row.findIndex(box => box.frame === frame);
        if (key === "ArrowLeft" || key === "ArrowRight")
            return (row[at + (key === "ArrowLeft" ? -1 : 1)] || {frame}).frame;
        if ((key === "ArrowUp") === this.icicle)
            return frame.parent || frame;
        const children = (this.rows[frame.depth + 1] || []).filter(box => box.frame.parent === frame);
        return (children.sort((a, b) => b.frame.width - a.frame.width)[0] || {frame}).frame;
    }

    draw() {
        const context = freshContext(this.canvas), sight = this.canvas.clientHeight;
        const column = context.measureText("m").width;
        this.rows.forEach((row, depth) => {
            const top = this.rowTop(depth);
            if (top > -ROW_HEIGHT && top < sight)
                row.forEach(box => this.drawBox(context, box, top, column));
        });
        const box = this.marked && this.boxOf(this.marked);
        if (box)
            this.drawMark(context, box);
    }

    /**
     * A light line round a dark one shows on any frame, in either theme.
     * @param {CanvasRenderingContext2D} context @param {Box} box
     */
    drawMark(context, {frame, left, right}) {
        const x = Math.round(left), y = this.rowTop(frame.depth);
        const width = Math.max(Math.round(right) - x - 1, 2), height = ROW_HEIGHT - 1;
        context.globalAlpha = 1;
        context.lineWidth = 2;
        context.strokeStyle = "#fff";
        context.strokeRect(x - 1, y - 1, width + 2, height + 2);
        context.strokeStyle = LABEL_INK;
        context.strokeRect(x + 1, y + 1, width - 2, height - 2);
    }

    /**
     * @param {CanvasRenderingContext2D} context @param {Box} box @param {number} top
     * @param {number} column a character's width
     */
    drawBox(context, {frame, left, right}, top, column) {
        const x = Math.round(left), width = Math.round(right) - x;
        const matches = this.matches && this.matches.functions[frame.id];
        context.globalAlpha = frame.depth < this.zoomed.depth ? 0.6 : 1;
        context.fillStyle = matches ? MATCH_COLOR : cssColor(frameColor(this.data, frame));
        context.fillRect(x, top, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
        const label = fitLabel(frame.tree.names[frame.id], Math.floor((width - 7) / column));
        if (!label)
            return;
        context.globalAlpha = 1;
        context.fillStyle = LABEL_INK;
        const font = context.font, gone = this.data.differential && !frame.total;
        if (gone)
            context.font = `italic ${font}`;
        context.fillText(label, x + 4, top + ROW_HEIGHT / 2, width - 6);
        if (gone)
            context.font = font;
    }
}
