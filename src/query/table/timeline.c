#include "query/table/timeline.h"

__extension__ typedef unsigned __int128 wide_integer;

static uint64_t part_start(struct time_range range, size_t index, size_t count)
{
    return range.from + (uint64_t)(((wide_integer)range_length(range) * index + count - 1) / count);
}

struct time_range range_part(struct time_range range, size_t index, size_t count)
{
    return (struct time_range){part_start(range, index, count),
                               part_start(range, index + 1, count)};
}

size_t range_part_at(struct time_range range, uint64_t time, size_t count)
{
    if (time <= range.from)
        return 0;
    if (time >= range.to)
        return count - 1;
    return (size_t)((wide_integer)(time - range.from) * count / range_length(range));
}

bool view_has_durations(const struct view *view)
{
    return !view->weighing.count_rows && !view->event->scale &&
           string_equal(view->event->unit, UNIT_NANOSECONDS);
}

/* Waits that overlap a range may end long after it. */
static size_t end_of_overlap(const struct view *view, struct time_range range)
{
    return view->node_waits && view_has_durations(view) ? view->event->count
                                                        : event_search(view->event, range.to);
}

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->thread, b->thread);
}

static uint64_t task_of(const struct view *view, size_t thread)
{
    const struct thread *row = &view->profile->threads.items[thread];
    return row->tid ? row->tid : pack_pair(row->name, row->pid);
}

/* A thread of a curve weighs the most that it held in the range. */
static struct error *find_thread_peaks(const struct view *view, struct time_range range,
                                       u64_vector *peaks)
{
    const struct event *event = view->event;
    cleanup_vector u64_vector held = {0};
    TRY_ALLOC(vector_resize(&held, peaks->count));
    for (size_t i = 0, end = event_search(event, range.to); i < end; i++) {
        if (view->sample_nodes[i] == VIEW_DROPPED)
            continue;
        uint64_t *peak = &peaks->items[event->threads[i]];
        uint64_t now = held.items[event->threads[i]] += event->weights[i];
        *peak = event->times[i] <= range.from ? now : MAX(*peak, now);
    }
    return NULL;
}

static struct error *weigh_threads(const struct view *view, struct time_range range,
                                   u64_vector *weights)
{
    const struct event *event = view->event;
    bool durations = view_has_durations(view);
    TRY_ALLOC(vector_resize(weights, view->profile->threads.count));
    if (view->curve.held)
        return find_thread_peaks(view, range, weights);
    for (size_t i = event_search(event, range.from), end = event_search(event, range.to); i < end;
         i++)
        if (view->sample_nodes[i] != VIEW_DROPPED)
            weights->items[event->threads[i]] += view_sample_weight(view, i);
    for (size_t i = event_search(event, range.to), end = end_of_overlap(view, range);
         durations && i < end; i++)
        if (view->sample_nodes[i] != VIEW_DROPPED && event->weights[i] > event->times[i] - range.to)
            weights->items[event->threads[i]] += event->weights[i] - (event->times[i] - range.to);
    return NULL;
}

struct error *lanes_find(struct lanes *lanes, const struct view *view, struct time_range range,
                         size_t limit)
{
    cleanup_vector u64_vector weights = {0};
    cleanup(map_deinit) struct map tasks = {0}; /* to one more than the index of the lane */
    lanes->busiest.count = lanes->task_count = 0;
    TRY(weigh_threads(view, range, &weights));
    TRY_ALLOC(vector_resize(&lanes->by_thread, weights.count));
    for (uint32_t thread = 0; thread < weights.count; thread++) {
        if (!weights.items[thread])
            continue;
        uint64_t *row_number = map_insert(&tasks, task_of(view, thread));
        TRY_ALLOC(row_number && (*row_number || vector_push(&lanes->busiest, (struct lane){0})));
        *row_number = *row_number ? *row_number : lanes->busiest.count;
        lanes->busiest.items[*row_number - 1].thread = thread;
        lanes->busiest.items[*row_number - 1].weight += weights.items[thread];
    }
    vector_sort(&lanes->busiest, compare_lanes);
    lanes->task_count = lanes->busiest.count;
    for (size_t i = 0; i < lanes->task_count; i++)
        *map_find(&tasks, task_of(view, lanes->busiest.items[i].thread)) = i;
    lanes->busiest.count = MIN(lanes->task_count, limit);
    for (size_t thread = 0; thread < weights.count; thread++) {
        const uint64_t *lane = map_find(&tasks, task_of(view, thread));
        lanes->by_thread.items[thread] = lane && *lane < limit ? (uint32_t)*lane : LANE_NONE;
    }
    return NULL;
}

void lanes_deinit(struct lanes *lanes)
{
    vector_deinit(&lanes->busiest);
    vector_deinit(&lanes->by_thread);
}

static void add_weight(struct bucket *bucket, double weight, bool waits)
{
    bucket->weight += weight;
    if (waits)
        bucket->waiting += weight;
}

