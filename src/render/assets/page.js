// The page's controls. Each changes the view, and `show` brings the page up to date with it.

/** @param {string} id */
function isPressed(id) {
    return byId(id).getAttribute("aria-pressed") === "true";
}

/** @param {string} id @param {boolean} pressed */
function setPressed(id, pressed) {
    byId(id).setAttribute("aria-pressed", String(pressed));
}

/**
 * The focus must not vanish with an element.
 * @param {string} id @param {boolean} hidden @param {string} heir takes the focus
 */
function setHidden(id, hidden, heir = "scroller") {
    if (hidden && byId(id).contains(document.activeElement))
        byId(heir).focus();
    byId(id).hidden = hidden;
}

/** @param {string} id */
function menuById(id) {
    return /** @type {HTMLSelectElement} */ (byId(id));
}

class Page {
    /** @param {PageData} data */
    constructor(data) {
        this.data = data;
        this.threads = threadsOfPage(data);
        this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
        this.graph = new Graph();
        this.table = new Table(id => this.change({chosen: id ? this.event.stepOf(id) : ""}));
        this.timeline = new Timeline(data.axis, (from, to, gesture) => this.change({from, to}, gesture));
        /**
         * What `show` last showed; it sets these three.
         * @type {View}
         */
        this.view;
        /** @type {ShownEvent} */
        this.event;
        /** @type {Frame} */
        this.root;
        this.address = new Address(
            (fields, notes) => this.show(readView(data, this.threads, fields, notes), notes),
            () => data.events.flatMap(event => event.names).map(printable));

        this.addWords();
        this.addControls();
        this.addPointer();
        this.setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
        this.address.open();
        addEventListener("hashchange", () => this.address.open());
        new ResizeObserver(() => this.redraw()).observe(byId("scroller"));
    }

    addWords() {
        const {data} = this, problems = byId("problems");
        byId("title").textContent = printable(data.title);
        byId("subtitle").textContent = printable(data.subtitle);
        problems.hidden = !data.problems.length;
        problems.children[0].textContent =
            `${data.problems.length} ${data.problems.length > 1 ? "notes" : "note"} on this profile`;
        problems.append(...data.problems.map(text => make("p", "", printable(text))));
        byId("event").hidden = data.events.length < 2;
        byId("event").append(...data.events.map(event => new Option(
            `${printable(event.event)} (${event.differential ? "change" : formatWeight(event, event.total)})`)));
    }

    addControls() {
        const {searchBox} = this;
        /** @param {string} id @param {string} type @param {() => void} action */
        const on = (id, type, action) => byId(id).addEventListener(type, action);
        on("event", "change", () => this.change({event: menuById("event").selectedIndex}));
        on("thread", "change", () => this.change({thread: menuById("thread").value}));
        on("reverse", "click", () => this.change({reversed: !this.view.reversed, zoom: ""}));
        on("icicle", "click", () => this.change({icicle: !this.view.icicle}));
        on("ignorecase", "click", () => this.change({ignoreCase: !this.view.ignoreCase}));
        on("unzoom", "click", () => this.change({zoom: ""}));
        on("search", "input", () => this.change({search: searchBox.value, chosen: ""}, "search"));
        on("functions", "click", () => {
            setPressed("functions", !isPressed("functions"));
            setHidden("table", !isPressed("functions"));
        });
        on("theme", "click", () => {
            this.setTheme(!isPressed("theme"));
            this.redraw();
        });
        on("scroller", "focus", () => {
            if (this.graph.scroller.matches(":focus-visible"))
                this.moveMark(this.graph.marked || this.graph.zoomed);
        });
        on("scroller", "blur", () => this.point(null));
        addEventListener("focusout", () => this.address.endGesture());
        addEventListener("keydown", event => this.press(event));
        searchBox.maxLength = LONGEST_SEARCH;
    }

    addPointer() {
        const {graph} = this;
        graph.canvas.addEventListener("mousemove", event =>
            this.point(graph.frameAt(event), event.clientX, event.clientY));
        graph.canvas.addEventListener("mouseleave", () => this.point(null));
        graph.canvas.addEventListener("click", event => {
            const frame = graph.frameAt(event);
            if (frame)
                this.zoom(frame);
        });
    }

