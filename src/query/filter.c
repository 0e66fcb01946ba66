#include "query/filter.h"

#include "base/cause.h"
#include "model/copy.h"
#include "model/curve.h"
#include "model/difference.h"
#include "query/groups.h"
#include "query/stack_memo.h"
#include "query/view.h"

#include <inttypes.h>

struct filter {
    const struct view_options *options;
    uint64_t last_time; /* of the profile */
    struct selection selection;
    struct groups groups;
    struct copier copier;
    /* There are two of each: see selection_enter. */
    struct stack_memo memos[2];
    u32_vector locations[2]; /* by source location: one more than its copy, or than 0 for none */
    struct map reversed;
};

static void filter_deinit(struct filter *filter)
{
    selection_deinit(&filter->selection);
    groups_deinit(&filter->groups);
    copier_deinit(&filter->copier);
    for (size_t i = 0; i < ARRAY_SIZE(filter->memos); i++) {
        stack_memo_deinit(&filter->memos[i]);
        vector_deinit(&filter->locations[i]);
    }
    map_deinit(&filter->reversed);
}

/* The location with only the frames that are shown, or 0 if none is. */
static uint32_t copy_shown_frames(struct filter *filter, uint32_t id)
{
    struct copier *copier = &filter->copier;
    const struct location *location = &copier->source->locations.items[id];
    size_t count = location->frame_count;
    /* Folding parts the frames, which are then turned round with the rest of the stack. */
    bool backwards = filter->options->reverse && !filter->options->fold_recursion;
    copier->frames.count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = location->first_frame + (backwards ? count - 1 - i : i);
        if (selection_shows(&filter->selection, index) &&
            !vector_push(&copier->frames,
                         copier_frame(copier, &copier->source->frames.items[index])))
            copier->destination->out_of_memory = true;
    }
    if (count ? !copier->frames.count : !selection_shows_unnamed(&filter->selection, location))
        return 0;
    return copier_location_with(copier, id, copier->frames.items, copier->frames.count);
}

/* Whether two locations of at most one frame each are in one function, as a tree has it. */
static bool same_function(const struct profile *profile, uint32_t first, uint32_t second)
{
    const struct location *a = &profile->locations.items[first];
    const struct location *b = &profile->locations.items[second];
    if (!a->frame_count || !b->frame_count)
        return first == second;
    const struct frame *frames = profile->frames.items;
    return frames[a->first_frame].name == frames[b->first_frame].name &&
           frames[a->first_frame].kind != FRAME_GROUP &&
           string_equal(profile_module_name(profile, a->module),
                        profile_module_name(profile, b->module));
}

static bool is_wait(const struct profile *profile, uint32_t id)
{
    const struct location *location = &profile->locations.items[id];
    return location->frame_count && profile->frames.items[location->first_frame].kind == FRAME_WAIT;
}

/*
 * A function that is already in STACK takes the place of that call, and of all that it called. What
 * lies beyond a wait is another thread's stack.
 */
static uint32_t fold_onto(struct profile *profile, uint32_t stack, uint32_t location)
{
    const struct stack *stacks = profile->stacks.items;
    for (uint32_t above = stack; above && !is_wait(profile, stacks[above].location);
         above = stacks[above].parent)
        if (same_function(profile, stacks[above].location, location))
            return profile_intern_stack(profile, stacks[above].parent, location);
    return profile_intern_stack(profile, stack, location);
}

/* Recursion may lead back to any inlined frame, so each becomes a location of its own. */
static uint32_t add_folded(struct profile *profile, uint32_t stack, uint32_t id)
{
    struct location location = profile->locations.items[id];
    if (location.frame_count <= 1)
        return fold_onto(profile, stack, id);
    for (size_t i = 0; i < location.frame_count; i++) {
        struct frame frame = profile->frames.items[location.first_frame + i];
        stack =
            fold_onto(profile, stack, profile_intern_named(profile, location.module, &frame, 1));
    }
    return stack;
}

static uint32_t add_location(void *context, uint32_t stack, uint32_t id)
{
    struct filter *filter = context;
    struct profile *result = filter->copier.destination;
    uint32_t *known = &filter->locations[filter->selection.in_script].items[id];
    if (!*known)
        *known = copy_shown_frames(filter, id) + 1;
    if (*known == 1)
        return stack;
    return filter->options->fold_recursion ? add_folded(result, stack, *known - 1)
                                           : profile_intern_stack(result, stack, *known - 1);
}

static uint32_t add_group(void *context, uint32_t stack, const char *name)
{
    struct profile *result = ((struct filter *)context)->copier.destination;
    return profile_intern_stack(result, stack, profile_intern_marker(result, name, FRAME_GROUP));
}

