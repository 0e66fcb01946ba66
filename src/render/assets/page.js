// The page's controls, and what each of them changes.

/** @param {string} id */
function isPressed(id) {
    return byId(id).getAttribute("aria-pressed") === "true";
}

/**
 * Makes a button a switch.
 * @param {string} id @param {boolean} on @param {() => void} changed
 */
function addSwitch(id, on, changed) {
    byId(id).setAttribute("aria-pressed", String(on));
    byId(id).addEventListener("click", () => {
        byId(id).setAttribute("aria-pressed", String(!isPressed(id)));
        changed();
    });
}

class Page {
    /** @param {PageData} data */
    constructor(data) {
        this.data = data;
        this.tree = new Tree(data);
        this.root = new Frame(this.tree, null, 0);
        this.graph = new Graph(data, this.root);
        this.table = new Table(data, this.tree, id => this.chooseFunction(id));
        this.samples = data.samples ? new Samples(data.samples) : null;
        this.timeline = this.samples && this.samples.data.ticks > 1
            ? new Timeline(this.samples, () => this.weigh()) : null;
        this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
        /**
         * The zoom outlasts a range in which its frame has no weight.
         * @type {number[]}
         */
        this.zoomPath = [];

        this.addWords();
        this.addThreads();
        this.addControls();
        this.addPointer();
        this.applyTheme();
        this.weigh();
        new ResizeObserver(() => this.redraw()).observe(byId("scroller"));
    }

    addWords() {
        const {data} = this, problems = byId("problems");
        byId("title").textContent = printable(data.title);
        byId("subtitle").textContent = printable(data.subtitle);
        byId("time").hidden = !this.timeline;
        for (const [name, color] of data.legend)
            byId("legend").appendChild(make("span")).append(swatch(color), name);
        byId("legend").append(make("span", "", data.legendNote));
        problems.hidden = !data.problems.length;
        problems.children[0].textContent =
            `${data.problems.length} ${data.problems.length > 1 ? "notes" : "note"} on this profile`;
        problems.append(...data.problems.map(text => make("p", "", printable(text))));
    }

    addThreads() {
        const {samples} = this, menu = /** @type {HTMLSelectElement} */ (byId("thread"));
        if (!samples || samples.data.threads.length < 2)
            return;
        const choices = [samples.data.threads.map((thread, index) => index)];
        menu.append(new Option(`All ${formatCount(choices[0].length)} threads`));
        for (const [label, group] of Object.entries(samples.threadChoices())) {
            if (!group.length)
                continue;
            const holder = menu.appendChild(Object.assign(make("optgroup"), {label}));
            for (const choice of group) {
                holder.append(new Option(`${choice.label} (${formatWeight(this.data, choice.weight)})`));
                choices.push(choice.threads);
            }
        }
        menu.hidden = false;
        menu.addEventListener("change", () => {
            samples.chosenThreads.fill(0);
            choices[menu.selectedIndex].forEach(thread => samples.chosenThreads[thread] = 1);
            this.weigh();
        });
    }

    addControls() {
        // Whether a change is noise was judged for this tree's frames, not for those of another.
        byId("reverse").hidden = this.data.differential;
        addSwitch("reverse", this.data.reversed, () => {
            this.zoomPath = [];
            this.plant(false);
        });
        addSwitch("icicle", this.data.icicle, () => {
            this.graph.icicle = isPressed("icicle");
            this.graph.update(false);
        });
        addSwitch("functions", true, () => byId("table").hidden = !isPressed("functions"));
        addSwitch("ignorecase", false, () => this.search());
        addSwitch("theme", matchMedia("(prefers-color-scheme: dark)").matches, () => {
            this.applyTheme();
            this.redraw();
        });
        byId("unzoom").addEventListener("click", () => this.zoom(this.root));
        this.searchBox.addEventListener("input", () => this.search());
        addEventListener("keydown", event => this.press(event));
    }

    addPointer() {
        const {graph} = this;
        graph.canvas.addEventListener("mousemove", event =>
            this.point(graph.frameAt(event), event.clientX, event.clientY));
        graph.canvas.addEventListener("mouseleave", () => this.point(null, 0, 0));
        graph.canvas.addEventListener("click", event => {
            const frame = graph.frameAt(event);
            if (frame)
                this.zoom(frame);
        });
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const {graph, searchBox} = this, {key, target} = event;
        const command = event.ctrlKey || event.metaKey;
        const button = new Map([["r", "reverse"], ["i", "icicle"], ["t", "functions"]]).get(key);
        if (command ? key === "f" : key === "/" && target !== searchBox) {
            searchBox.focus();
            searchBox.select();
        } else if (key === "Escape" && target !== searchBox && this.zoomPath.length) {
            this.zoom(this.root);
        } else if (key === "Escape") {
            searchBox.value = "";
            graph.scroller.focus();
            this.search();
        } else if (key === "Enter" && target === searchBox) {
            graph.scroller.focus();
        } else if (command || event.altKey || target === searchBox || target === byId("thread")) {
            return;
        } else if (button && !byId(button).hidden) {
            byId(button).click();
        } else if (key.startsWith("Arrow")) {
            this.moveMark(graph.marked ? graph.neighbour(graph.marked, key) : graph.zoomed);
        } else if (key === "Enter" && graph.marked && !(target instanceof HTMLButtonElement)) {
            this.zoom(graph.marked);
        } else {
            return;
        }
        event.preventDefault();
    }