    /**
     * The keys that no control has taken for itself.
     * @param {KeyboardEvent} event
     */
    press(event) {
        const {graph, searchBox} = this, {key, target} = event;
        const command = event.ctrlKey || event.metaKey, typing = target === searchBox;
        const inGraph = target === graph.scroller || target === document.body;
        const button = new Map([["r", "reverse"], ["i", "icicle"], ["t", "functions"]]).get(key);
        if (event.defaultPrevented || event.altKey) {
            return;
        } else if (command ? key === "f" : key === "/" && !typing) {
            searchBox.focus();
            searchBox.select();
        } else if (key === "Escape") {
            this.change(!typing && this.view.zoom ? {zoom: ""} : {search: "", chosen: ""});
            if (typing)
                graph.scroller.focus();
        } else if (key === "Enter" && typing) {
            graph.scroller.focus();
        } else if (command || typing || target instanceof HTMLSelectElement) {
            return;
        } else if (button && !byId(button).hidden) {
            byId(button).click();
        } else if (key.startsWith("Arrow") && !byId("problems").contains(document.activeElement)) {
            const frame = graph.marked ? graph.neighbour(graph.marked, key) : graph.zoomed;
            graph.scroller.focus();
            this.moveMark(frame);
        } else if (key === "Enter" && inGraph && graph.marked) {
            this.zoom(graph.marked);
            this.moveMark(graph.zoomed);
        } else {
            return;
        }
        event.preventDefault();
    }

    /** @param {Frame} frame */
    moveMark(frame) {
        const {graph} = this, box = graph.boxOf(frame);
        graph.mark(frame);
        const {x, y} = graph.canvas.getBoundingClientRect();
        this.point(frame, x + (box ? box.left : 0), y + graph.rowTop(frame.depth) + 8);
    }

    /**
     * Marks a frame and shows its tooltip.
     * @param {Frame | null} frame
     */
    point(frame, x = 0, y = 0) {
        const {graph} = this;
        if (graph.marked !== frame) {
            graph.marked = frame;
            graph.draw();
        }
        graph.canvas.style.cursor = frame ? "pointer" : "";
        byId("tooltip").hidden = true;
        if (frame)
            showTooltip(this.event.data, frame, x, y);
    }

    /** @param {boolean} dark */
    setTheme(dark) {
        setPressed("theme", dark);
        document.documentElement.classList.toggle("dark", dark);
    }

    redraw() {
        this.graph.update();
        this.timeline.update();
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.change({zoom: frame.path().map(id => this.event.stepOf(id)).join(";")});
    }

    /** @param {Partial<View>} changes @param {string} gesture see Address.record */
    change(changes, gesture = "") {
        this.show({...this.view, ...changes}, []);
        this.address.record(viewFields(this.data, this.view), gesture);
    }

    /**
     * Does only the work that the difference from the last view calls for.
     * @param {View} view @param {string[]} notes what was left out of its address
     */
    show(view, notes) {
        const {graph, timeline, view: old} = this;
        const differs = (/** @type {(keyof View)[]} */ ...keys) =>
            !old || keys.some(key => view[key] !== old[key]);
        const newWeights = differs("event", "from", "to", "thread");
        const newMatches = differs("event", "search", "ignoreCase", "chosen");
        const newFrames = newWeights || differs("reversed");
        this.view = view;
        if (differs("event"))
            this.loadEvent();
        const {event} = this, {tree, samples} = event;
        if (newWeights && samples)
            samples.weigh(tree, view.from, view.to, view.thread);
        if (newMatches)
            this.search();
        if (newWeights)
            this.table.weigh();
        if (newWeights || newMatches)
            this.table.draw();
        if (newFrames)
            this.root = view.reversed && !event.data.differential ? CallerFrame.root(tree)
                                                                  : new Frame(tree, null, 0);
        graph.zoomed = event.follow(this.root, view.zoom);
        graph.icicle = view.icicle;
        this.showControls();
        this.showAmounts();
        this.showNotes(notes);
        if (newFrames || differs("zoom", "icicle")) {
            graph.marked = null;
            byId("tooltip").hidden = true;
            graph.update(!differs("event", "reversed", "icicle"));
        } else {
            graph.draw();
        }
        if (newWeights || newMatches)
            timeline.show(samples, view.from, view.to, graph.matches);
    }

