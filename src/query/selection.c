#include "query/selection.h"

#include "base/cause.h"
#include "query/build_tools.h"
#include "query/groups.h"
#include "query/slice.h"
#include "runtime/runtime.h"

#define IGNORED_MARK (UINT32_C(1) << MOST_FOCUS_PATTERNS)
#define HIDDEN_MARK (IGNORED_MARK << 1)

static struct error *lacks(const struct profile *profile, const char *what, enum cause cause)
{
    return error_because(
        cause, error_create(ERROR_INPUT, "this profile (%s) has no %s", profile->format, what));
}

static bool is_listed(const u32_vector *ids, uint32_t wanted)
{
    vector_for_each (id, ids)
        if (*id == wanted)
            return true;
    return ids->count == 0;
}

static struct error *compile_option(const char *option, const char *expression,
                                    struct pattern **pattern)
{
    struct error *error = pattern_create(expression, pattern);
    return error ? error_wrap(error, "the %s pattern", option) : NULL;
}

/* Sets KEPT, for each thread whose name matches one of the expressions, to KEEP. */
static struct error *match_threads(const struct profile *profile, const char *option,
                                   struct string_list expressions, bool keep, bool *kept)
{
    for (size_t i = 0; i < expressions.count; i++) {
        cleanup(pattern_destroy_pointer) struct pattern *pattern = NULL;
        TRY(compile_option(option, expressions.items[i], &pattern));
        for (size_t id = 0; id < profile->threads.count; id++) {
            bool found;
            TRY(pattern_match(pattern, profile_string(profile, profile->threads.items[id].name),
                              &found));
            kept[id] = found ? keep : kept[id];
        }
    }
    return NULL;
}

static struct error *select_threads(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;
    if (!options->pids.count && !options->tids.count && !options->only_comm.count &&
        !options->ignore_comm.count && !options->no_build_tools)
        return NULL;
    bool *kept = selection->kept_threads = malloc(profile->threads.count * sizeof(bool));
    TRY_ALLOC(kept);
    memset(kept, !options->only_comm.count, profile->threads.count * sizeof(bool));
    TRY(match_threads(profile, "only-comm", options->only_comm, true, kept));
    TRY(match_threads(profile, "ignore-comm", options->ignore_comm, false, kept));
    for (size_t id = 0; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];
        kept[id] &= is_listed(&options->pids, thread->pid ? thread->pid : thread->tid) &&
                    is_listed(&options->tids, thread->tid) &&
                    !(options->no_build_tools && thread_is_build_tool(profile, (uint32_t)id));
    }
    return NULL;
}

static struct error *add_marker(struct selection *selection, const char *option,
                                const char *expression, uint32_t mark)
{
    TRY_ALLOC(vector_push(&selection->markers, (struct marker){.mark = mark}));
    return compile_option(option, expression, &vector_last(&selection->markers)->pattern);
}

static struct error *add_markers(struct selection *selection)
{
    const struct view_options *options = selection->options;
    if (options->focus.count > MOST_FOCUS_PATTERNS)
        return error_create(ERROR_USAGE, "there can be at most %d focus patterns",
                            MOST_FOCUS_PATTERNS);
    selection->wanted_marks = (UINT32_C(1) << options->focus.count) - 1;
    for (size_t i = 0; i < options->focus.count; i++)
        TRY(add_marker(selection, "focus", options->focus.items[i], UINT32_C(1) << i));
    for (size_t i = 0; i < options->ignore.count; i++)
        TRY(add_marker(selection, "ignore", options->ignore.items[i], IGNORED_MARK));
    for (size_t i = 0; i < options->hide.count; i++)
        TRY(add_marker(selection, "hide", options->hide.items[i], HIDDEN_MARK));
    return NULL;
}

static struct error *mark_name(const struct selection *selection, const char *name, uint32_t *marks)
{
    vector_for_each (marker, &selection->markers) {
        bool found;
        TRY(pattern_match(marker->pattern, name, &found));
        *marks |= found ? marker->mark : 0;
    }
    return NULL;
}

static struct error *mark_stacks(struct selection *selection, const uint32_t *name_marks)
{
    const struct profile *profile = selection->profile;
    uint32_t *marks = selection->stack_marks = calloc(profile->stacks.count, sizeof(*marks));
    TRY_ALLOC(marks);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        const struct location *location = &profile->locations.items[stack->location];
        marks[id] = marks[stack->parent];
        const struct frame *frames = &profile->frames.items[location->first_frame];
        for (size_t i = 0; i < location->frame_count; i++)
            if (!is_replaced_root(selection->options, &frames[i]))
                marks[id] |= name_marks[frames[i].name];
        marks[id] &= ~HIDDEN_MARK;
    }
    return NULL;
}

