// Weight over time, on which dragging selects a range.

const AXIS_HEIGHT = 16;

class Timeline {
    /** @param {Samples} samples @param {() => void} changed called when the range has changed */
    constructor(samples, changed) {
        this.samples = samples;
        this.canvas = byId("timeline");
        /** @type {Matches | null} */
        this.matches = null;
        /** @type {{all: number, waiting: number, matched: number}[]} */
        this.bars = [];
        this.barTicks = 1;
        /**
         * Where a drag began.
         * @type {number | null}
         */
        let anchor = null;

        this.canvas.addEventListener("pointerdown", event => {
            anchor = event.offsetX;
            this.canvas.setPointerCapture(event.pointerId);
        });
        this.canvas.addEventListener("pointermove", event => {
            if (anchor !== null)
                this.select(anchor, event.offsetX);
        });
        this.canvas.addEventListener("lostpointercapture", () => {
            anchor = null;
            changed();
        });
        this.canvas.addEventListener("pointerup", event => {
            if (anchor !== null)
                this.select(anchor, event.offsetX);
        });
        byId("unrange").addEventListener("click", () => {
            this.select(0, 0);
            changed();
        });
    }

    /**
     * A drag of no length selects the whole.
     * @param {number} start @param {number} end pixels
     */
    select(start, end) {
        const {samples} = this, {ticks} = samples.data;
        const tickAt = (/** @type {number} */ x) => x * ticks / this.canvas.clientWidth;
        const whole = Math.abs(end - start) < 3;
        samples.from = whole ? 0 : Math.floor(tickAt(Math.max(Math.min(start, end), 0)));
        samples.to = whole ? ticks : Math.min(Math.ceil(tickAt(Math.max(start, end))), ticks);
        samples.from = Math.min(samples.from, samples.to);
        this.draw();
    }

    /** Bars are wide enough to hold several samples each, lest they show only the sampling rate. */
    update() {
        const {samples, matches} = this, {ticks, count} = samples.data;
        const wanted = Math.max(Math.min(this.canvas.clientWidth / 4, count / 10), 20);
        this.barTicks = Math.ceil(ticks / wanted);
        this.bars = [];
        for (let tick = 0; tick < ticks; tick += this.barTicks) {
            const bar = {all: 0, waiting: 0, matched: 0};
            const end = samples.starts[Math.min(tick + this.barTicks, ticks)];
            for (let row = samples.starts[tick]; row < end; row++) {
                const weight = samples.weight[row] * samples.chosenThreads[samples.thread[row]];
                bar.all += weight;
                bar.waiting += weight * samples.waits[row];
                bar.matched += matches ? weight * matches.stacks[samples.node[row]] : 0;
            }
            this.bars.push(bar);
        }
        this.draw();
    }

    /**
     * The exact time of a tick's start, as --from and --to take it.
     * @param {number} tick
     */
    timeText(tick) {
        const {firstTick, tick: length, ticks} = this.samples.data;
        const power = Math.min(Math.floor(Math.log10((firstTick + ticks) * length) / 3), 3);
        const time = (firstTick + tick) * length / 1000 ** power;
        return `${Number(time.toFixed(3 * power))} ${["ns", "us", "ms", "s"][power]}`;
    }

    draw() {
        const context = freshContext(this.canvas), {from, to, data} = this.samples;
        const width = this.canvas.clientWidth, height = this.canvas.clientHeight - AXIS_HEIGHT;
        const pixels = width / data.ticks, whole = from === 0 && to === data.ticks;
        const tallest = this.bars.reduce((most, bar) => Math.max(most, bar.all), 0) || 1;
        const colors = [themeValue("--cool"), themeValue("--accent"), MATCH_COLOR];
        this.bars.forEach(({all, waiting, matched}, index) => {
            const left = Math.round(index * this.barTicks * pixels);
            const right = Math.round((index + 1) * this.barTicks * pixels);
            [waiting ? all : 0, all - waiting, matched].forEach((weight, layer) => {
                const rise = Math.ceil(weight / tallest * (height - 2));
                context.fillStyle = colors[layer];
                context.fillRect(left, height - rise, Math.max(right - left - 1, 1), rise);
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
        this.drawAxis(context, height, pixels);
        byId("unrange").hidden = whole;
        byId("range").textContent = whole ? "Drag over the timeline to select a range"
                                          : `From ${this.timeText(from)} to ${this.timeText(to)}`;
    }

    /** @param {CanvasRenderingContext2D} context @param {number} top @param {number} pixels */
    drawAxis(context, top, pixels) {
        const {firstTick, ticks, tick: length} = this.samples.data;
        const least = Math.max(90 / pixels, 1) * length, power = 10 ** Math.floor(Math.log10(least));
        const round = [1, 2, 5, 10].map(factor => factor * power);
        const step = (round.find(time => time >= least && time % length === 0) || round[3]) / length;
        context.fillStyle = themeValue("--faint");
        for (let tick = (step - firstTick % step) % step; tick < ticks; tick += step) {
            const x = Math.round(tick * pixels), text = this.timeText(tick);
            context.fillRect(x, top, 1, 5);
            if (x + 4 + context.measureText(text).width < ticks * pixels)
                context.fillText(text, x + 4, top + AXIS_HEIGHT / 2 + 2);
        }
    }
}
