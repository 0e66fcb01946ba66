/* Writing what is on the screen to a file. */
#include "tui/input/prompt.h"

/* A profile that borrows every table from another, and has some of one event's samples. */
struct excerpt {
    struct profile profile;
    struct event event;
};

static void excerpt_deinit(struct excerpt *excerpt)
{
    event_deinit(&excerpt->event);
}

/* The whole graph keeps its curve. A part of it would have another peak, so it keeps this one. */
static struct error *copy_curve(struct event *part, const struct view *view, const bool *within)
{
    const struct slice *slice = &view->slice;
    bool whole = within[0];
    if (!whole)
        curve_make_gauge(part);
    for (size_t i = 0, end = whole ? event_search(view->event, slice->to) : slice->end; i < end;
         i++) {
        struct sample sample = event_sample(view->event, i);
        if (!whole) {
            sample.time = view->first_time + view->tree->peak_time;
            sample.weight = view->curve.held[i];
        }
        if (sample.weight && view->sample_nodes[i] != VIEW_DROPPED && within[view->sample_nodes[i]])
            TRY_ALLOC(event_append(part, &sample));
    }
    TRY_ALLOC(!whole || (curve_begin_at(part, slice->from) &&
                         curve_extend_to(part, MIN(slice->to - 1, view->last_time))));
    return NULL;
}

/* Keeps the weighed samples whose stacks pass through the frame ZOOMED. */
static struct error *excerpt_init(struct excerpt *excerpt, const struct view *view, uint32_t zoomed)
{
    const struct event *all = view->event;
    struct event *part = &excerpt->event;
    *part = event_without_samples(all);
    excerpt->profile = *view->profile;
    excerpt->profile.events.items = part;
    excerpt->profile.events.count = 1;

    const struct tree *tree = view->tree;
    size_t begin = view->slice.begin, end = view->slice.end;
    cleanup_free bool *within = calloc(tree->nodes.count, sizeof(*within));
    TRY_ALLOC(within && event_reserve(part, end - begin));
    for (uint32_t node = zoomed; node < tree->nodes.count; node++)
        within[node] = node == zoomed || within[tree->nodes.items[node].parent];
    if (view->curve.held) {
        excerpt->profile.start_time = excerpt->profile.end_time = 0;
        return copy_curve(part, view, within);
    }
    for (size_t i = begin; i < end; i++) {
        struct sample sample;
        if (view->sample_nodes[i] == VIEW_DROPPED || !within[view->sample_nodes[i]] ||
            !slice_sample(&view->slice, i, &sample))
            continue;
        TRY_ALLOC(event_append(part, &sample));
    }
    if (part->total < all->total) {
        part->cpu_time = part->sampled_time = 0;
        excerpt->profile.start_time = excerpt->profile.end_time = 0;
    }
    return NULL;
}

static struct error *write_screen(struct viewer *viewer, const struct exporter *exporter,
                                  struct output *output)
{
    const struct scene *scene = viewer->scene;
    struct export_options options = {
        .view = scene->query.options,
        .picture = {.title = viewer_title(viewer), .icicle = viewer->icicle},
    };
    options.view.from = options.view.to = 0;
    const struct tree *tree;
    uint32_t zoomed = flame_zoomed(viewer, &tree);
    zoomed = viewer->view == VIEW_FLAME ? zoomed : 0;
    if (scene->diff) {
        const struct diff *diff = scene->reversed_diff ? scene->reversed_diff : scene->diff;
        cleanup(diff_destroy_pointer) struct diff *part = NULL;
        if (zoomed)
            TRY(diff_part(diff, zoomed, &part));
        return export_diff(exporter, part ? part : diff, &options.picture, output);
    }
    const struct view *view = scene->reversed ? scene->reversed : scene->view;
    if (tree != view->tree) {
        view = scene->whole;
        options.view.group = scene->query.whole_group;
    }
    cleanup(excerpt_deinit) struct excerpt excerpt = {0};
    TRY(excerpt_init(&excerpt, view, zoomed));
    return export_profile(exporter, &excerpt.profile, &options, output);
}

static struct error *export_to(struct viewer *viewer, const char *path)
{
    const struct exporter *exporter = exporter_for_path(path);
    if (!exporter)
        return error_create(ERROR_USAGE, "the name must end like one of the formats below");
    if (access(path, F_OK) == 0 && !viewer->prompt.warned) {
        viewer->prompt.warned = true;
        return error_create(ERROR_USAGE, "%s exists; press Enter again to replace it", path);
    }
    cleanup_output struct output output = {0};
    TRY(export_open(exporter, path, &output));
    return write_screen(viewer, exporter, &output);
}

static bool accept_path(struct viewer *viewer, const char *text)
{
    const char *home = getenv("HOME");
    cleanup_free char *path =
        home && starts_with(text, "~/") ? string_printf("%s%s", home, text + 1) : strdup(text);
    if (!viewer_check(viewer, path ? export_to(viewer, path) : error_no_memory()))
        return false;
    viewer_say(viewer, "wrote %s", text);
    return true;
}

static void list_endings(struct viewer *viewer, struct buffer *remark)
{
    const struct exporter *exporter;
    for (size_t i = 0; (exporter = exporter_at(i)); i++)
        if (exporter->write_tree || !viewer->scene->diff)
            buffer_printf(remark, " %s", exporter->endings[0]);
}

void begin_export(struct viewer *viewer, int unused)
{
    (void)unused;
    static const struct prompt_kind kind = {"Save:", NULL, accept_path, list_endings};
    prompt_open(viewer, &kind, "wick.svg");
}
