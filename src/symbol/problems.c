/* Which modules lack names where it matters, and which JIT names are ambiguous. */
#include "runtime/needless_names.h"
#include "symbol/state.h"

enum { PROBLEMS_MAX = 3, SAMPLES_MIN = 5 };

/* A module matters if this share of the samples ends in its unnamed code, or of the frames is. */
#define LEAF_SHARE_MIN 0.02
#define FRAME_SHARE_MIN 0.10
/* Ambiguity matters if it touches this share of the samples. */
#define AMBIGUOUS_SHARE_MIN 0.01
#define AMBIGUITY_KEY "jit-doubt"

struct unnamed_count {
    uint32_t module;
    uint64_t leaves, frames;
    double severity;
};

/* The samples that have one of some locations in their stack. */
struct affected {
    uint64_t samples;
    uint32_t thread; /* of one of them */
};

struct tally {
    uint64_t samples, frames;
    VECTOR(struct unnamed_count) modules;
    struct needless_names needless;
};

/* Which locations or stacks are meant: in stacks without a runtime's functions, and with them. */
enum { IN_NATIVE = 1, IN_SCRIPT = 2 };

/* The module of a location that has no name, or 0. */
static uint32_t unnamed_module(const struct profile *profile, uint32_t location)
{
    const struct location *row = &profile->locations.items[location];
    return row->has_address && !location_has_name(profile, location) ? row->module : 0;
}

static int compare_severity(const void *first, const void *second)
{
    const struct unnamed_count *a = first, *b = second;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity)
                                      : COMPARE(a->module, b->module);
}

static struct error *count_unnamed(const struct profile *profile, struct tally *tally)
{
    cleanup_free uint64_t(*counts)[2] = calloc(profile->stacks.count, sizeof(*counts));
    TRY_ALLOC(counts && vector_resize(&tally->modules, profile->modules.count));
    struct unnamed_count *modules = tally->modules.items;
    const struct stack *stacks = profile->stacks.items;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        tally->samples += event->count;
        for (size_t sample = 0; sample < event->count; sample++)
            counts[event->stacks[sample]][tally->needless.by_stack[event->stacks[sample]]]++;
    }
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t location = stacks[stack].location;
        modules[unnamed_module(profile, location)].leaves +=
            counts[stack][false] +
            (tally->needless.by_location[location] ? 0 : counts[stack][true]);
    }
    for (size_t stack = profile->stacks.count; stack-- > 1;) {
        uint32_t location = stacks[stack].location;
        uint64_t shown = counts[stack][false] +
                         (tally->needless.by_location[location] ? 0 : counts[stack][true]);
        modules[unnamed_module(profile, location)].frames += shown;
        tally->frames += shown;
        counts[stacks[stack].parent][false] += counts[stack][false];
        counts[stacks[stack].parent][true] += counts[stack][true];
    }
    return NULL;
}

/* Leaves in TALLY only the worst modules that matter, worst first. */
static void keep_worst(struct tally *tally)
{
    struct unnamed_count *modules = tally->modules.items;
    size_t kept = 0;
    for (uint32_t id = 1; id < tally->modules.count; id++) {
        struct unnamed_count module = modules[id];
        double leaves = (double)module.leaves / (double)MAX(tally->samples, 1);
        double frames = (double)module.frames / (double)MAX(tally->frames, 1);
        module.module = id;
        module.severity = leaves + frames;
        if (leaves >= LEAF_SHARE_MIN || frames >= FRAME_SHARE_MIN)
            modules[kept++] = module;
    }
    tally->modules.count = kept;
    vector_sort(&tally->modules, compare_severity);
    tally->modules.count = MIN(kept, PROBLEMS_MAX);
}

/* MARKED has those flags for each location. */
static struct error *count_affected(const struct profile *profile, const struct tally *tally,
                                    const uint8_t *marked, struct affected *affected)
{
    cleanup_free uint8_t *has_mark = calloc(profile->stacks.count, sizeof(*has_mark));
    TRY_ALLOC(has_mark);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        struct stack stack = profile->stacks.items[id];
        has_mark[id] = has_mark[stack.parent] | marked[stack.location];
    }
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        for (size_t sample = 0; sample < event->count; sample++)
            if (has_mark[event->stacks[sample]] &
                (tally->needless.by_stack[event->stacks[sample]] ? IN_SCRIPT : IN_NATIVE))
                *affected = (struct affected){affected->samples + 1, event->threads[sample]};
    }
    return NULL;
}

static const char *program_of(const struct profile *profile, uint32_t id)
{
    const struct thread *thread = &profile->threads.items[id];
    uint32_t name = thread->process_name ? thread->process_name : thread->name;
    return name ? profile_string(profile, name) : "a process";
}