    /** @param {Frame} frame */
    moveMark(frame) {
        const {graph} = this, box = graph.boxOf(frame);
        graph.scroller.focus();
        graph.mark(frame);
        const {x, y} = graph.canvas.getBoundingClientRect();
        this.point(frame, x + (box ? box.left : 0), y + graph.rowTop(frame.depth) + 8);
    }

    applyTheme() {
        document.documentElement.classList.toggle("dark", isPressed("theme"));
    }

    redraw() {
        this.graph.update();
        if (this.timeline)
            this.timeline.update();
    }

    /** After the range or the threads have changed. */
    weigh() {
        const {data, tree} = this;
        if (this.samples)
            this.samples.weigh(tree);
        const event = data.event && data.event !== data.unit ? `${printable(data.event)}: ` : "";
        byId("summary").textContent = data.differential ? this.amounts(this.root)[0]
            : event + formatWeight(data, tree.total[0]) + (data.waits
                ? `, ${formatPercent(tree.waiting[0], tree.total[0])} of it waiting` : "");
        this.table.update();
        this.plant(true);
        this.highlight(this.graph.matches);
    }

    /**
     * Makes the frames anew from the tree.
     * @param {boolean} keepScroll
     */
    plant(keepScroll) {
        const {tree, graph} = this;
        this.root = isPressed("reverse") ? CallerFrame.root(tree) : new Frame(tree, null, 0);
        graph.zoomed = this.root.follow(this.zoomPath);
        graph.update(keepScroll);
        this.point(null, 0, 0);
        byId("unzoom").hidden = !this.zoomPath.length;
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.zoomPath = frame.path();
        this.graph.zoomed = frame;
        this.graph.update();
        byId("tooltip").hidden = true;
        byId("unzoom").hidden = !this.zoomPath.length;
    }

    search() {
        const query = this.searchBox.value;
        const matches = query ? this.tree.search(nameTest(query, isPressed("ignorecase"))) : null;
        this.table.filter = matches && matches.functions;
        this.table.chosen = 0;
        this.table.draw();
        this.highlight(matches);
    }

    /** @param {number} chosen a function, or 0 for none */
    chooseFunction(chosen) {
        if (!chosen) {
            this.search();
            return;
        }
        this.table.chosen = chosen;
        this.table.draw();
        this.highlight(this.tree.search((name, id) => id === chosen));
    }

    /** @param {Matches | null} matches */
    highlight(matches) {
        const {data, tree} = this;
        this.graph.matches = matches;
        this.graph.draw();
        if (this.timeline) {
            this.timeline.matches = matches;
            this.timeline.update();
        }
        const {now, old} = matches ? tree.matchedWeight(matches) : {now: 0, old: 0};
        const amount = data.differential ? describeChange(data, old, now, false)
            : `${formatPercent(now, tree.total[0])} (${formatWeight(data, now)})`;
        byId("matched").textContent = matches ? `Matched: ${amount}` : "";
    }

    /**
     * The lines of a tooltip.
     * @param {Frame} frame
     */
    amounts(frame) {
        const {data, tree} = this, {node} = frame;
        if (data.differential) {
            const noise = !(tree.flags[node] & IS_SIGNIFICANT);
            const own = data.leavesFirst ? [] : [tree.oldSelf[node], frame.self];
            const ownText = own.map(weight => formatWeight(data, weight)).join(" \u2192 ");
            return [describeChange(data, tree.oldTotal[node], frame.total, noise),
                    own.some(Boolean) ? `self: ${ownText}` : ""];
        }
        const share = (/** @type {number} */ weight) =>
            `${formatWeight(data, weight)}, ${formatPercent(weight, tree.total[0])}`;
        return [share(frame.total), frame.self ? `self: ${share(frame.self)}` : "",
                frame.waiting ? `waiting: ${share(frame.waiting)}` : ""];
    }

    /**
     * Marks a frame and shows its tooltip.
     * @param {Frame | null} frame @param {number} x @param {number} y
     */
    point(frame, x, y) {
        const {graph} = this, tooltip = byId("tooltip");
        if (graph.marked !== frame) {
            graph.marked = frame;
            graph.draw();
        }
        graph.canvas.style.cursor = frame ? "pointer" : "";
        tooltip.hidden = !frame;
        if (!frame)
            return;
        const [module, file, line] = this.data.details[frame.id];
        const place = [module, file && line ? `${file}:${line}` : file].filter(Boolean);
        tooltip.replaceChildren(make("div", "name", this.tree.names[frame.id]),
                                make("div", "place", printable(place.join(" \u00b7 "))),
                                ...this.amounts(frame).map(text => make("div", "amounts", text)));
        tooltip.style.left = "0";
        const {offsetWidth: width, offsetHeight: height} = tooltip;
        tooltip.style.left = `${Math.max(Math.min(x + 14, innerWidth - width - 8), 0)}px`;
        tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 12}px`;
    }
}

const page = new Page(JSON.parse(byId("data").textContent || ""));
