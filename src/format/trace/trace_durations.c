#include "format/trace/trace_durations.h"

#include "base/input_limits.h"

/* Writers round starts and lengths apart, so durations may overlap by this much and still nest. */
enum { ROUNDING_NANOSECONDS = 1000 };

/* A stack is kept twice: of names alone, and of names with their details. */
enum { PLAIN, DETAILED, FORMS };

struct duration_title {
    uint32_t name;
    uint32_t locations[FORMS];
};

struct open_duration {
    int64_t end;
    uint32_t stacks[FORMS];
};

typedef VECTOR(struct trace_duration) duration_vector;

struct duration_track {
    duration_vector whole; /* once sorted, the earliest is last */
    duration_vector edges; /* begins and ends; an end's `end` is END_MARK */
    int64_t last_time;
    /* How much more often a duration came just after one inside it, than just before. */
    int64_t inner_first;

    /* While the track is swept. */
    VECTOR(struct open_duration) open;
    uint32_t thread;
    int64_t from, to; /* the stretch that is to be added next */
};

#define END_MARK INT64_MIN

static void track_deinit(struct duration_track *track)
{
    vector_deinit(&track->whole);
    vector_deinit(&track->edges);
    vector_deinit(&track->open);
}

void trace_durations_deinit(struct trace_durations *durations)
{
    vector_for_each (track, &durations->tracks)
        track_deinit(track);
    vector_deinit(&durations->tracks);
    vector_deinit(&durations->titles);
    map_deinit(&durations->title_indexes);
}

struct error *trace_title(struct trace_durations *durations, uint32_t name, uint32_t detail,
                          uint32_t *title)
{
    struct profile *profile = durations->profile;
    uint64_t *index = map_insert(&durations->title_indexes, pack_pair(name, detail));
    TRY_ALLOC(index);
    if (!*index) {
        struct frame frame = {.name = name ? name : profile_intern_string(profile, "[unknown]")};
        struct duration_title made = {name, {profile_intern_named(profile, 0, &frame, 1)}};
        if (detail) {
            cleanup_free char *text = string_printf("%s %s", profile_string(profile, frame.name),
                                                    profile_string(profile, detail));
            TRY_ALLOC(text);
            frame.name = profile_intern_string(profile, text);
            durations->has_details = true;
        }
        made.locations[DETAILED] = profile_intern_named(profile, 0, &frame, 1);
        TRY_ALLOC(vector_push(&durations->titles, made));
        *index = durations->titles.count;
    }
    *title = (uint32_t)*index - 1;
    return NULL;
}

