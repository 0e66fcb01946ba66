// The function table. Tab stops at each heading and at one row; the arrow keys move among the rows.

const ROWS_AT_ONCE = 100;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind its class in the style sheet
 * @property {(row: Row) => number | string} key what it sorts by
 * @property {(row: Row, cell: HTMLElement) => void} fill
 */

/** @param {string} tag */
function make(tag, className = "", text = "") {
    return Object.assign(document.createElement(tag), {className, textContent: text});
}

/** @param {string} color */
function swatch(color) {
    const element = make("span", "swatch");
    element.style.background = color;
    return element;
}

/** @param {EventData} data @param {Tree} tree @returns {Column[]} */
function tableColumns(data, tree) {
    /** @type {(title: string, key: (row: Row) => number) => Column} */
    const amount = (title, key) => ({title, kind: "amount", key, fill(row, cell) {
        cell.textContent = formatWeight(data, key(row));
    }});
    /** @type {(title: string, key: (row: Row) => number) => Column} */
    const share = (title, key) => ({title, kind: "share", key, fill(row, cell) {
        cell.textContent = formatPercent(key(row), tree.total[0]);
        cell.style.setProperty("--share", cell.textContent);
    }});
    /** @type {Column} */
    const change = {title: "Change of self", kind: "amount", key: row => Math.abs(row.self - row.old),
                    fill(row, cell) {
        const significant = data.details[row.id][4];
        const sign = row.self > row.old ? "+" : row.self < row.old ? "-" : "";
        cell.textContent = sign + formatWeight(data, Math.abs(row.self - row.old));
        if (data.judged)
            cell.classList.add(!significant ? "noise" : row.self > row.old ? "more" : "less");
    }};
    /** @type {Column} */
    const name = {title: "Function", kind: "name", key: row => tree.names[row.id], fill(row, cell) {
        cell.title = tree.names[row.id];
        if (!data.differential)
            cell.append(swatch(cssColor(frameColor(data, new Frame(tree, null, row.node)))));
        cell.append(fitLabel(tree.names[row.id], 120));
    }};
    /** @type {Column} */
    const module = {title: "Module", kind: "module", key: row => data.details[row.id][0],
                    fill(row, cell) {
        cell.textContent = printable(data.details[row.id][0]);
    }};
    const numbers = data.differential
        ? [change, amount("Self before", row => row.old), amount("Self after", row => row.self),
           amount("Total before", row => row.oldTotal), amount("Total after", row => row.total)]
        : [amount("Self", row => row.self), share("Self %", row => row.self),
           amount("Total", row => row.total), share("Total %", row => row.total)];
    return [...numbers, name, ...data.details.some(details => details[0]) ? [module] : []];
}

class Table {
    /** @param {(id: number) => void} choose is given a function, or 0 for none */
    constructor(choose) {
        this.choose = choose;
        /**
         * `load` sets these three.
         * @type {EventData}
         */
        this.data;
        /** @type {Tree} */
        this.tree;
        /** @type {Column} */
        this.sortedBy;
        /** @type {Column[]} */
        this.columns = [];
        this.descending = true;
        this.limit = ROWS_AT_ONCE;
        /** The function whose row is marked, or 0. */
        this.chosen = 0;
        /**
         * Only these functions are listed.
         * @type {Uint8Array | null}
         */
        this.filter = null;
        /** @type {Row[]} */
        this.rows = [];
        this.body = /** @type {HTMLTableSectionElement} */ (byId("rows"));
        this.body.addEventListener("keydown", event => this.press(event));
        byId("more").addEventListener("click", () => {
            const first = this.limit;
            this.limit *= 4;
            this.draw();
            this.focus(first);
        });
    }

    /**
     * The order stays, if the new event has that column.
     * @param {EventData} data @param {Tree} tree
     */
    load(data, tree) {
        this.data = data;
        this.tree = tree;
        this.columns = tableColumns(data, tree);
        const same = this.sortedBy && this.columns.find(({title}) => title === this.sortedBy.title);
        this.sortedBy = same || this.columns[0];
        this.descending = this.descending || !same;
        byId("columns").replaceChildren(...this.columns.map(column => this.heading(column)));
    }

    /** After the tree's weights have changed. */
    weigh() {
        this.rows = functionRows(this.tree).filter(row => !this.data.details[row.id][3]);
        this.sort();
    }

    sort() {
        const {key} = this.sortedBy, sign = this.descending ? -1 : 1;
        this.rows.sort((a, b) => key(a) < key(b) ? -sign : key(a) > key(b) ? sign : b.total - a.total);
        Array.from(byId("columns").children).forEach((cell, at) => cell.setAttribute("aria-sort",
            this.columns[at] !== this.sortedBy ? "none" : this.descending ? "descending" : "ascending"));
    }

    /** @param {Column} column */
    heading(column) {
        const cell = make("th", column.kind);
        cell.append(make("button", "", column.title));
        cell.addEventListener("click", () => {
            const isText = column.kind === "name" || column.kind === "module";
            this.descending = column === this.sortedBy ? !this.descending : !isText;
            this.sortedBy = column;
            this.sort();
            this.draw();
        });
        return cell;
    }

    /** @param {Row} row */
    line(row) {
        const line = make("tr", row.id === this.chosen ? "chosen" : "");
        line.tabIndex = -1;
        for (const column of this.columns)
            column.fill(row, line.appendChild(make("td", column.kind)));
        line.addEventListener("click", () => this.choose(row.id === this.chosen ? 0 : row.id));
        return line;
    }

    /** The index of the row that has the focus, or -1. */
    focused() {
        return Array.from(this.body.rows).findIndex(line => line === document.activeElement);
    }

    /** @param {number} index */
    focus(index) {
        const lines = Array.from(this.body.rows);
        const wanted = lines[Math.max(Math.min(index, lines.length - 1), 0)] || byId("scroller");
        lines.forEach(line => line.tabIndex = line === wanted ? 0 : -1);
        wanted.focus({preventScroll: true});
        wanted.scrollIntoView({block: "nearest"});
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const step = new Map([["ArrowUp", -1], ["ArrowDown", 1], ["PageUp", -10], ["PageDown", 10],
                              ["Home", -Infinity], ["End", Infinity]]).get(event.key);
        if (event.altKey || event.ctrlKey || event.metaKey)
            return;
        if (step)
            this.focus(this.focused() + step);
        else if (event.key === "Enter" || event.key === " ")
            this.body.rows[this.focused()].click();
        else
            return;
        event.preventDefault();
    }

    draw() {
        const {filter} = this, rows = filter ? this.rows.filter(row => filter[row.id]) : this.rows;
        const lines = document.createDocumentFragment(), focused = this.focused();
        rows.slice(0, this.limit).forEach(row => lines.append(this.line(row)));
        this.body.replaceChildren(lines);
        if (focused >= 0)
            this.focus(focused);
        else if (rows.length)
            this.body.rows[0].tabIndex = 0;
        byId("more").hidden = rows.length <= this.limit;
        byId("more").textContent = `Show more of ${formatCount(rows.length)} functions`;
    }
}
