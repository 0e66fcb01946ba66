#include "engine/export.h"

#include "base/cause.h"
#include "format/export.h"
#include "model/curve.h"
#include "model/difference.h"
#include "query/filter.h"
#include "query/selection.h"
#include "query/view.h"

static struct error *write_folded_tree(const struct tree *tree,
                                       const struct picture_options *picture, struct output *output)
{
    (void)picture;
    return write_folded(tree, output);
}

bool folds_to_samples(const struct profile *profile, const char *name)
{
    size_t index = 0;
    cleanup(error_destroy_pointer) struct error *error = view_find_event(profile, name, &index);
    return !error && string_equal(profile->events.items[index].name, "cpu") && !profile->merged &&
           string_equal(profile->format, "wick") && profile_attribute(profile, ATTRIBUTE_BACKEND);
}

static struct error *write_folded_query(const struct profile *profile,
                                        const struct view_options *view_options,
                                        const struct picture_options *picture,
                                        struct output *output)
{
    struct view_options options = *view_options;
    options.by_name = options.folded_names = true;
    if (options.weight == WEIGHT_DEFAULT && folds_to_samples(profile, options.event))
        options.weight = WEIGHT_SAMPLES;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(profile, &options, &view));
    return write_folded_tree(view->tree, picture, output);
}

static struct error *write_svg_query(const struct profile *profile,
                                     const struct view_options *options,
                                     const struct picture_options *picture, struct output *output)
{
    cleanup(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(profile, options, &view));
    return write_svg(view->tree, picture, output);
}

static const struct exporter exporters[] = {
    {"wick", {".wick"}, true, .write_samples = write_wick_file},
    {"folded", {".folded", ".collapsed"}, .write_query = write_folded_query, write_folded_tree},
    {"svg", {".svg"}, .write_query = write_svg_query, write_svg},
    {"html",
     {".html", ".htm"},
     .write_query = write_html,
     write_tree_html,
     .queries_every_event = true},
    {"pprof", {".pb.gz", ".pprof"}, true, .write_samples = write_pprof},
    {"speedscope", {".speedscope.json"}, .write_samples = write_speedscope},
    {"firefox", {".firefox.json"}, .write_samples = write_firefox},
};

bool exporter_is_native(const struct exporter *exporter)
{
    return exporter->write_samples == write_wick_file;
}

const struct exporter *exporter_at(size_t index)
{
    return index < ARRAY_SIZE(exporters) ? &exporters[index] : NULL;
}

const struct exporter *exporter_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
        if (string_equal(exporters[i].name, name))
            return &exporters[i];
    return NULL;
}

size_t exporter_ending_length(const struct exporter *exporter, const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(exporter->endings) && exporter->endings[i]; i++)
        if (ends_with(path, exporter->endings[i]))
            return strlen(exporter->endings[i]);
    return 0;
}

const struct exporter *exporter_for_path(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
        if (exporter_ending_length(&exporters[i], path))
            return &exporters[i];
    return NULL;
}

struct error *exporter_choose(const char *format, const char *path,
                              const struct exporter **exporter)
{
    if (!format && (!path || string_equal(path, "-")))
        format = "folded";
    *exporter = format ? exporter_named(format) : exporter_for_path(path);
    if (*exporter)
        return NULL;
    cleanup_buffer struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "",
                      format ? exporters[i].name : exporters[i].endings[0]);
    if (format)
        return error_create(ERROR_USAGE, "there is no output format '%s'; use one of: %s", format,
                            buffer_string(&known));
    return error_because(CAUSE_UNKNOWN_ENDING,
                         error_create(ERROR_USAGE,
                                      "the ending of %s names no format, as these do: %s", path,
                                      buffer_string(&known)));
}

struct error *export_open_with(const struct exporter *exporter, const char *path,
                               struct output_options options, struct output *output)
{
    options.private |= exporter_is_native(exporter);
    options.owner = identity_of_invoker();
    TRY(output_open(path, &options, output));
    if (exporter->binary && isatty(output->fd))
        return error_create(ERROR_USAGE, "%s is a binary format; write it to a file, or to a pipe",
                            exporter->name);
    return NULL;
}

struct error *export_open(const struct exporter *exporter, const char *path, struct output *output)
{
    return export_open_with(exporter, path, (struct output_options){0}, output);
}

/* Only wick's own format can leave the choice of a runtime's frames to its reader. */
static struct error *filter_samples(const struct exporter *exporter, const struct profile *profile,
                                    const struct export_options *options, struct profile **filtered)
{
    struct view_options view = options->view;
    if (!view.frames && !exporter_is_native(exporter) && profile_has_script_frames(profile))
        view.frames = FRAMES_MIXED;
    view.keep_curves = exporter_is_native(exporter);
    if (!profile_filter_changes(&view) && (view.keep_curves || !profile_has_curve(profile)))
        return NULL;
    TRY(profile_filter(profile, &view, filtered));
    vector_for_each (event, &profile->events)
        if (!options->view.event && profile_find_event(*filtered, event->name) < 0)
            reporter_advise(options->reporter, CAUSE_NO_TIMES,
                            "left out %s, which is what was held at the recording's end, and so "
                            "has no range of time",
                            event->name);
    return NULL;
}

struct error *export_check(const struct exporter *exporter, const struct profile *profile,
                           const struct view_options *view)
{
    bool any;
    if (exporter->write_query)
        return profile_filter_keeps_any(profile, view, &any);
    cleanup(profile_destroy_pointer) struct profile *filtered = NULL;
    return filter_samples(exporter, profile, &(struct export_options){.view = *view}, &filtered);
}

struct error *export_profile(const struct exporter *exporter, const struct profile *profile,
                             const struct export_options *options, struct output *output)
{
    struct picture_options picture = options->picture;
    picture.title = picture.title ?: profile_attribute(profile, ATTRIBUTE_TARGET);
    if (profile_find_difference(profile, options->view.event) && exporter->write_tree &&
        !exporter->queries_every_event) {
        cleanup(diff_destroy_pointer) struct diff *diff = NULL;
        TRY(diff_from_columns(profile, &options->view, false, &diff));
        return export_diff(exporter, diff, &picture, output);
    }
    cleanup(profile_destroy_pointer) struct profile *filtered = NULL;
    if (exporter->write_query) {
        TRY(exporter->write_query(profile, &options->view, &picture, output));
    } else {
        TRY(filter_samples(exporter, profile, options, &filtered));
        TRY(exporter->write_samples(filtered ? filtered : profile, output));
    }
    return output_commit(output);
}

struct error *export_diff(const struct exporter *exporter, const struct diff *diff,
                          const struct picture_options *picture, struct output *output)
{
    if (!exporter->write_tree)
        return error_create(ERROR_USAGE, "%s can't hold a difference; use svg, html or folded",
                            exporter->name);
    struct picture_options judged = *picture;
    judged.diff = diff;
    TRY(exporter->write_tree(diff->tree, &judged, output));
    return output_commit(output);
}