static bool holds(const struct trace_duration *outer, const struct trace_duration *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

struct error *trace_add_duration(struct trace_durations *durations, uint32_t index,
                                 enum trace_phase phase, struct trace_duration duration)
{
    if (durations->count == UINT32_MAX)
        return error_create(ERROR_INPUT,
                            "it has more durations than the limit of %s; trace for a shorter time",
                            format_count(UINT32_MAX).text);
    duration.order = durations->count++;
    if (index >= durations->tracks.count)
        TRY_ALLOC(vector_resize(&durations->tracks, index + 1));
    struct duration_track *track = &durations->tracks.items[index];
    bool is_first = !track->whole.count && !track->edges.count;
    track->last_time = is_first ? duration.end : MAX(track->last_time, duration.end);
    if (phase != TRACE_WHOLE) {
        duration.end = phase == TRACE_END ? END_MARK : duration.end;
        TRY_ALLOC(vector_push(&track->edges, duration));
        return NULL;
    }
    if (track->whole.count) {
        const struct trace_duration *before = vector_last(&track->whole);
        track->inner_first += holds(&duration, before) - holds(before, &duration);
    }
    TRY_ALLOC(vector_push(&track->whole, duration));
    return NULL;
}

static int compare_edges(const void *first, const void *second)
{
    const struct trace_duration *a = first, *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

/* The begins of a track that still lack their ends. Indexes are in `edges`, and count from 1. */
struct matcher {
    u32_vector open;      /* innermost last; some may have ended by name */
    u32_vector same_name; /* by index: the open begin further out that has its name, or 0 */
    struct map innermost; /* by name: an index, or 0 */
    bool ends_repeat_names;
};

static void matcher_deinit(struct matcher *matcher)
{
    vector_deinit(&matcher->open);
    vector_deinit(&matcher->same_name);
    map_deinit(&matcher->innermost);
}

/*
 * An end closes the innermost begin of its name, or with no name the innermost of all. One whose
 * begin is missing, as at the start of a trace, closes nothing.
 */
static uint32_t match_end(struct matcher *matcher, const struct trace_duration *edges,
                          uint32_t name)
{
    if (name && matcher->ends_repeat_names) {
        const uint64_t *innermost = map_find(&matcher->innermost, name);
        return innermost ? (uint32_t)*innermost : 0;
    }
    while (matcher->open.count && edges[*vector_last(&matcher->open) - 1].end != INT64_MAX)
        matcher->open.count--;
    return matcher->open.count ? *vector_last(&matcher->open) : 0;
}

/* Makes whole durations of the edges. One that never ends lasts as long as its track. */
static struct error *match_edges(const struct trace_durations *durations,
                                 struct duration_track *track)
{
    cleanup(matcher_deinit) struct matcher matcher = {0};
    const struct duration_title *titles = durations->titles.items;
    vector_sort(&track->edges, compare_edges);
    vector_for_each (edge, &track->edges) {
        uint32_t name = titles[edge->title].name;
        if (edge->end != END_MARK)
            TRY_ALLOC(map_insert(&matcher.innermost, name));
        else if (name && map_find(&matcher.innermost, name))
            matcher.ends_repeat_names = true;
    }
    TRY_ALLOC(vector_resize(&matcher.same_name, track->edges.count + 1));
    struct trace_duration *edges = track->edges.items;
    for (uint32_t i = 1; i <= track->edges.count; i++) {
        struct trace_duration *edge = &edges[i - 1];
        uint32_t name = titles[edge->title].name;
        if (edge->end != END_MARK) {
            uint64_t *innermost = map_find(&matcher.innermost, name);
            matcher.same_name.items[i] = (uint32_t)*innermost;
            *innermost = i;
            edge->end = INT64_MAX;
            TRY_ALLOC(vector_push(&matcher.open, i));
            continue;
        }
        uint32_t begin = match_end(&matcher, edges, name);
        if (begin) {
            edges[begin - 1].end = edge->start;
            *map_find(&matcher.innermost, titles[edges[begin - 1].title].name) =
                matcher.same_name.items[begin];
        }
    }
    vector_for_each (edge, &track->edges) {
        edge->end = MIN(edge->end, track->last_time);
        if (edge->end != END_MARK)
            TRY_ALLOC(vector_push(&track->whole, *edge));
    }
    vector_deinit(&track->edges);
    return NULL;
}

/* Backwards by start, and among those of one start the outermost last. */
static int compare_whole(const void *first, const void *second)
{
    const struct trace_duration *a = first, *b = second;
    return a->start != b->start ? COMPARE(b->start, a->start)
           : a->end != b->end   ? COMPARE(a->end, b->end)
                                : COMPARE(b->order, a->order);
}

static struct error *sort_track(const struct trace_durations *durations,
                                struct duration_track *track)
{
    /* Of two with the same times, the outer one is written first by Chrome, but last by clang. */
    if (track->inner_first > 0 && !track->edges.count)
        vector_for_each (duration, &track->whole)
            duration->order = UINT32_MAX - duration->order;
    TRY(match_edges(durations, track));
    vector_sort(&track->whole, compare_whole);
    return NULL;
}

/* Samples take twice the memory of their durations, which therefore give theirs back as they go. */
static void drop_last(duration_vector *vector)
{
    enum { SPARE = 1 << 18 };
    if (--vector->count + SPARE > vector->capacity)
        return;
    void *smaller = realloc(vector->items, (vector->count + 1) * sizeof(*vector->items));
    if (smaller) {
        vector->items = smaller;
        vector->capacity = vector->count + 1;
    }
}

static struct error *open_next(struct trace_durations *durations, struct duration_track *track)
{
    const struct trace_duration *next = vector_last(&track->whole);
    if (track->open.count == LIMIT_STACK_DEPTH)
        return error_create(ERROR_INPUT,
                            "its durations nest deeper than the limit of %u; check that each "
                            "begin has its end",
                            LIMIT_STACK_DEPTH);
    struct open_duration inner =
        track->open.count ? *vector_last(&track->open) : (struct open_duration){0};
    const uint32_t *locations = durations->titles.items[next->title].locations;
    for (int form = PLAIN; form <= (durations->has_details ? DETAILED : PLAIN); form++)
        inner.stacks[form] =
            profile_intern_stack(durations->profile, inner.stacks[form], locations[form]);
    inner.end = next->end;
    track->to = next->start;
    TRY_ALLOC(vector_push(&track->open, inner));
    drop_last(&track->whole);
    return NULL;
}

/* What lies around the innermost duration lasts at least as long. */
static void close_innermost(struct duration_track *track)
{
    if (--track->open.count)
        vector_last(&track->open)->end = MAX(vector_last(&track->open)->end, track->to);
}

/*
 * Finds the track's next stretch, in which `open` stays the same; it is empty if there is none. A
 * duration that outlasts the one in which it starts counts as inside if most of it is, and else
 * ends that one. Either way, all time that some duration covers is counted once.
 */
static struct error *find_stretch(struct trace_durations *durations, struct duration_track *track)
{
    while (track->open.count || track->whole.count) {
        if (!track->open.count)
            TRY(open_next(durations, track));
        int64_t end = vector_last(&track->open)->end;
        const struct trace_duration *next = track->whole.count ? vector_last(&track->whole) : NULL;
        bool starts_inside = next && next->start < end;
        track->from = track->to;
        track->to = starts_inside ? next->start : end;
        if (track->to > track->from)
            return NULL;
        int64_t inside = end - track->to, outside = starts_inside ? next->end - end : 0;
        durations->misfits += MIN(inside, outside) > ROUNDING_NANOSECONDS;
        if (starts_inside && outside <= inside)
            TRY(open_next(durations, track));
        else
            close_innermost(track);
    }
    return NULL;
}

/* HEAP holds tracks, with the one whose stretch ends first on top, but for the one AT. */
static void sift_down(const struct duration_track *tracks, u32_vector *heap, size_t at)
{
    uint32_t *items = heap->items;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && tracks[items[child + 1]].to < tracks[items[child]].to;
        uint32_t above = items[at];
        if (tracks[above].to <= tracks[items[child]].to)
            break;
        items[at] = items[child];
        items[child] = above;
    }
}

/* In order of time across all tracks, which spares the memory for sorting them afterwards. */
static struct error *add_stretches(struct trace_durations *durations, u32_vector *heap,
                                   int64_t origin)
{
    static const char *const names[FORMS] = {"time", "time-detail"};
    struct profile *profile = durations->profile;
    struct duration_track *tracks = durations->tracks.items;
    size_t events[FORMS], forms = durations->has_details ? FORMS : 1;
    for (size_t form = 0; form < forms; form++) {
        TRY(profile_add_event(profile, names[form], UNIT_NANOSECONDS, &events[form]));
        profile->events.items[events[form]].flags = EVENT_TIMED | EVENT_EXACT | EVENT_AGGREGATED;
    }
    for (size_t i = heap->count; i--;)
        sift_down(tracks, heap, i);
    while (heap->count) {
        struct duration_track *track = &tracks[heap->items[0]];
        struct sample sample = {
            .time = (uint64_t)(track->to - origin),
            .weight = (uint64_t)(track->to - track->from),
            .thread = track->thread,
            .cpu = CPU_UNKNOWN,
        };
        for (size_t form = 0; form < forms; form++) {
            sample.stack = vector_last(&track->open)->stacks[form];
            profile_add_sample(profile, events[form], &sample);
        }
        TRY(find_stretch(durations, track));
        if (!track->open.count) {
            track_deinit(track);
            heap->items[0] = heap->items[--heap->count];
        }
        sift_down(tracks, heap, 0);
    }
    return NULL;
}

struct error *trace_finish_durations(struct trace_durations *durations,
                                     const struct trace_tasks *tasks, int64_t origin)
{
    cleanup_vector u32_vector heap = {0};
    for (uint32_t i = 0; i < durations->tracks.count; i++) {
        struct duration_track *track = &durations->tracks.items[i];
        TRY(sort_track(durations, track));
        TRY(find_stretch(durations, track));
        if (track->open.count) {
            track->thread = trace_thread(tasks, i);
            TRY_ALLOC(vector_push(&heap, i));
        }
    }
    if (heap.count)
        TRY(add_stretches(durations, &heap, origin));
    if (!durations->misfits)
        return NULL;
    cleanup_free char *what = string_printf(
        "in the event time, %s of the durations overlap%s another without lying inside it, so "
        "some time is under the wrong name",
        format_count(durations->misfits).text, durations->misfits == 1 ? "s" : "");
    TRY_ALLOC(what);
    profile_set_problem(durations->profile, "trace-overlap", what,
                        durations->has_headers ? "compare only large headers, since clang moves to "
                                                 "the next one before a declaration has ended"
                                               : "give work that overlaps a tid of its own");
    return NULL;
}
