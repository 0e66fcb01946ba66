/* The page: fixed markup, style and scripts from assets/, around the profile as JSON. */
#include "render/picture.h"

#include "base/text.h"
#include "query/diff/diff.h"
#include "render/assets.h"
#include "render/caption.h"
#include "render/sample_data.h"
#include "render/tree_data.h"

struct page {
    const struct tree *tree;
    const struct picture_options *options;
    const struct view *view; /* or NULL, and then so is the next */
    const struct view_options *view_options;
};

static void append_head(struct buffer *html, const char *title)
{
    buffer_append_string(
        html, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
              "<meta name=\"viewport\" content=\"width=device-width\">\n"
              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
              "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>");
    text_append_xml(html, title);
    buffer_append_string(html, "</title>\n<style>\n");
    asset_append(html, ASSET_PAGE_STYLE);
    buffer_append_string(html, "</style>\n</head>\n<body>\n");
}

static void append_legend(struct buffer *json, const struct drawing *drawing)
{
    unsigned families = drawing_families(drawing);
    const char *separator = "";
    buffer_append_string(json, "\"legend\":[");
    for (enum color_family family = 0; family < FAMILY_COUNT; family++) {
        if (!(families & 1U << family))
            continue;
        buffer_printf(json, "%s[\"%s\",\"#%06x\"]", separator, family_name(family),
                      rgb_pack(family_color(family)));
        separator = ",";
    }
    buffer_append_string(json, "],");
    data_append_member(json, "legendNote", drawing->own_widths ? CAPTION_UNION_WIDTHS : "");
}

/* A page travels without the messages that came with its making, so it carries them. */
static void append_problems(struct buffer *json, const struct profile *profile)
{
    buffer_append_string(json, "\"problems\":[");
    for (size_t i = 0; profile && i < profile->problems.count; i++) {
        buffer_append_string(json, i ? "," : "");
        text_append_json(json, profile_string(profile, profile->problems.items[i].what));
    }
    buffer_append_string(json, "],");
}

static struct error *append_data(struct buffer *json, const struct page *page)
{
    const struct tree *tree = page->tree;
    cleanup(drawing_deinit) struct drawing drawing = {0};
    TRY(drawing_init(&drawing, tree, true));
    cleanup_free uint32_t *data_indexes = calloc(tree->nodes.count, sizeof(*data_indexes));
    cleanup_free bool *significant = calloc(tree->functions.count, sizeof(*significant));
    TRY_ALLOC(data_indexes && significant);
    bool judged = page->options->diff && page->options->diff->functions.count;
    if (judged)
        vector_for_each (row, &page->options->diff->functions)
            significant[row->function] = row->significant;

    TRY(tree_data_append(json, &drawing,
                         &(struct tree_data_options){true, significant, data_indexes}));
    if (page->view)
        TRY(sample_data_append(json, page->view, data_indexes));
    buffer_printf(json, "\"judged\":%s,", judged ? "true" : "false");
    append_legend(json, &drawing);
    append_problems(json, page->view ? page->view->profile : NULL);
    return NULL;
}

static struct error *write_page(const struct page *page, struct output *output)
{
    struct buffer *html = &output->buffer;
    const struct picture_options *options = page->options;
    const char *title = caption_title(page->tree, options);
    cleanup_buffer struct buffer subtitle = {0};
    caption_append_subtitle(&subtitle, options);
    TRY(buffer_check(&subtitle));
    append_head(html, title);
    asset_append(html, ASSET_PAGE_BODY);
    buffer_append_string(html, "<script id=\"data\" type=\"application/json\">{");
    TRY(append_data(html, page));
    data_append_member(html, "title", title);
    data_append_member(html, "subtitle", buffer_string(&subtitle));
    data_append_member(html, "event", page->tree->event);
    buffer_printf(html, "\"icicle\":%s,\"reversed\":%s}</script>\n<script>\n",
                  options->icicle ? "true" : "false",
                  page->view && page->view_options->reverse ? "true" : "false");
    asset_append(html, ASSET_PAGE_SCRIPT);
    buffer_append_string(html, "</script>\n</body>\n</html>\n");
    return buffer_check(html);
}

struct error *write_html(const struct profile *profile, const struct view_options *view,
                         const struct picture_options *options, struct output *output)
{
    /* The page turns the tree round by itself, so that it can also turn it back. */
    struct view_options forward = *view;
    forward.reverse = false;
    cleanup(view_destroy_pointer) struct view *query = NULL;
    TRY(view_create(profile, &forward, &query));
    return write_page(&(struct page){query->tree, options, query, view}, output);
}

struct error *write_tree_html(const struct tree *tree, const struct picture_options *options,
                              struct output *output)
{
    return write_page(&(struct page){tree, options}, output);
}
