// Weight over time. Dragging selects a range, and so do the keys: each of its ends is a slider.

const AXIS_HEIGHT = 16;

class Timeline {
    /**
     * @param {Axis} axis
     * @param {(from: number, to: number, gesture?: string) => void} changed is given a new range
     */
    constructor(axis, changed) {
        this.axis = axis;
        this.canvas = byId("timeline");
        /** @type {Samples | null} */
        this.samples = null;
        /** @type {Matches | null} */
        this.matches = null;
        /** @type {{all: number, waiting: number, matched: number}[]} */
        this.bars = [];
        this.barTicks = 1;
        /** The range as it is drawn. The view follows when the pointer or the key is let go. */
        this.from = 0;
        this.to = axis.ticks;
        this.addPointer(() => changed(this.from, this.to));
        for (const end of /** @type {const} */ (["from", "to"]))
            this.addSlider(end, () => changed(this.from, this.to, end));
        byId("unrange").addEventListener("click", () => changed(0, axis.ticks));
    }

    /** @param {() => void} done */
    addPointer(done) {
        /**
         * Where a drag began.
         * @type {number | null}
         */
        let anchor = null;
        const follow = (/** @type {PointerEvent} */ event) => {
            if (anchor !== null)
                this.select(anchor, event.offsetX);
        };
        this.canvas.addEventListener("pointerdown", event => {
            if (event.button)
                return;
            anchor = event.offsetX;
            this.canvas.setPointerCapture(event.pointerId);
        });
        this.canvas.addEventListener("pointermove", follow);
        this.canvas.addEventListener("pointerup", follow);
        this.canvas.addEventListener("lostpointercapture", () => {
            anchor = null;
            done();
        });
    }

    /** @param {"from" | "to"} end @param {() => void} done */
    addSlider(end, done) {
        const {ticks} = this.axis;
        let moved = false;
        byId(end).addEventListener("keydown", event => {
            const step = event.shiftKey ? 1 : Math.ceil(ticks / 50);
            const move = new Map([["ArrowLeft", -step], ["ArrowDown", -step], ["ArrowRight", step],
                                  ["ArrowUp", step], ["PageDown", -10 * step], ["PageUp", 10 * step],
                                  ["Home", -ticks], ["End", ticks]]).get(event.key);
            if (!move || event.altKey || event.ctrlKey || event.metaKey)
                return;
            event.preventDefault();
            const [least, most] = end === "from" ? [0, this.to - 1] : [this.from + 1, ticks];
            this[end] = Math.max(Math.min(this[end] + move, most), least);
            moved = true;
            this.draw();
        });
        for (const type of ["keyup", "blur"]) {
            byId(end).addEventListener(type, () => {
                const wasMoved = moved;
                moved = false;
                if (wasMoved)
                    done();
            });
        }
    }

    /**
     * A drag of no length selects the whole.
     * @param {number} start @param {number} end pixels
     */
    select(start, end) {
        const {ticks} = this.axis;
        const tickAt = (/** @type {number} */ x) => x * ticks / this.canvas.clientWidth;
        this.from = Math.floor(tickAt(Math.max(Math.min(start, end), 0)));
        this.to = Math.min(Math.ceil(tickAt(Math.max(start, end))), ticks);
        if (Math.abs(end - start) < 3 || this.from >= this.to)
            [this.from, this.to] = [0, ticks];
        this.draw();
    }

    /**
     * @param {Samples | null} samples @param {number} from @param {number} to
     * @param {Matches | null} matches
     */
    show(samples, from, to, matches) {
        Object.assign(this, {samples, from, to, matches});
        this.update();
    }

    /** Bars are wide enough to hold several samples each, lest they show only the sampling rate. */
    update() {
        if (!this.samples || byId("time").hidden)
            return;
        const {ticks, count, spanCount, curve} = this.samples.data;
        const wanted = Math.min(this.canvas.clientWidth / 4, spanCount || curve ? ticks : count / 10);
        this.barTicks = Math.ceil(ticks / Math.max(wanted, 20));
        this.bars = this.samples.bars(this.barTicks, this.matches);
        this.draw();
    }

    draw() {
        const context = freshContext(this.canvas), {from, to, axis} = this;
        const width = this.canvas.clientWidth, height = this.canvas.clientHeight - AXIS_HEIGHT;
        const pixels = width / axis.ticks, whole = from === 0 && to === axis.ticks;
        const tallest = this.bars.reduce((most, bar) => Math.max(most, bar.all), 0) || 1;
        const gap = this.samples instanceof Curve ? 0 : 1;
        const colors = [themeValue("--cool"), themeValue("--accent"), MATCH_COLOR];
        this.bars.forEach(({all, waiting, matched}, index) => {
            const left = Math.round(index * this.barTicks * pixels);
            const right = Math.round((index + 1) * this.barTicks * pixels);
            [waiting ? all : 0, all - waiting, matched].forEach((weight, layer) => {
                const rise = Math.ceil(weight / tallest * (height - 2));
                context.fillStyle = colors[layer];
                context.fillRect(left, height - rise, Math.max(right - left - gap, 1), rise);
            });
        });
        if (!whole) {
            context.fillStyle = themeValue("--ground");
            context.globalAlpha = 0.72;
            context.fillRect(0, 0, from * pixels, height);
            context.fillRect(to * pixels, 0, width, height);
            context.globalAlpha = 1;
            context.fillStyle = themeValue("--ink");
            for (const edge of [from, to])
                context.fillRect(Math.min(Math.round(edge * pixels), width - 1), 0, 1, height);
        }
        if (this.samples instanceof Curve) {
            const x = Math.min(Math.round((this.samples.peakTick + 0.5) * pixels), width - 1);
            context.fillStyle = themeValue("--ink");
            for (let y = 0; y < height; y += 6)
                context.fillRect(x, y, 1, 3);
        }
        this.drawAxis(context, height, pixels);
        this.describeRange(whole);
    }

    /** @param {boolean} whole */
    describeRange(whole) {
        const {axis} = this;
        for (const end of /** @type {const} */ (["from", "to"])) {
            byId(end).style.left = `${100 * this[end] / axis.ticks}%`;
            byId(end).setAttribute("aria-valuenow", String(100 * this[end] / axis.ticks));
            byId(end).setAttribute("aria-valuetext", timeText(axis, this[end]));
        }
        setHidden("unrange", whole, "to");
        byId("range").textContent = whole ? "Drag to select a range, or Tab to its ends"
            : `From ${timeText(axis, this.from)} to ${timeText(axis, this.to)}`;
    }

    /** @param {CanvasRenderingContext2D} context @param {number} top @param {number} pixels */
    drawAxis(context, top, pixels) {
        const {firstTick, ticks, tick: length} = this.axis;
        const least = Math.max(90 / pixels, 1) * length, power = 10 ** Math.floor(Math.log10(least));
        const round = [1, 2, 5, 10].map(factor => factor * power);
        const step = (round.find(time => time >= least && time % length === 0) || round[3]) / length;
        context.fillStyle = themeValue("--faint");
        for (let tick = (step - firstTick % step) % step; tick < ticks; tick += step) {
            const x = Math.round(tick * pixels), text = timeText(this.axis, tick);
            context.fillRect(x, top, 1, 5);
            if (x + 4 + context.measureText(text).width < ticks * pixels)
                context.fillText(text, x + 4, top + AXIS_HEIGHT / 2 + 2);
        }
    }
}
