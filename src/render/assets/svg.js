// Zooming and searching in an SVG. The file's own frames are reused; narrower ones are made on need.

/**
 * @typedef {object} SheetData
 * @property {string} nameType
 * @property {{name: string, factor: number, negate: boolean}} [counting]
 * @property {number} whole the weight of the full width, if more than the root's
 * @property {number} width
 * @property {number} height
 * @property {boolean} fluid
 * @property {number} rows
 * @property {number} rootY
 * @property {number} rowY negative when the root is at the bottom
 * @property {number} line
 * @property {number} fontSize
 * @property {number} fontWidth
 */

const MARGIN = 10, LABEL_INDENT = 3, LEAST_PIXELS = 0.25;

/** @param {Element} element @param {Record<string, string | number>} attributes */
function setAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes = {}) {
    return setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

/** @param {string} tag @param {Record<string, string>} attributes */
function htmlElement(tag, attributes, text = "") {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    element.textContent = text;
    setAttributes(element, attributes);
    return element;
}

/** Joins neighbours that are too thin to draw into the lines of one path. */
class Strips {
    /** @param {number} least the narrowest line that is worth drawing */
    constructor(least) {
        this.least = least;
        this.path = "";
        this.y = this.left = this.right = 0;
    }

    /** @param {number} x @param {number} y @param {number} width */
    add(x, y, width) {
        if (y !== this.y || x - this.right > 0.01) {
            this.finish();
            this.y = y;
            this.left = x;
        }
        this.right = x + width;
    }

    finish() {
        const width = this.right - this.left;
        if (width > this.least)
            this.path += `M${this.left.toFixed(2)} ${this.y}h${Math.max(width, 0.5).toFixed(2)}`;
        this.left = this.right;
        return this.path;
    }
}

class Sheet {
    /** @param {TreeData & SheetData} data */
    constructor(data) {
        this.data = data;
        this.tree = new Tree(data);
        this.svg = /** @type {SVGSVGElement} */ (byId("frames").closest("svg"));
        this.width = data.width;
        this.extraHeight = 0;
        this.zoomed = 0;
        /** What was left out of the address. The footer has it while no frame is pointed at. */
        this.notice = "";
        /** @type {Matches | null} */
        this.matches = null;
        /** @type {Map<number, Element>} */
        this.elements = new Map();
        /** @type {Map<Element, number>} */
        this.nodes = new Map();
        /** @type {{node: number, x: number, width: number}[] | null} */
        this.thin = null;
        const drawn = Array.from(byId("frames").children);
        for (let node = 0; node < this.tree.count; node++)
            if (this.tree.flags[node] & IS_DRAWN)
                this.remember(node, drawn[this.elements.size]);

        this.searchBox = /** @type {HTMLInputElement} */ (htmlElement("input", {
            id: "search", placeholder: "Search (/)", spellcheck: "false", autocomplete: "off",
            "aria-label": "Search"}));
        this.caseButton = htmlElement("button", {id: "ignorecase", title: "Ignore case"}, "ic");
        this.resetButton = htmlElement("button", {id: "unzoom", class: "hide"}, "Reset zoom");
        this.addControls(false, this.resetButton);
        this.searchControls = this.addControls(true, this.searchBox, this.caseButton);
        this.address = new Address((fields, notes) => this.restore(fields, notes), () => this.tree.names);
        this.listen();
        if (this.fitWindow())
            this.showZoom(0);
        if (data.rowY < 0 && this.isWholePage())
            scrollTo(0, data.height + this.extraHeight);
        this.address.open();
        this.floatBars();
    }

    /** @param {number} node @param {Element} element */
    remember(node, element) {
        this.elements.set(node, element);
        this.nodes.set(element, node);
        return element;
    }

    /** @param {boolean} right @param {Element[]} controls */
    addControls(right, ...controls) {
        const width = Math.min(this.data.fontSize * 20, this.width / 4);
        const holder = svgElement("foreignObject", {
            x: right ? this.width - MARGIN - width : MARGIN, y: this.data.line / 2, width,
            height: this.data.line + 8});
        holder.appendChild(htmlElement("div", {class: "controls"})).append(...controls);
        return byId("header").appendChild(holder);
    }

    listen() {
        const frames = byId("frames");
        frames.addEventListener("click", event => {
            const element = this.frameOf(event);
            if (element && element.localName !== "a")
                this.zoom(this.nodes.get(element) || 0);
        });
        frames.addEventListener("mouseover", event => this.showDetails(this.frameOf(event)));
        frames.addEventListener("mouseout", () => this.showDetails(null));
        this.resetButton.addEventListener("click", () => this.zoom(0));
        this.searchBox.addEventListener("input", () => this.search("search"));
        this.searchBox.addEventListener("blur", () => this.address.endGesture());
        this.searchBox.maxLength = LONGEST_SEARCH;
        this.caseButton.addEventListener("click", () => {
            this.caseButton.setAttribute("aria-pressed", String(!this.ignoresCase()));
            this.search();
        });
        addEventListener("keydown", event => this.press(event));
        addEventListener("scroll", () => this.floatBars());
        addEventListener("resize", () => {
            if (this.fitWindow())
                this.showZoom(this.zoomed);
            this.floatBars();
        });
        if (this.hasAddress()) {
            history.scrollRestoration = "manual";
            addEventListener("hashchange", () => this.address.open());
        }
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const typing = event.target === this.searchBox;
        if ((event.key === "/" && !typing) || event.key === "F3" ||
            (event.key === "f" && (event.ctrlKey || event.metaKey))) {
            event.preventDefault();
            this.searchBox.focus();
            this.searchBox.select();
        } else if (event.key === "Enter" && typing) {
            this.searchBox.blur();
        } else if (event.key === "Escape" && this.zoomed && !typing) {
            this.zoom(0);
        } else if (event.key === "Escape") {
            this.searchBox.value = "";
            this.searchBox.blur();
            this.search();
        }
    }

    /** @param {Event} event */
    frameOf(event) {
        return /** @type {Element} */ (event.target).closest("#frames > *");
    }

    ignoresCase() {
        return this.caseButton.getAttribute("aria-pressed") === "true";
    }

    /** The address of a page that has the picture inline is that page's own. */
    hasAddress() {
        return document.documentElement === /** @type {Element} */ (this.svg);
    }

    isWholePage() {
        return self === top && this.hasAddress();
    }

    /**
     * A node's children, by their steps in an address. In a flame chart, many have one name.
     * @param {number} parent
     */
    childSteps(parent) {
        const {tree} = this;
        /** @type {Map<string, number>} */
        const seen = new Map(), steps = new Map();
        for (let node = parent + 1; node < tree.end[parent]; node = tree.end[node]) {
            const name = tree.names[tree.functions[node]], elders = seen.get(name) || 0;
            seen.set(name, elders + 1);
            steps.set(!elders && isPlainStep(name) ? name : stepHash(name, String(elders)), node);
        }
        return steps;
    }

    /** @param {number} node */
    stepOf(node) {
        const {tree} = this, siblings = Array.from(this.childSteps(tree.parent[node]));
        const [step] = siblings.find(pair => pair[1] === node) || [""];
        return step.startsWith("~") ? stepGist(tree.names[tree.functions[node]]) + step : step;
    }

    /** @param {string} gesture see Address.record */
    save(gesture = "") {
        const steps = [];
        for (let node = this.zoomed; node; node = this.tree.parent[node])
            steps.push(this.stepOf(node));
        if (this.hasAddress())
            this.address.record({s: this.searchBox.value, ic: this.ignoresCase() ? "1" : "",
                                 zoom: steps.reverse().join(";")}, gesture);
        if (byId("details").textContent === this.notice)
            byId("details").textContent = "";
        this.notice = "";
    }

    /** @param {URLSearchParams} fields @param {string[]} notes */
    restore(fields, notes) {
        let node = 0;
        for (const step of splitSteps(fields.get("zoom"))) {
            const child = this.childSteps(node).get(step.slice(Math.max(step.indexOf("~"), 0)));
            if (!child) {
                notes.push(`No stack here goes on to ${quoted(step)}.`);
                break;
            }
            node = child;
        }
        this.searchBox.value = fields.get("s") || "";
        this.caseButton.setAttribute("aria-pressed", String(fields.get("ic") === "1"));
        if (node !== this.zoomed) {
            this.showZoom(node);
            if (this.isWholePage())
                this.elements.get(node)?.scrollIntoView({block: "center"});
        }
        if (this.searchBox.value || this.matches)
            this.showSearch();
        this.notice = notes.join(" ");
        this.showDetails(null);
    }

    /** Whether the width changed. It leaves room for a scroll bar. */
    fitWindow() {
        const width = Math.max(innerWidth - 16, 600);
        if (!this.data.fluid || !this.isWholePage() || width === this.width)
            return false;
        this.width = width;
        const room = Number(this.searchControls.getAttribute("width"));
        setAttributes(this.searchControls, {x: width - MARGIN - room});
        return true;
    }

    /** Keeps the header and the footer in a window that is too low for the whole picture. */
    floatBars() {
        const box = this.svg.getBoundingClientRect(), floats = this.isWholePage();
        const above = floats ? Math.max(-box.top, 0) : 0;
        const below = floats ? Math.max(box.bottom - innerHeight, 0) : 0;
        setAttributes(byId("header"), {transform: `translate(0 ${above})`})
            .classList.toggle("afloat", above > 0);
        setAttributes(byId("footer"), {transform: `translate(0 ${this.extraHeight - below})`})
            .classList.toggle("afloat", below > 0);
    }

    whole() {
        return Math.max(this.data.whole, this.tree.total[0]);
    }

    /** @param {number} weight */
    amount(weight) {
        const counting = this.data.counting;
        if (!counting)
            return formatWeight(this.data, weight);
        const count = weight * counting.factor / 10 ** this.data.scale;
        return `${count < 1 ? Number(count.toPrecision(3)) : formatCount(count)} ${counting.name}`;
    }

    /** @param {number} node */
    amounts(node) {
        const {tree, data} = this, total = tree.total[node];
        if (data.vanished)
            return describeChange(data, tree.oldTotal[node], total,
                                  !(tree.flags[node] & IS_SIGNIFICANT));
        const share = `${this.amount(total)}, ${formatPercent(total, this.whole())}`;
        if (data.counting && data.differential) {
            const change = (tree.self[node] - tree.oldSelf[node]) * (data.counting.negate ? -1 : 1);
            return `${share}; ${change > 0 ? "+" : ""}${formatPercent(change, this.whole())}`;
        }
        const waiting = data.counting ? 0 : tree.waiting[node];
        return waiting ? `${share}; ${this.amount(waiting)} waiting` : share;
    }

    /**
     * A long name gives way to its amounts.
     * @param {Element | null} element
     */
    showDetails(element) {
        const title = element && element.children[0].textContent || "";
        const split = Math.max(title.lastIndexOf(" ("), 0);
        const taken = `${this.data.nameType} ${title.slice(split)}  ${byId("matched").textContent}`;
        const name = fitLabel(title.slice(0, split), this.columns(this.width) - taken.length - 3);
        byId("details").textContent =
            title ? `${this.data.nameType} ${name}${title.slice(split)}`.trim() : this.notice;
    }

    /** @param {number} width */
    columns(width) {
        return Math.floor((width - LABEL_INDENT - 1) / (this.data.fontSize * this.data.fontWidth));
    }

    /** @param {number} node */
    rowTop(node) {
        return this.data.rootY + this.data.rowY * this.tree.depth[node];
    }

    frameHeight() {
        return Math.max(Math.abs(this.data.rowY) - 1, 1);
    }

    /** @param {number} node */
    makeFrame(node) {
        const element = svgElement("g"), title = svgElement("title");
        title.textContent = `${this.tree.names[this.tree.functions[node]]} (${this.amounts(node)})`;
        element.append(title, svgElement("rect", {
            y: this.rowTop(node), height: this.frameHeight(), fill: cssColor(this.tree.color[node]),
        }), svgElement("text"));
        return this.remember(node, element);
    }

    /** @param {number} node @param {number} x @param {number} width */
    place(node, x, width) {
        const element = this.elements.get(node) || this.makeFrame(node);
        const [, rectangle, text] = element.children;
        setAttributes(rectangle, {x: x.toFixed(2), width: width.toFixed(2)});
        const label = fitLabel(this.tree.names[this.tree.functions[node]], this.columns(width));
        if (label || text.firstChild) {
            text.textContent = label;
            text.classList.toggle("gone", this.data.vanished && !this.tree.total[node]);
            setAttributes(text, {
                x: (x + LABEL_INDENT).toFixed(2),
                y: this.rowTop(node) + this.frameHeight() / 2 + this.data.fontSize * 0.35});
        }
        element.classList.toggle("caller", node < this.zoomed);
        return element;
    }

    /** Lays the zoomed frame's subtree out over the full width, with its callers beneath it. */
    layOut() {
        const {tree, zoomed} = this, full = this.width - 2 * MARGIN;
        const pixels = full / Math.max(tree.width[zoomed], zoomed ? 0 : this.data.whole, 1);
        const shown = document.createDocumentFragment(), next = [];
        let rows = tree.depth[zoomed] + 1;
        for (let node = zoomed; ; node = tree.parent[node]) {
            shown.prepend(this.place(node, MARGIN, full));
            if (node === 0)
                break;
        }
        this.thin = [];
        next[rows] = MARGIN;
        for (let node = zoomed + 1; node < tree.end[zoomed];) {
            const depth = tree.depth[node], width = tree.width[node] * pixels;
            /** @type {number} */
            const x = next[depth] + tree.gap[node] * pixels;
            next[depth] = x + width;
            next[depth + 1] = x;
            if (width >= LEAST_PIXELS || tree.flags[node] & IS_DRAWN) {
                shown.append(this.place(node++, x, width));
                rows = Math.max(rows, depth + 1);
            } else {
                this.thin.push({node, x, width});
                node = tree.end[node];
            }
        }
        byId("frames").replaceChildren(shown);
        this.resize(rows);
    }

    /**
     * Frames that a zoom brings out may need more rows than the file has.
     * @param {number} rows
     */
    resize(rows) {
        const {data} = this, rises = data.rowY < 0;
        const extra = Math.max(rows - data.rows, 0) * Math.abs(data.rowY);
        const height = data.height + extra, scrolled = scrollY + extra - this.extraHeight;
        setAttributes(this.svg, {width: this.width, height, viewBox: `0 0 ${this.width} ${height}`});
        for (const id of ["frames", "strips"])
            setAttributes(byId(id), {transform: `translate(0 ${rises ? extra : 0})`});
        if (rises && this.isWholePage())
            scrollTo(scrollX, scrolled);
        this.extraHeight = extra;
        this.floatBars();
    }

    /** @param {number} node */
    zoom(node) {
        this.showZoom(node);
        this.save();
    }

    search(gesture = "") {
        this.showSearch();
        this.save(gesture);
    }

    /** @param {number} node */
    showZoom(node) {
        this.zoomed = node;
        this.resetButton.classList.toggle("hide", node === 0);
        this.layOut();
        this.highlight();
    }

    showSearch() {
        const query = this.searchBox.value;
        this.matches = query ? this.tree.search(nameTest(query, this.ignoresCase())) : null;
        if (!this.thin)
            this.layOut();
        this.highlight();
    }

    highlight() {
        const {tree, matches} = this, all = new Strips(1), matching = new Strips(0);
        for (const [node, element] of this.elements)
            element.classList.toggle("match", !!matches && !!matches.functions[tree.functions[node]]);
        for (const {node, x, width} of this.thin || []) {
            const y = this.rowTop(node) + this.frameHeight() / 2;
            all.add(x, y, width);
            if (matches && tree.functions.subarray(node, tree.end[node]).some(id => matches.functions[id]))
                matching.add(x, y, width);
        }
        setAttributes(byId("thin"), {d: all.finish()});
        setAttributes(byId("thin-matches"), {d: matching.finish()});
        byId("matched").textContent = matches ? `Matched: ${this.describeMatches(matches)}` : "";
    }

    /** @param {Matches} matches */
    describeMatches(matches) {
        const {tree, zoomed} = this, {now, old} = tree.matchedWeight(matches);
        if (this.data.vanished)
            return describeChange(this.data, old, now, false);
        const share = `${this.data.partial ? "at least " : ""}${formatPercent(now, this.whole())}` +
            ` (${this.amount(now)})`;
        if (!zoomed)
            return share;
        const inside = tree.matchedWeight(matches, zoomed).now;
        return `${share}; ${formatPercent(inside, tree.total[zoomed])} of this zoom`;
    }
}

new Sheet(JSON.parse(
    Array.from(document.querySelectorAll("metadata"), piece => piece.textContent).join("")));
