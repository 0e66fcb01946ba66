/* The public API's profiles: loading, describing and exporting. */
#include "engine/api.h"
#include "engine/export.h"
#include "engine/load.h"
#include "model/curve.h"
#include "query/table/quality.h"

static struct error *load(const char *path, const struct wick_load_options *options,
                          wick_profile **profile)
{
    REQUIRE(path);
    REQUIRE(profile);
    struct wick_load_options given;
    TRY(api_read_struct(LAYOUT(wick_load_options, notice_context), options, &given));
    struct reporter reporter = {given.notice, .context = given.notice_context,
                                .wording = library_wording};
    struct load_options inner = {
        .symbols = {.directories = given.symbol_folders,
                    .directory_count = api_list_length(given.symbol_folders),
                    .sysroot = given.sysroot,
                    .kallsyms = given.kallsyms,
                    .perf_map = given.perf_map},
        .reporter = &reporter,
    };
    struct profile *loaded;
    TRY(load_profiles(&path, 1, &inner, &loaded));
    *profile = public_profile(loaded);
    return NULL;
}

wick_error *wick_profile_load(const char *path, const struct wick_load_options *options,
                              wick_profile **profile)
{
    return public_error(load(path, options, profile));
}

void wick_profile_destroy(wick_profile *profile)
{
    profile_destroy((struct profile *)profile);
}

size_t wick_profile_event_count(const wick_profile *profile)
{
    return inner_profile(profile)->events.count;
}

static struct error *describe_event(const struct profile *profile, size_t index,
                                    struct wick_event *result)
{
    REQUIRE(profile);
    TRY(api_check_index("event", index, profile->events.count));
    const struct event *event = &profile->events.items[index];
    struct quality quality;
    TRY(measure_quality(profile, event, &quality));
    struct wick_event described = {.name = event->name,
                                   .unit = event->unit,
                                   .weight = api_weight(event_amount(event), event->scale),
                                   .samples = quality.samples,
                                   .complete = quality.complete,
                                   .lost = event->lost};
    return api_write_struct(LAYOUT(wick_event, lost), &described, result);
}

wick_error *wick_profile_event(const wick_profile *profile, size_t index, struct wick_event *event)
{
    return public_error(describe_event(inner_profile(profile), index, event));
}

size_t wick_profile_problem_count(const wick_profile *profile)
{
    return inner_profile(profile)->truncated + inner_profile(profile)->problems.count;
}

static struct error *describe_problem(const wick_profile *profile, size_t index,
                                      struct wick_problem *result)
{
    REQUIRE(profile);
    TRY(api_check_index("problem", index, wick_profile_problem_count(profile)));
    const struct profile *inner = inner_profile(profile);
    struct wick_problem described = {.what = TRUNCATED_WHAT, .fix = TRUNCATED_FIX};
    if (index >= inner->truncated) {
        const struct problem *problem = &inner->problems.items[index - inner->truncated];
        described.what = profile_string(inner, problem->what);
        described.fix = remedy_worded(library_wording, profile_string(inner, problem->fix));
    }
    return api_write_struct(LAYOUT(wick_problem, fix), &described, result);
}

wick_error *wick_profile_problem(const wick_profile *profile, size_t index,
                                 struct wick_problem *problem)
{
    return public_error(describe_problem(profile, index, problem));
}

/* A file about to be written. */
struct destination {
    struct api_view view;
    const struct exporter *exporter;
    struct output output;
};

static void destination_deinit(struct destination *destination)
{
    output_deinit(&destination->output);
}

static struct error *destination_init(struct destination *destination,
                                      const struct wick_view_options *options, const char *path,
                                      const char *format)
{
    REQUIRE(path);
    TRY(api_view_init(&destination->view, options));
    TRY(exporter_choose(format, path, &destination->exporter));
    return export_open(destination->exporter, path, &destination->output);
}

static struct error *export_one(const struct profile *profile,
                                const struct wick_view_options *options, const char *path,
                                const char *format)
{
    REQUIRE(profile);
    cleanup(destination_deinit) struct destination to = {0};
    TRY(destination_init(&to, options, path, format));
    struct export_options export = {.view = to.view.options, .picture.title = to.view.given.title};
    return export_profile(to.exporter, profile, &export, &to.output);
}

wick_error *wick_profile_export(const wick_profile *profile,
                                const struct wick_view_options *options, const char *path,
                                const char *format)
{
    return public_error(export_one(inner_profile(profile), options, path, format));
}

static struct error *export_two(const wick_profile *before, const wick_profile *after,
                                const struct wick_view_options *options, const char *path,
                                const char *format)
{
    cleanup(destination_deinit) struct destination to = {0};
    cleanup(diff_destroy_pointer) struct diff *diff = NULL;
    TRY(destination_init(&to, options, path, format));
    TRY(api_diff(before, after, &to.view, &diff));
    struct picture_options picture = {.title = to.view.given.title};
    return export_diff(to.exporter, diff, &picture, &to.output);
}

wick_error *wick_diff_export(const wick_profile *before, const wick_profile *after,
                             const struct wick_view_options *options, const char *path,
                             const char *format)
{
    return public_error(export_two(before, after, options, path, format));
}
