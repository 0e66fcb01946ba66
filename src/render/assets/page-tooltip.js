// What the page says of a frame.

/** @param {EventData} data @param {Frame} frame */
function frameAmounts(data, frame) {
    const {tree, node} = frame;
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

/** @param {EventData} data @param {Frame} frame @param {number} x @param {number} y */
function showTooltip(data, frame, x, y) {
    const tooltip = byId("tooltip"), [module, file, line] = data.details[frame.id];
    const place = [module, file && line ? `${file}:${line}` : file].filter(Boolean);
    tooltip.hidden = false;
    tooltip.replaceChildren(make("div", "name", frame.tree.names[frame.id]),
                            make("div", "place", printable(place.join(" \u00b7 "))),
                            ...frameAmounts(data, frame).map(text => make("div", "amounts", text)));
    tooltip.style.left = "0";
    const {offsetWidth: width, offsetHeight: height} = tooltip;
    tooltip.style.left = `${Math.max(Math.min(x + 14, innerWidth - width - 8), 0)}px`;
    tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : Math.max(y - height - 12, 0)}px`;
}