/* Leaves WHAT empty if too few samples are concerned. */
static struct error *describe_unnamed(struct symbolizer *symbolizer, uint32_t module,
                                      const struct tally *tally, struct buffer *what,
                                      struct buffer *fix)
{
    const struct profile *profile = symbolizer->profile;
    cleanup_free uint8_t *marked = calloc(profile->locations.count, sizeof(*marked));
    TRY_ALLOC(marked);
    for (uint32_t id = 1; id < profile->locations.count; id++)
        if (unnamed_module(profile, id) == module)
            marked[id] = tally->needless.by_location[id] ? IN_NATIVE : IN_NATIVE | IN_SCRIPT;
    struct affected affected = {0};
    TRY(count_affected(profile, tally, marked, &affected));
    struct module_names *names = map_get_pointer(&symbolizer->module_by_id, module);
    if (!names || affected.samples < SAMPLES_MIN)
        return NULL;
    buffer_printf(what, "%s of samples have frames without names in ",
                  format_share((double)affected.samples, (double)tally->samples).text);
    if (names->module.kind == FRAME_KERNEL) {
        buffer_append_string(what, "the kernel");
        buffer_append_string(fix, kernel_remedy(symbolizer));
    } else if (names->jit) {
        buffer_printf(what, "the JIT code of %s", program_of(profile, affected.thread));
        buffer_append_string(fix, jit_remedy(symbolizer, program_of(profile, affected.thread)));
    } else {
        buffer_append_string(what, profile_module_name(profile, module));
        append_native_remedy(symbolizer, names, what, fix);
    }
    return NULL;
}

static struct error *renew_unnamed(struct symbolizer *symbolizer, const struct tally *tally)
{
    for (size_t i = 0; i < PROBLEMS_MAX; i++) {
        cleanup_buffer struct buffer what = {0}, fix = {0};
        if (i < tally->modules.count)
            TRY(describe_unnamed(symbolizer, tally->modules.items[i].module, tally, &what, &fix));
        char key[16];
        snprintf(key, sizeof(key), "names-%zu", i + 1);
        profile_set_problem(symbolizer->profile, key, what.length ? buffer_string(&what) : NULL,
                            buffer_string(&fix));
    }
    return NULL;
}

static struct error *count_ambiguous(const struct symbolizer *symbolizer, const struct tally *tally,
                                     struct affected *affected)
{
    const struct profile *profile = symbolizer->profile;
    cleanup_free uint8_t *marked = calloc(profile->locations.count, sizeof(*marked));
    TRY_ALLOC(marked);
    bool any = false;
    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *row = &profile->locations.items[id];
        if (!row->has_address || profile->modules.items[row->module].kind != FRAME_JIT)
            continue;
        const struct module_names *names = map_get_pointer(&symbolizer->module_by_id, row->module);
        if (names && names->jit &&
            jit_names_is_ambiguous(names->jit, row->address, row->generation))
            marked[id] = IN_NATIVE | IN_SCRIPT;
        any |= marked[id] != 0;
    }
    return any ? count_affected(profile, tally, marked, affected) : NULL;
}

static struct error *renew_ambiguity(struct symbolizer *symbolizer, const struct tally *tally)
{
    uint64_t total = tally->samples;
    /* Naming a stored profile again leaves its names, and so what is ambiguous in them. */
    const struct profile *profile = symbolizer->profile;
    for (size_t i = 0; symbolizer->again && i < profile->problems.count; i++)
        if (string_equal(profile_string(profile, profile->problems.items[i].key), AMBIGUITY_KEY))
            return NULL;
    struct affected affected = {0};
    TRY(count_ambiguous(symbolizer, tally, &affected));
    cleanup_buffer struct buffer what = {0};
    if (affected.samples >= SAMPLES_MIN &&
        (double)affected.samples >= AMBIGUOUS_SHARE_MIN * (double)total)
        buffer_printf(&what,
                      "%s of samples may have a wrong name for JIT code of %s: its perf map or "
                      "jitdump lists several functions at one address, and not when each was there",
                      format_share((double)affected.samples, (double)total).text,
                      program_of(profile, affected.thread));
    profile_set_problem(
        symbolizer->profile, AMBIGUITY_KEY, what.length ? buffer_string(&what) : NULL,
        "have its JIT compiler write a jitdump, with CLOCK_MONOTONIC's times, as node does with "
        "--perf-prof");
    return NULL;
}

static void tally_deinit(struct tally *tally)
{
    vector_deinit(&tally->modules);
    needless_names_deinit(&tally->needless);
}

struct error *renew_name_problems(struct symbolizer *symbolizer)
{
    cleanup(tally_deinit) struct tally tally = {0};
    TRY(needless_names_init(&tally.needless, symbolizer->profile));
    TRY(count_unnamed(symbolizer->profile, &tally));
    keep_worst(&tally);
    TRY(renew_unnamed(symbolizer, &tally));
    TRY(renew_ambiguity(symbolizer, &tally));
    return profile_check(symbolizer->profile);
}