static void spread(struct bucket *row, size_t count, struct time_range range,
                   struct time_range sample, bool waits)
{
    if (sample.from >= range.to)
        return;
    for (size_t i = range_part_at(range, sample.from, count); i < count; i++) {
        struct time_range part = range_part(range, i, count);
        if (part.from >= sample.to)
            break;
        add_weight(&row[i], (double)(MIN(part.to, sample.to) - MAX(part.from, sample.from)), waits);
    }
}

/* Adds the changes of the point that starts at the row AT to each lane, and gives the next row. */
static size_t add_point(const struct view *view, const struct lanes *lanes, size_t at,
                        uint64_t *held)
{
    const struct event *event = view->event;
    for (uint64_t time = event->times[at]; at < event->count && event->times[at] == time; at++) {
        uint32_t lane = lanes ? lanes->by_thread.items[event->threads[at]] : 0;
        if (view->sample_nodes[at] != VIEW_DROPPED && lane != LANE_NONE)
            held[lane] += event->weights[at];
    }
    return at;
}

static struct error *fill_with_peaks(struct timeline *timeline, const struct view *view,
                                     struct time_range range, size_t count,
                                     const struct lanes *lanes)
{
    const struct event *event = view->event;
    cleanup_vector u64_vector held = {0};
    TRY_ALLOC(vector_resize(&held, lanes ? lanes->busiest.count : 1));
    for (size_t column = 0, at = 0; column < count; column++) {
        struct time_range part = range_part(range, column, count);
        while (at < event->count && event->times[at] <= part.from)
            at = add_point(view, lanes, at, held.items);
        for (;; at = add_point(view, lanes, at, held.items)) {
            for (size_t lane = 0; lane < held.count; lane++) {
                struct bucket *bucket = &timeline->buckets.items[lane * count + column];
                bucket->weight = MAX(bucket->weight, (double)(int64_t)held.items[lane]);
            }
            if (at == event->count || event->times[at] >= part.to)
                break;
        }
    }
    return NULL;
}

static void fill_with_sums(struct timeline *timeline, const struct view *view,
                           struct time_range range, size_t count, const struct lanes *lanes)
{
    const struct event *event = view->event;
    bool durations = view_has_durations(view);
    size_t i = event_search(event, range.from);
    /* One more round takes the samples that end after the range. */
    for (size_t column = 0; count && column <= count; column++) {
        struct time_range part = range_part(range, MIN(column, count - 1), count);
        size_t end = column < count ? event_search(event, part.to) : end_of_overlap(view, range);
        for (; i < end; i++) {
            uint32_t node = view->sample_nodes[i];
            uint32_t lane = lanes ? lanes->by_thread.items[event->threads[i]] : 0;
            if (node == VIEW_DROPPED || lane == LANE_NONE)
                continue;
            struct bucket *row = timeline->buckets.items + lane * count;
            uint64_t weight = view_sample_weight(view, i), time = event->times[i];
            bool waits = view->node_waits && view->node_waits[node];
            if (column < count && (!durations || weight <= time - part.from))
                add_weight(&row[column], (double)weight, waits);
            else
                spread(row, count, range, (struct time_range){time - MIN(weight, time), time},
                       waits);
        }
    }
}

struct error *timeline_fill(struct timeline *timeline, const struct view *view,
                            struct time_range range, size_t count, const struct lanes *lanes)
{
    timeline->buckets.count = 0;
    TRY_ALLOC(vector_resize(&timeline->buckets, count * (lanes ? lanes->busiest.count : 1)));
    if (view->curve.held)
        TRY(fill_with_peaks(timeline, view, range, count, lanes));
    else
        fill_with_sums(timeline, view, range, count, lanes);
    timeline->peak = 0;
    vector_for_each (bucket, &timeline->buckets)
        timeline->peak = MAX(timeline->peak, bucket->weight);
    return NULL;
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->buckets);
}

struct error *timeline_trace(const struct view *view, struct time_range range, size_t count,
                             const struct lanes *lanes, u32_vector *nodes)
{
    const struct event *event = view->event;
    bool durations = view_has_durations(view);
    cleanup_vector VECTOR(double) distances = {0};
    TRY_ALLOC(vector_resize(nodes, count * lanes->busiest.count));
    TRY_ALLOC(vector_resize(&distances, nodes->count));
    vector_for_each (node, nodes)
        *node = VIEW_DROPPED;
    double scale = (double)count / (double)MAX(range_length(range), 1);
    for (size_t i = event_search(event, range.from), end = end_of_overlap(view, range); i < end;
         i++) {
        uint32_t lane = lanes->by_thread.items[event->threads[i]];
        if (lane == LANE_NONE || view->sample_nodes[i] == VIEW_DROPPED)
            continue;
        double last = (double)(event->times[i] - range.from) * scale;
        double first = durations ? last - (double)event->weights[i] * scale : last;
        if (first >= (double)count)
            continue;
        size_t column = (size_t)MAX(first, 0);
        do {
            double middle = (double)column + 0.5;
            double distance = MAX(MAX(first - middle, middle - last), 0);
            size_t cell = lane * count + column;
            if (nodes->items[cell] == VIEW_DROPPED || distance < distances.items[cell]) {
                nodes->items[cell] = view->sample_nodes[i];
                distances.items[cell] = distance;
            }
        } while (++column < count && (double)column < last);
    }
    return NULL;
}