static uint32_t reverse_stack(struct filter *filter, uint32_t stack)
{
    struct profile *result = filter->copier.destination;
    uint64_t *reversed = map_insert(&filter->reversed, stack);
    if (!reversed) {
        result->out_of_memory = true;
        return 0;
    }
    if (!*reversed)
        for (; stack; stack = result->stacks.items[stack].parent)
            *reversed = profile_intern_stack(result, (uint32_t)*reversed,
                                             result->stacks.items[stack].location);
    return (uint32_t)*reversed;
}

static uint32_t add_stack(struct filter *filter, uint32_t root, uint32_t stack)
{
    return stack_memo_get(&filter->memos[selection_enter(&filter->selection, stack)], root, stack);
}

/* A waker that is shown becomes part of the stack. Any other stays, for the copy's reader to show.
 */
static void copy_stacks(struct filter *filter, uint32_t root, struct sample *sample)
{
    const struct view_options *options = filter->options;
    sample->stack = add_stack(filter, root, sample->stack);
    if (options->wakers && sample->waker)
        sample->stack = add_stack(filter, sample->stack, sample->waker);
    if (options->reverse)
        sample->stack = reverse_stack(filter, sample->stack);
    if (sample->waker)
        sample->waker =
            options->wakers || options->reverse ? 0 : add_stack(filter, 0, sample->waker);
}

/* Adds SAMPLE, which is the ROWth of EVENT or a part of it, to the copy's INDEXth event. */
static void copy_sample(struct filter *filter, const struct event *event, size_t row,
                        struct sample sample, size_t index)
{
    struct copier *copier = &filter->copier;
    copy_stacks(filter, groups_root(&filter->groups, event, row), &sample);
    sample.thread = copier_thread(copier, sample.thread);
    sample.labels = copier_labels(copier, sample.labels);
    profile_add_sample(copier->destination, index, &sample);
}

/* The copy starts with what was held at one moment: the range's first, or else its peak. */
static struct error *filter_curve(struct filter *filter, const struct slice *slice, size_t index)
{
    const struct event *event = slice->event;
    struct event *copy = &filter->copier.destination->events.items[index];
    bool whole = filter->options->keep_curves;
    cleanup(curve_reader_deinit) struct curve_reader reader = {0};
    TRY_ALLOC(curve_reader_init(&reader, event));
    for (size_t i = 0; i < event->count; i++)
        if (!selection_keeps(&filter->selection, event, i))
            reader.series[i] = CURVE_DROPPED;
    if (!whole)
        curve_make_gauge(copy);
    if (slice->from > filter->last_time || slice->from >= slice->to)
        return NULL;
    struct peak first = curve_reader_peak(&reader, slice->from, whole ? slice->from + 1 : slice->to,
                                          filter->last_time);
    curve_reader_sum(&reader, first.end);
    for (size_t i = 0; i < (whole ? slice->end : first.end); i++) {
        struct sample sample = event_sample(event, i);
        sample.time = MAX(sample.time, first.time);
        sample.weight = i < first.end ? reader.held[i] : sample.weight;
        if (sample.weight && reader.series[i] != CURVE_DROPPED)
            copy_sample(filter, event, i, sample, index);
    }
    TRY_ALLOC(!whole || curve_extend_to(copy, MIN(slice->to - 1, filter->last_time)));
    return NULL;
}

static struct error *filter_event(struct filter *filter, size_t source_index, uint64_t first_time)
{
    struct copier *copier = &filter->copier;
    const struct event *event = &copier->source->events.items[source_index];
    size_t index;
    TRY(selection_check_event(&filter->selection, event));
    TRY(copier_event(copier, source_index, &index));
    struct weighing weighing = weighing_for(event, filter->options->weight);
    struct event *copy = &copier->destination->events.items[index];
    if (weighing.unit != event->unit) {
        snprintf(copy->unit, sizeof(copy->unit), "%s", weighing.unit);
        copy->scale = 0;
        copy->period = 1;
    }
    struct slice slice = slice_of_options(event, filter->options, first_time);
    if (event->flags & EVENT_CURVE)
        return filter_curve(filter, &slice, index);
    uint64_t kept = 0;
    for (size_t i = slice.begin; i < slice.end; i++) {
        struct sample sample;
        if (!slice_sample(&slice, i, &sample) || !selection_keeps(&filter->selection, event, i))
            continue;
        kept += sample.weight;
        sample.weight = weighing_apply(&weighing, sample.weight);
        copy_sample(filter, event, i, sample, index);
    }
    /* The CPU time is that of the whole, and can't be set beside a part. */
    if (kept < event->total)
        copy->cpu_time = copy->sampled_time = 0;
    return NULL;
}

