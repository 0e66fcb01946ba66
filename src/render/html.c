/* The page: fixed markup, style and scripts from assets/, around the profile as JSON. */
#include "render/picture.h"

#include "base/text.h"
#include "model/difference.h"
#include "query/diff/diff.h"
#include "render/assets.h"
#include "render/caption.h"
#include "render/sample_data.h"
#include "render/tree_data.h"

#include <inttypes.h>

/* The list of a page's events, as it is being written. */
struct event_list {
    struct buffer *json;
    const struct profile *profile;
    const struct view_options *options;
    struct time_axis axis;
    size_t count, shown;
    struct buffer notes; /* JSON strings, each with a comma: why an event was left out */
};

static void event_list_deinit(struct event_list *list)
{
    buffer_deinit(&list->notes);
}

/* Ends inside the array of events. */
static struct error *open_page(struct buffer *html, const struct picture_options *options,
                               bool differential)
{
    const char *title = caption_title(options, differential);
    cleanup_buffer struct buffer subtitle = {0};
    caption_append_subtitle(&subtitle, options);
    buffer_append_string(
        html,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'unsafe-inline'; worker-src blob:\">\n<title>");
    text_append_xml(html, title);
    buffer_append_string(html, "</title>\n<style>\n");
    asset_append(html, ASSET_PAGE_STYLE);
    buffer_append_string(html, "</style>\n</head>\n<body>\n");
    asset_append(html, ASSET_PAGE_BODY);
    buffer_append_string(html, "<script id=\"data\" type=\"application/json\">{");
    data_append_member(html, "title", title);
    data_append_member(html, "subtitle", buffer_string(&subtitle));
    buffer_printf(html, "\"icicle\":%s,\"events\":[", options->icicle ? "true" : "false");
    return buffer_check(&subtitle);
}

/* A page travels without the messages that came with its making, so it carries them. */
static struct error *close_page(struct event_list *list)
{
    struct buffer *html = list->json;
    const struct profile *profile = list->profile;
    data_end_array(html);
    time_axis_append(html, &list->axis);
    buffer_append_string(html, "\"problems\":[");
    for (size_t i = 0; profile && i < profile->problems.count; i++) {
        text_append_json(html, profile_string(profile, profile->problems.items[i].what));
        buffer_append_byte(html, ',');
    }
    buffer_append_string(html, buffer_string(&list->notes));
    data_end_array(html);
    buffer_printf(html, "\"shown\":%zu,\"reversed\":%s}</script>\n<script>\n", list->shown,
                  list->options && list->options->reverse ? "true" : "false");
    asset_append(html, ASSET_PAGE_SCRIPT);
    buffer_append_string(html, "</script>\n</body>\n</html>\n");
    TRY(buffer_check(&list->notes));
    return buffer_check(html);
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

/* DIFF has TREE's verdicts, and VIEW its samples; either may be NULL. */
static struct error *append_tree(struct event_list *list, const struct tree *tree,
                                 const struct diff *diff, struct view *view)
{
    struct buffer *json = list->json;
    uint64_t total = tree->total[0];
    /* Another range has another peak, so the page needs every stack that ever held anything. */
    if (view && view->curve.held)
        view_weigh_every_peak(view);
    cleanup(drawing_deinit) struct drawing drawing = {0};
    TRY(drawing_init(&drawing, tree, true));
    cleanup_free uint32_t *data_indexes = calloc(tree->nodes.count, sizeof(*data_indexes));
    cleanup_free bool *significant = calloc(tree->functions.count, sizeof(*significant));
    TRY_ALLOC(data_indexes && significant);
    bool judged = diff && diff->functions.count;
    if (judged)
        vector_for_each (row, &diff->functions)
            significant[row->function] = row->significant;

    buffer_append_byte(json, '{');
    data_append_member(json, "event", tree->event);
    TRY(tree_data_append(json, &drawing,
                         &(struct tree_data_options){true, significant, data_indexes}));
    if (view)
        TRY(sample_data_append(json, view, &list->axis, data_indexes));
    append_legend(json, &drawing);
    buffer_printf(json, "\"total\":%" PRIu64 ",\"judged\":%s},", total, judged ? "true" : "false");
    list->count++;
    return NULL;
}

/* NAME is an event's or a difference's, or NULL for the profile's default. */
static struct error *append_event(struct event_list *list, const char *name)
{
    struct view_options options = *list->options;
    options.event = name;
    if (profile_find_difference(list->profile, name)) {
        cleanup(diff_destroy_pointer) struct diff *diff = NULL;
        TRY(diff_from_columns(list->profile, &options, false, &diff));
        return append_tree(list, diff->tree, diff, NULL);
    }
    /* The page turns the tree round by itself, so that it can also turn it back. */
    options.reverse = false;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(list->profile, &options, &view));
    return append_tree(list, view->tree, NULL, view);
}

/*
 * The options must suit the event that the page opens with. Another that they don't suit, as a
 * range of time doesn't suit leaks, is left out with a note.
 */
static struct error *offer_event(struct event_list *list, const char *name, bool shown)
{
    if (shown)
        list->shown = list->count;
    struct error *error = append_event(list, name);
    if (!error || shown || (error->code != ERROR_USAGE && error->code != ERROR_INPUT))
        return error;
    cleanup_free char *note = string_printf("the event %s was left out: %s", name, error->message);
    error_destroy(error);
    TRY_ALLOC(note);
    text_append_json(&list->notes, note);
    buffer_append_byte(&list->notes, ',');
    return NULL;
}

/* A difference stands before the two events that it is made of. */
static struct error *append_every_event(struct event_list *list)
{
    const struct profile *profile = list->profile;
    const struct event *shown_difference = profile_find_difference(profile, NULL);
    const struct event *shown = &profile->events.items[view_default_event(profile)];
    vector_for_each (event, &profile->events) {
        if (ends_with(event->name, EVENT_BEFORE_SUFFIX)) {
            char name[EVENT_TEXT_SIZE];
            snprintf(name, sizeof(name), "%.*s",
                     (int)(strlen(event->name) - strlen(EVENT_BEFORE_SUFFIX)), event->name);
            if (profile_find_difference(profile, name) == event)
                TRY(offer_event(list, name, event == shown_difference));
        }
        TRY(offer_event(list, event->name, !shown_difference && event == shown));
    }
    return NULL;
}

struct error *write_html(const struct profile *profile, const struct view_options *view,
                         const struct picture_options *options, struct output *output)
{
    cleanup(event_list_deinit) struct event_list list = {&output->buffer, profile, view,
                                                         time_axis_of(profile, view)};
    TRY(open_page(list.json, options, profile_find_difference(profile, view->event)));
    if (view->event || profile->differential || profile->events.count < 2)
        TRY(append_event(&list, view->event));
    else
        TRY(append_every_event(&list));
    return close_page(&list);
}

struct error *write_tree_html(const struct tree *tree, const struct picture_options *options,
                              struct output *output)
{
    cleanup(event_list_deinit) struct event_list list = {&output->buffer, .axis = TIME_AXIS_NONE};
    TRY(open_page(list.json, options, tree->old_total));
    TRY(append_tree(&list, tree, options->diff, NULL));
    return close_page(&list);
}
