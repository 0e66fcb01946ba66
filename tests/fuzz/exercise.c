/* Whatever an importer accepts must be fit for every query, exporter and view. */
#include "engine/export.h"
#include "fuzz.h"
#include "query/table/quality.h"

#include <sys/mman.h>

struct profile *import_input(struct input *input, const struct importer *importer)
{
    /* In a root with no programs, the paths that an input makes up lead nowhere. */
    const struct symbol_options no_files = {.sysroot = getenv("WICK_FUZZ_FIXTURES")},
                                no_options = {0};
    cleanup_profile struct profile *profile = NULL;
    PROMISE(succeeded(profile_create(&profile)));
    if (!importer && !succeeded(import_detect(input, &importer)))
        return NULL;
    struct import import = {input, profile, importer->names_addresses ? &no_files : &no_options};
    return succeeded(import_run(&import, importer)) ? TAKE(profile) : NULL;
}

struct profile *import_bytes(const void *bytes, size_t size, const struct importer *importer)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    PROMISE(succeeded(input_from_memory(bytes, size, "input", &input)));
    return import_input(input, importer);
}

static void check_totals(const struct profile *profile, const struct event *event)
{
    uint64_t total = 0;
    for (size_t i = 0; i < event->count; i++) {
        PROMISE(event->stacks[i] < profile->stacks.count);
        PROMISE(event->threads[i] < profile->threads.count);
        PROMISE(!__builtin_add_overflow(total, event->weights[i], &total) ||
                event->flags & EVENT_CURVE);
    }
    PROMISE(total == event->total);
    struct quality quality;
    PROMISE(succeeded(measure_quality(profile, event, &quality)));
}

static void check_tree(const struct profile *profile, struct view_options options)
{
    options.weight = WEIGHT_VALUE;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    if (succeeded(view_create(profile, &options, &view)))
        PROMISE(view->tree->total[0] == view->event->total || view->tree->at_peak);
}

static void check_copy(const struct profile *profile, int fd, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    PROMISE(bytes != MAP_FAILED);
    cleanup_profile struct profile *copy = import_bytes(bytes, size, NULL);
    PROMISE(copy && copy->truncated == profile->truncated);
    PROMISE(copy->events.count == profile->events.count);
    for (size_t i = 0; i < profile->events.count; i++)
        PROMISE(copy->events.items[i].total == profile->events.items[i].total);
    munmap(bytes, size);
}

static void check_export(const struct profile *profile, const struct exporter *exporter,
                         struct view_options options)
{
    cleanup_close int fd = memfd_create("export", MFD_CLOEXEC);
    PROMISE(fd >= 0);
    cleanup_output struct output output = {.name = "export", .fd = fd};
    bool is_copy = exporter == exporter_named("wick");
    struct export_options export = {.view = is_copy ? (struct view_options){0} : options};
    if (succeeded(export_profile(exporter, profile, &export, &output)) && is_copy)
        check_copy(profile, fd, output.written);
}

static size_t choose(size_t *way, size_t choices)
{
    size_t choice = *way % choices;
    *way /= choices;
    return choice;
}

/* Drawing takes longer than all the rest, so most ways go without. */
static void visit_views(const struct profile *profile, size_t way)
{
    enum { WAYS = 23 };
    static const char *const visits[] = {"O7G23", "O7t]b]", "O75G6\r",
                                         "O7e!",  "O\2272", "O72An\rN\r"};
    if (way % WAYS < ARRAY_SIZE(visits))
        view_with_keys(profile, (const uint8_t *)visits[way % WAYS], strlen(visits[way % WAYS]));
}

void exercise(struct profile *profile, size_t way)
{
    if (!profile)
        return;
    if (getenv("WICK_FUZZ_VERBOSE"))
        fprintf(stderr, "accepted as %s\n", profile->format);
    visit_views(profile, way);
    size_t exporters = 1;
    while (exporter_at(exporters))
        exporters++;
    const struct exporter *exporter = exporter_at(choose(&way, exporters));
    struct view_options options = {0};
    options.reverse = choose(&way, 2);
    options.group = (enum grouping)choose(&way, GROUP_LOCK + 1);
    options.fold_recursion = choose(&way, 2);
    options.no_inline = choose(&way, 2);
    options.wakers = choose(&way, 2) && profile_has_wakers(profile);
    vector_for_each (event, &profile->events)
        check_totals(profile, event);
    check_tree(profile, options);
    check_export(profile, exporter, options);
    profile_destroy(profile);
}
