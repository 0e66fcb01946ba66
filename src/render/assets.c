#include "render/assets.h"

/* A picture's scripts are one program. tools/check-scripts lists them in the same way. */
static const char shared_script[] = {
#include "words.js.inc"

#include "tree.js.inc"

#include "address.js.inc"
    0};

static const char svg_script[] = {
#include "svg.js.inc"
    0};

static const char page_script[] = {
#include "page-samples.js.inc"

#include "page-model.js.inc"

#include "page-view.js.inc"

#include "page-tooltip.js.inc"

#include "page-graph.js.inc"

#include "page-timeline.js.inc"

#include "page-table.js.inc"

#include "page.js.inc"
    0};

static const char svg_style[] = {
#include "svg.css.inc"
    0};

static const char page_style[] = {
#include "page.css.inc"
    0};

static const char page_body[] = {
#include "page.html.inc"
    0};

void asset_append(struct buffer *buffer, enum asset asset)
{
    static const char *const texts[] = {
        [ASSET_SVG_SCRIPT] = svg_script,   [ASSET_SVG_STYLE] = svg_style,
        [ASSET_PAGE_SCRIPT] = page_script, [ASSET_PAGE_STYLE] = page_style,
        [ASSET_PAGE_BODY] = page_body,
    };
    if (asset == ASSET_SVG_SCRIPT || asset == ASSET_PAGE_SCRIPT)
        buffer_append_string(buffer, shared_script);
    buffer_append_string(buffer, texts[asset]);
}