    loadEvent() {
        const event = this.event = new ShownEvent(this.data.events[this.view.event], this.data.axis);
        const {data, samples} = event, menu = menuById("thread");
        this.graph.data = data;
        this.table.load(data, event.tree);
        byId("legend").replaceChildren(...data.legend.map(([name, color]) => {
            const entry = make("span");
            entry.append(swatch(color), name);
            return entry;
        }), make("span", "", data.legendNote));
        setHidden("time", !event.hasTimes);
        // Whether a change is noise was judged for this tree's frames, not for those of another.
        setHidden("reverse", data.differential);
        setHidden("thread", !samples || this.threads.length < 2);
        menu.replaceChildren(new Option(`All ${formatCount(this.threads.length)} threads`, ""));
        for (const {title, choices} of samples ? samples.threadChoices(this.threads) : []) {
            if (!choices.length)
                continue;
            const group = menu.appendChild(Object.assign(make("optgroup"), {label: title}));
            for (const {key, label, weight} of choices)
                group.append(new Option(`${printable(label)} (${formatWeight(data, weight)})`, key));
        }
    }

    /** The search narrows the table. A function chosen there is marked in place of its matches. */
    search() {
        const {view, table, event} = this, {tree} = event;
        const matches = view.search ? tree.search(nameTest(view.search, view.ignoreCase)) : null;
        table.filter = matches && matches.functions;
        table.chosen = !view.chosen ? 0
            : Math.max(tree.names.findIndex((name, id) => id && event.isNamedBy(id, view.chosen)), 0);
        this.graph.matches = table.chosen ? tree.search((name, id) => id === table.chosen) : matches;
    }

    showControls() {
        const {view} = this, menu = menuById("thread");
        if (this.searchBox.value !== view.search)
            this.searchBox.value = view.search;
        menuById("event").selectedIndex = view.event;
        menu.value = view.thread;
        // A name or a process that has only one thread is listed as that thread.
        const thread = menu.selectedIndex < 0 && this.threads.find(it => isChosenBy(it, view.thread));
        if (thread)
            menu.value = THREAD_GROUPINGS.Threads(thread)[0];
        setPressed("ignorecase", view.ignoreCase);
        setPressed("reverse", view.reversed);
        setPressed("icicle", view.icicle);
        setHidden("unzoom", !view.zoom);
    }

    showAmounts() {
        const {data, tree, samples} = this.event, {matches} = this.graph;
        const peak = samples instanceof Curve
            ? ` at the peak, at ${timeText(this.data.axis, samples.peakTick)}` : "";
        const name = data.event && data.event !== data.unit ? `${printable(data.event)}: ` : "";
        byId("summary").textContent = data.differential ? frameAmounts(data, this.root)[0]
            : name + formatWeight(data, tree.total[0]) + peak + (data.waits
                ? `, ${formatPercent(tree.waiting[0], tree.total[0])} of it waiting` : "");
        const {now, old} = matches ? tree.matchedWeight(matches) : {now: 0, old: 0};
        const amount = data.differential ? describeChange(data, old, now, false)
            : `${formatPercent(now, tree.total[0])} (${formatWeight(data, now)})`;
        byId("matched").textContent = matches ? `Matched: ${amount}` : "";
    }

    /**
     * Says where what is shown is not what the view asks for.
     * @param {string[]} notes
     */
    showNotes(notes) {
        const {view, event} = this, name = printable(event.data.event) || "This profile";
        const missing = splitSteps(view.zoom)[this.graph.zoomed.depth];
        const all = [
            ...notes,
            !event.hasTimes && (view.from || view.to < this.data.axis.ticks) &&
                `${name} has no times, so the range does not apply.`,
            !event.samples && view.thread && `${name} has no threads, so all are shown.`,
            missing !== undefined &&
                `No stack here goes on to ${quoted(missing)}, so the zoom stops before it.`,
            view.chosen && !this.table.chosen && `There is no function ${quoted(view.chosen)} here.`,
            !event.tree.width[0] && "There are no samples here.",
        ];
        byId("notice").textContent = all.filter(Boolean).join(" ");
    }
}

const page = new Page(JSON.parse(byId("data").textContent || ""));