/* An empty event in its place would say that nothing was held. */
static void note_left_out(struct profile *copy, const struct event *gauge)
{
    char what[EVENT_TEXT_SIZE + 80];
    snprintf(what, sizeof(what), "%s is of one moment, so it was left out of this range of time",
             gauge->name);
    profile_set_problem(copy, "gauge left out", what, remedy_for(CAUSE_NO_TIMES));
}

/* A range that starts later than its recording has a later date, and is a part of that one. */
static void move_date(struct profile *copy, uint64_t from_time)
{
    uint64_t date = profile_start_date(copy);
    if (!date || !copy->start_time || from_time <= copy->start_time)
        return;
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, profile_recording_date(copy));
    profile_set_attribute(copy, ATTRIBUTE_RECORDING_STARTED, text);
    snprintf(text, sizeof(text), "%" PRIu64, date + (from_time - copy->start_time));
    profile_set_attribute(copy, ATTRIBUTE_STARTED, text);
}

bool profile_filter_changes(const struct view_options *options)
{
    return options->event || options->from || options->to || options->pids.count ||
           options->tids.count || options->only_comm.count || options->ignore_comm.count ||
           options->no_build_tools || options->group != GROUP_DEFAULT || options->focus.count ||
           options->ignore.count || options->hide.count || options->reverse || options->no_inline ||
           options->wakers || options->fold_recursion || options->user_only ||
           options->kernel_only || options->weight == WEIGHT_SAMPLES ||
           options->frames != FRAMES_DEFAULT;
}

struct error *profile_filter(const struct profile *profile, const struct view_options *options,
                             struct profile **result)
{
    const struct event *pair = profile_find_difference(profile, options->event);
    size_t chosen = pair ? (size_t)(pair - profile->events.items) : 0;
    uint64_t first_time, last_time;
    if (options->event && !pair)
        TRY(view_find_event(profile, options->event, &chosen));
    profile_time_span(profile, &first_time, &last_time);

    cleanup(profile_destroy_pointer) struct profile *copy = NULL;
    cleanup(filter_deinit) struct filter filter = {options, last_time};
    enum grouping grouping = options->group == GROUP_DEFAULT ? GROUP_ALL : options->group;
    TRY(profile_create(&copy));
    TRY(selection_init(&filter.selection, profile, options));
    TRY(groups_init(&filter.groups, profile, grouping, add_group, &filter));
    if (options->frames == FRAMES_DEFAULT)
        free(TAKE(filter.selection.script_stacks));
    TRY(copier_init(&filter.copier, copy, profile));
    for (size_t i = 0; i < (filter.selection.script_stacks ? 2 : 1); i++) {
        TRY(stack_memo_init(&filter.memos[i], profile, add_location, &filter));
        TRY_ALLOC(vector_resize(&filter.locations[i], profile->locations.count));
    }
    copier_description(&filter.copier);
    copy->differential &= !options->event;
    if (options->from)
        move_date(copy, first_time + options->from);
    if (options->from || options->to)
        copy->start_time = copy->end_time = 0;
    bool several = !options->event && profile->events.count > 1;
    for (size_t i = 0; i < profile->events.count; i++) {
        if (i != chosen && !several && !(pair && i == chosen + 1))
            continue;
        if (several && profile->events.items[i].flags & EVENT_GAUGE &&
            (options->from || options->to))
            note_left_out(copy, &profile->events.items[i]);
        else
            TRY(filter_event(&filter, i, first_time));
    }
    if (pair && options->event)
        vector_last(&copy->events)->flags |= EVENT_PREFERRED;
    profile_copy_code(copy, profile);
    TRY_ALLOC(!filter.memos[0].failed && !filter.memos[1].failed);
    TRY(groups_check(&filter.groups));
    TRY(profile_check(copy));
    *result = TAKE(copy);
    return NULL;
}

struct error *profile_filter_keeps_any(const struct profile *profile,
                                       const struct view_options *options, bool *any)
{
    size_t index;
    uint64_t first_time = 0, last_time;
    cleanup(selection_deinit) struct selection selection = {0};
    TRY(view_find_event(profile, options->event, &index));
    TRY(selection_init(&selection, profile, options));
    const struct event *event = &profile->events.items[index];
    TRY(selection_check_event(&selection, event));
    profile_time_span(profile, &first_time, &last_time);
    struct slice slice = slice_of_options(event, options, first_time);
    if (event->flags & EVENT_CURVE && slice.from <= last_time)
        slice.begin = 0;
    struct sample sample;
    *any = false;
    for (size_t i = slice.begin; i < slice.end && !*any; i++)
        *any = slice_sample(&slice, i, &sample) && selection_keeps(&selection, event, i);
    return NULL;
}
