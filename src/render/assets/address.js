// A view lives in the address, after the "#", so that it can be passed on and Back can return to it.
// Anyone may have written an address, and the picture may have been made anew since.

const LONGEST_SEARCH = 10000, SEARCH_MILLISECONDS = 2000, LONGEST_PLAIN_STEP = 40;

// A zoom is a path of steps from the root. A step is a frame's name, so that it means the same in a
// later profile. Where the name won't do, it is the name's gist and a hash.

/** @param {string} name */
function isPlainStep(name) {
    return name.length <= LONGEST_PLAIN_STEP && /^[^;~]+$/.test(name);
}

/** @param {string} name */
function stepGist(name) {
    return fitLabel(name, 24).replace(/[^\w.:-]/g, "");
}

/**
 * It has 52 bits: with 32, some of 100,000 names would be likely to collide.
 * @param {string} name @param {string} distinction what tells it from others of that name
 */
function stepHash(name, distinction) {
    const text = `${name}\n${distinction}`;
    let low = 1, high = 1;
    for (let at = 0; at < text.length; at++) {
        low = Math.imul(low ^ text.charCodeAt(at), 0x01000193);
        high = Math.imul(high ^ high >>> 15 ^ text.charCodeAt(at), 0x2c1b3c6d);
    }
    return `~${((high >>> 12) * 2 ** 32 + (low >>> 0)).toString(36)}`;
}

/** @param {string | null} text a path of steps, as an address has it */
function splitSteps(text) {
    return text ? text.split(";") : [];
}

/**
 * A piece of an address, for a message.
 * @param {string} text
 */
function quoted(text) {
    return `\u201c${printable(text.slice(0, 60))}${text.length > 60 ? "\u2026" : ""}\u201d`;
}

/**
 * Whether searching NAMES ends soon. A regular expression can backtrack for years, and only a
 * worker can be stopped.
 * @param {string} query @param {string[]} names @returns {Promise<boolean>}
 */
function searchEnds(query, names) {
    const source = URL.createObjectURL(new Blob([`${nameTest}
        onmessage = ({data: [query, names]}) => {
            postMessage("begun");
            for (const ignoreCase of [false, true])
                names.forEach(nameTest(query, ignoreCase));
            postMessage("ended");
        };`], {type: "text/javascript"}));
    return new Promise(resolve => {
        const worker = new Worker(source);
        const end = (/** @type {boolean} */ verdict) => {
            worker.terminate();
            URL.revokeObjectURL(source);
            resolve(verdict);
        };
        worker.onmessage = ({data}) =>
            data === "ended" ? end(true) : setTimeout(end, SEARCH_MILLISECONDS, false);
        worker.onerror = event => {
            event.preventDefault();
            end(false);
        };
        worker.postMessage([query, names]);
    });
}

class Address {
    /**
     * @param {(fields: URLSearchParams, notes: string[]) => void} show is given each address that
     *     the browser goes to, with what was left out of it
     * @param {() => string[]} names all that a search can meet
     */
    constructor(show, names) {
        this.show = show;
        this.names = names;
        /**
         * By search: whether it ends soon.
         * @type {Map<string, boolean>}
         */
        this.searches = new Map();
        /** What made the last entry of the history, if more of it belongs in that entry. */
        this.gesture = "";
    }

    /** Shows the present address. A search that must be tried first follows when it has been. */
    open() {
        const {href} = location;
        const fields = new URLSearchParams(location.hash.slice(1) || location.search);
        const query = printable(fields.get("s") || "");
        const ends = this.searches.get(query) ??
            (query.length > LONGEST_SEARCH ? false : /[*+?{(]/.test(query) ? undefined : true);
        this.gesture = "";
        fields.set("s", ends ? query : "");
        this.show(fields, ends === false
            ? [`The link's search for ${quoted(query)} could not be run in time, and is left out.`] : []);
        if (ends !== undefined)
            return;
        searchEnds(query, this.names()).catch(() => false).then(verdict => {
            this.searches.set(query, verdict);
            if (location.href === href)
                this.open();
        });
    }

    /**
     * Adds a view to the history. Those of one GESTURE in a row, such as the letters of a search,
     * are one step of it.
     * @param {Record<string, string>} fields an empty one is left out
     */
    record(fields, gesture = "") {
        this.searches.set(fields.s, true);
        const pairs = new URLSearchParams(Object.entries(fields).filter(pair => pair[1]));
        // Without a fragment, a query would count again.
        const fragment = String(pairs).replace(/%3B/g, ";").replace(/%3A/g, ":").replace(/%7E/g, "~") ||
            (location.search && "s=");
        if (fragment === location.hash.slice(1))
            return;
        const address = location.href.split("#")[0] + (fragment && `#${fragment}`);
        if (gesture && gesture === this.gesture)
            history.replaceState(null, "", address);
        else
            history.pushState(null, "", address);
        this.gesture = gesture;
    }

    endGesture() {
        this.gesture = "";
    }
}