static struct error *select_frames(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    TRY(add_markers(selection));
    if (!selection->markers.count)
        return NULL;
    size_t strings = string_table_count(&profile->strings);
    cleanup_free uint32_t *marks = calloc(strings, sizeof(*marks));
    cleanup_free bool *tried = calloc(strings, sizeof(*tried));
    selection->hidden_frames = calloc(profile->frames.count, sizeof(bool));
    TRY_ALLOC(marks && tried && selection->hidden_frames);
    for (size_t i = 0; i < profile->frames.count; i++) {
        uint32_t name = profile->frames.items[i].name;
        if (!tried[name])
            TRY(mark_name(selection, profile_string(profile, name), &marks[name]));
        tried[name] = true;
        selection->hidden_frames[i] = marks[name] & HIDDEN_MARK;
    }
    return mark_stacks(selection, marks);
}

static bool is_on_other_side(const struct view_options *options, enum frame_kind kind)
{
    return kind == FRAME_KERNEL ? options->user_only
                                : options->kernel_only && frame_kind_is_code(kind);
}

bool selection_shows_unnamed(const struct selection *selection, const struct location *location)
{
    return !(selection->in_script && selection->options->frames == FRAMES_SCRIPT) &&
           !is_on_other_side(selection->options,
                             selection->profile->modules.items[location->module].kind);
}

static struct error *hide_other_side(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;
    if (!options->user_only && !options->kernel_only)
        return NULL;
    if (!selection->hidden_frames)
        TRY_ALLOC(selection->hidden_frames = calloc(profile->frames.count, sizeof(bool)));
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        /* It is the user's part of a stack that is cut. */
        bool cut = frame->kind == FRAME_MARKER &&
                   string_equal(profile_string(profile, frame->name), TRUNCATED_NAME);
        selection->hidden_frames[i] |= is_on_other_side(options, cut ? FRAME_USER : frame->kind);
    }
    return NULL;
}

bool profile_has_script_frames(const struct profile *profile)
{
    vector_for_each (frame, &profile->frames)
        if (frame->flags & FRAME_SCRIPT)
            return true;
    return false;
}

/* What was inlined into a dispatch function goes with it. */
static void hide_among_script(struct selection *selection, const struct location *location)
{
    const struct profile *profile = selection->profile;
    const char *module = profile_module_name(profile, location->module);
    bool *hidden = &selection->hidden_among_script[location->first_frame];
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct frame *frame = &profile->frames.items[location->first_frame + i];
        hidden[i] = !(frame->flags & FRAME_SCRIPT) && frame_kind_is_code(frame->kind) &&
                    (selection->options->frames == FRAMES_SCRIPT || (i && hidden[0]) ||
                     runtime_is_dispatch(module, profile_string(profile, frame->name), frame));
    }
}

static struct error *select_script_frames(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct frame *frames = profile->frames.items;
    if (selection->options->kernel_only || !profile_has_script_frames(profile))
        return NULL;
    if (selection->options->frames == FRAMES_NATIVE) {
        if (!selection->hidden_frames)
            TRY_ALLOC(selection->hidden_frames = calloc(profile->frames.count, sizeof(bool)));
        for (size_t i = 0; i < profile->frames.count; i++)
            selection->hidden_frames[i] |= (frames[i].flags & FRAME_SCRIPT) != 0;
        return NULL;
    }
    selection->script_stacks = calloc(profile->stacks.count, sizeof(bool));
    selection->hidden_among_script = calloc(profile->frames.count, sizeof(bool));
    TRY_ALLOC(selection->script_stacks && selection->hidden_among_script);
    runtime_mark_script_stacks(profile, selection->script_stacks);
    vector_for_each (location, &profile->locations)
        hide_among_script(selection, location);
    return NULL;
}

bool profile_tells_kinds_of_code(const struct profile *profile)
{
    if (profile->modules.count > 1 || profile_attribute(profile, ATTRIBUTE_BACKEND))
        return true;
    vector_for_each (frame, &profile->frames)
        if (frame->kind == FRAME_KERNEL)
            return true;
    return false;
}

struct error *selection_init(struct selection *selection, const struct profile *profile,
                             const struct view_options *options)
{
    *selection = (struct selection){.profile = profile, .options = options};
    TRY(select_threads(selection));
    TRY(select_frames(selection));
    TRY(select_script_frames(selection));
    return hide_other_side(selection);
}

