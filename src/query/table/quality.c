#include "query/table/quality.h"

#include "runtime/needless_names.h"

/* What the outermost frames of a chain that perf followed say of it, since nothing marks a cut. */
enum start {
    START_AT_ROOT,
    START_IN_DOUBT, /* at main, or at code without a name that may be a root */
    START_CUT,
};

struct stack_facts {
    uint32_t frames, named_frames, needless_names;
    bool truncated, lost, derived;
    uint8_t start; /* enum start */
};

static bool is_code(unsigned kind)
{
    return kind <= FRAME_JIT;
}

static bool is_root_name(const char *name)
{
    static const char *const roots[] = {
        "_start",
        "__libc_start_main",
        "__libc_start_main_impl",
        "__libc_start_call_main",
        "_dl_start_user",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "start_thread",
        "thread_start",
        "runtime.goexit",
        "runtime.mstart",
    };
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (starts_with(name, roots[i]) && strchr(".@", name[strlen(roots[i])]))
            return true;
    return false;
}

static bool knows_user_modules(const struct profile *profile)
{
    vector_for_each (module, &profile->modules)
        if (module->path && module->kind != FRAME_KERNEL)
            return true;
    return false;
}

/* Threads start in a program or in the C library. A walk that has gone astray ends in no module. */
static bool may_hold_root(const struct profile *profile, uint32_t module)
{
    const char *name = profile_module_name(profile, module);
    if (!*name)
        return !knows_user_modules(profile);
    return profile->modules.items[module].kind != FRAME_LIBRARY || starts_with(name, "libc.") ||
           starts_with(name, "libc-") || starts_with(name, "libpthread") ||
           starts_with(name, "ld-");
}

/* A root is often stripped of its name, and is then known by what it calls. */
static void judge_start(const struct profile *profile, const struct location *location,
                        struct stack_facts *facts)
{
    const struct frame *frame = &profile->frames.items[location->first_frame];
    const char *name = profile_string(profile, frame->name);
    bool named = location->frame_count && !(frame->flags & FRAME_UNNAMED);
    bool is_main = named && string_equal(name, "main");
    if (facts->frames == 1) {
        if (is_main || (named && is_root_name(name)))
            facts->start = START_AT_ROOT;
    } else if (!named) {
        facts->start = may_hold_root(profile, location->module) ? START_IN_DOUBT : START_CUT;
    } else if (location->module && frame->kind != FRAME_KERNEL && is_code(frame->kind) &&
               !is_root_name(name)) {
        facts->start = is_main ? START_IN_DOUBT : START_CUT;
    }
}

static void add_location(const struct profile *profile, const struct location *location,
                         struct stack_facts *facts)
{
    const struct frame *frame = &profile->frames.items[location->first_frame];
    facts->derived |= location->is_derived;
    if (!location->frame_count) {
        facts->frames++;
    } else if (string_equal(profile_string(profile, frame->name), TRUNCATED_NAME)) {
        facts->truncated = true;
    } else if (frame->kind == FRAME_MARKER &&
               string_equal(profile_string(profile, frame->name), LOST_NAME)) {
        facts->lost = true;
    } else if (is_code(frame->kind)) {
        facts->frames++;
        facts->named_frames += !(frame->flags & FRAME_UNNAMED);
    }
}

struct error *measure_quality_of(const struct profile *profile, const struct event *event,
                                 size_t count, struct quality *quality)
{
    cleanup_free struct stack_facts *facts = calloc(profile->stacks.count, sizeof(*facts));
    TRY_ALLOC(facts);
    cleanup(needless_names_deinit) struct needless_names needless = {0};
    TRY(needless_names_init(&needless, profile));
    bool judge_roots =
        (event->flags & EVENT_TIMED) && !(event->flags & (EVENT_CHECKS_ROOT | EVENT_AGGREGATED));
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        facts[id] = facts[stack->parent];
        const struct location *location = &profile->locations.items[stack->location];
        if (judge_roots && facts[id].frames <= 1)
            judge_start(profile, location, &facts[id]);
        add_location(profile, location, &facts[id]);
        facts[id].needless_names += needless.by_location[stack->location];
    }
    for (size_t i = 0; i < count; i++) {
        const struct stack_facts *own = &facts[event->stacks[i]];
        /* Its row only holds the weight of samples that were not kept. */
        if (own->lost)
            continue;
        quality->samples++;
        quality->complete += !own->truncated && own->start == START_AT_ROOT;
        quality->surely_cut += !own->truncated && own->start == START_CUT;
        quality->derived += own->derived;
        quality->frames += own->frames - needless.by_stack[event->stacks[i]] * own->needless_names;
        quality->named_frames += own->named_frames;
    }
    return NULL;
}

struct error *measure_quality(const struct profile *profile, const struct event *event,
                              struct quality *quality)
{
    *quality = (struct quality){0};
    return measure_quality_of(profile, event, event->count, quality);
}