void selection_deinit(struct selection *selection)
{
    free(selection->kept_threads);
    vector_for_each (marker, &selection->markers)
        pattern_destroy(marker->pattern);
    vector_deinit(&selection->markers);
    free(selection->stack_marks);
    free(selection->hidden_frames);
    free(selection->script_stacks);
    free(selection->hidden_among_script);
}

/* A recording knows them, even while it has seen only the idle task, whose ids are 0. */
static bool has_task_ids(const struct profile *profile)
{
    vector_for_each (thread, &profile->threads)
        if (thread->pid || thread->tid)
            return true;
    return profile_attribute(profile, ATTRIBUTE_BACKEND) != NULL;
}

bool profile_has_wakers(const struct profile *profile)
{
    const char *backend = profile_attribute(profile, ATTRIBUTE_BACKEND);
    vector_for_each (event, &profile->events)
        if (event->wakers || (event_holds_waits(event) && backend && string_equal(backend, "bpf")))
            return true;
    return false;
}

struct error *selection_check_event(const struct selection *selection, const struct event *event)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;
    enum grouping group = options->group;
    if (event->flags & EVENT_GAUGE && (options->from || options->to))
        return error_because(CAUSE_NO_TIMES,
                             error_create(ERROR_USAGE,
                                          "%s is what was held at one moment, the recording's end, "
                                          "so a range of time can't apply",
                                          event->name));
    if (event->flags & EVENT_CURVE && options->weight == WEIGHT_SAMPLES)
        return error_create(ERROR_USAGE,
                            "%s is what was held, and has no samples to count; the event "
                            "heap-count counts its blocks",
                            event->name);
    if (event->flags & (EVENT_GAUGE | EVENT_CURVE) && group == GROUP_CPU)
        return error_because(
            CAUSE_NO_GROUPS,
            error_create(ERROR_USAGE, "%s is what was held, and belongs to no CPU", event->name));
    /* A live profile may have no samples, and so no tasks, yet. */
    if (!event->count)
        return NULL;
    if ((options->from || options->to) && !(event->flags & EVENT_TIMED))
        return lacks(profile, "times", CAUSE_NO_TIMES);
    if (options->wakers && !profile_has_wakers(profile))
        return lacks(profile, "stacks of wakers", CAUSE_NO_WAKERS);
    if (group == GROUP_CPU && !(event->flags & EVENT_HAS_CPU))
        return lacks(profile, "CPU numbers", CAUSE_NO_GROUPS);
    if ((options->user_only || options->kernel_only) && !profile_tells_kinds_of_code(profile))
        return lacks(profile, "marks on kernel frames", CAUSE_NO_KERNEL_MARKS);
    if (group == GROUP_CONTAINER && !profile_has_containers(profile))
        return lacks(profile, "containers or cgroups", CAUSE_NO_GROUPS);
    if (groups_by_sample_label(group) && !profile_can_group_by_label(profile, group))
        return lacks(profile,
                     group == GROUP_FILE ? "names of files, which come with the event io"
                                         : "names of locks, which come with the event lock",
                     CAUSE_NO_GROUPS);
    bool by_task = group == GROUP_PROCESS || group == GROUP_THREAD || group == GROUP_TREE;
    if (profile->threads.count <= 1 && (selection->kept_threads || by_task))
        return lacks(profile, "tasks", selection->kept_threads ? CAUSE_NO_TASKS : CAUSE_NO_GROUPS);
    if ((options->pids.count || options->tids.count) && !has_task_ids(profile))
        return lacks(profile, "pids or tids", CAUSE_NO_TASK_IDS);
    return NULL;
}

struct weighing weighing_for(const struct event *event, enum weighting weighting)
{
    if (weighting != WEIGHT_SAMPLES || string_equal(event->unit, UNIT_SAMPLES))
        return (struct weighing){.unit = event->unit, .scale = event->scale};
    if (!(event->flags & EVENT_AGGREGATED))
        return (struct weighing){.count_rows = true, .unit = UNIT_SAMPLES};
    uint64_t period;
    if (event->period &&
        !__builtin_mul_overflow(event->period, power_of_ten(event->scale), &period))
        return (struct weighing){.period = period, .unit = UNIT_SAMPLES};
    /* How many samples lie behind each row is not known. */
    return (struct weighing){.count_rows = true, .unit = "records"};
}
