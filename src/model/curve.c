#include "model/curve.h"

static bool is_same_series(const struct event *event, size_t a, size_t b)
{
    return event->stacks[a] == event->stacks[b] && event->threads[a] == event->threads[b] &&
           event_labels(event, a) == event_labels(event, b);
}

/* INDEX has one more than each series' first row. Gives that row, or CURVE_DROPPED on failure. */
static uint32_t find_series(const struct event *event, struct id_index *index, uint32_t row)
{
    uint64_t hash =
        hash_pair(pack_pair(event->stacks[row], event->threads[row]), event_labels(event, row));
    id_index_for_each (id, index, hash)
        if (is_same_series(event, id - 1, row))
            return id - 1;
    return id_index_add(index, hash, row + 1) ? row : CURVE_DROPPED;
}

/* For the first COUNT rows. */
static bool read_rows(struct curve_reader *reader, const struct event *event, size_t count)
{
    *reader = (struct curve_reader){event, calloc(count + 1, sizeof(*reader->series)),
                                    calloc(count + 1, sizeof(*reader->held))};
    cleanup(id_index_deinit) struct id_index index = {0};
    if (!reader->series || !reader->held || count >= CURVE_DROPPED)
        return false;
    for (uint32_t row = 0; row < count; row++)
        if ((reader->series[row] = find_series(event, &index, row)) == CURVE_DROPPED)
            return false;
    return true;
}

bool curve_reader_init(struct curve_reader *reader, const struct event *event)
{
    return read_rows(reader, event, event->count);
}

void curve_reader_deinit(struct curve_reader *reader)
{
    free(TAKE(reader->series));
    free(TAKE(reader->held));
}

/* A file may break the rule that no series falls below zero, and no sum may overflow for that. */
static void clamp_held(struct curve_reader *reader, size_t end)
{
    uint64_t room = INT64_MAX;
    for (size_t row = 0; row < end; row++) {
        reader->held[row] = reader->held[row] > room ? 0 : reader->held[row];
        room -= reader->held[row];
    }
}

void curve_reader_sum(struct curve_reader *reader, size_t end)
{
    memset(reader->held, 0, end * sizeof(*reader->held));
    for (size_t row = 0; row < end; row++)
        if (reader->series[row] != CURVE_DROPPED)
            reader->held[reader->series[row]] += reader->event->weights[row];
    clamp_held(reader, end);
}

/* Backwards, the most that a series will gain is its change plus what it gains after that. */
void curve_reader_sum_peaks(struct curve_reader *reader, size_t end)
{
    memset(reader->held, 0, end * sizeof(*reader->held));
    for (size_t row = end; row--;) {
        if (reader->series[row] == CURVE_DROPPED)
            continue;
        uint64_t *most = &reader->held[reader->series[row]];
        int64_t gain = (int64_t)(*most + reader->event->weights[row]);
        *most = (uint64_t)MAX(gain, 0);
    }
    clamp_held(reader, end);
}

struct peak curve_reader_peak(const struct curve_reader *reader, uint64_t from, uint64_t to,
                              uint64_t last_time)
{
    const struct event *event = reader->event;
    struct peak peak = {.time = from};
    uint64_t held = 0;
    size_t end = from < to && from <= last_time ? event_search(event, to) : 0;
    for (size_t row = 0; row < end; row++) {
        if (!reader->series || reader->series[row] != CURVE_DROPPED)
            held += event->weights[row];
        uint64_t time = event->times[row];
        bool ends_point = row + 1 == end || event->times[row + 1] != time;
        if (ends_point && (time <= from || (int64_t)held > (int64_t)peak.weight))
            peak = (struct peak){(int64_t)held > 0 ? held : 0, MAX(time, from), row + 1};
    }
    return peak;
}

struct peak curve_peak(const struct event *event)
{
    return curve_reader_peak(&(struct curve_reader){event}, 0, UINT64_MAX, UINT64_MAX);
}

uint64_t event_amount(const struct event *event)
{
    return event->flags & EVENT_CURVE ? curve_peak(event).weight : event->total;
}

bool profile_has_curve(const struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (event->flags & EVENT_CURVE)
            return true;
    return false;
}

static void move_row(struct event *event, size_t to, size_t from)
{
    event->stacks[to] = event->stacks[from];
    event->threads[to] = event->threads[from];
    if (event->labels)
        event->labels[to] = event->labels[from];
}

bool curve_begin_at(struct event *event, uint64_t time)
{
    size_t end = event_search(event, time);
    /* A stream would lack the changes that its writer has yet to take. */
    if (event->barrier && end > event->barrier) {
        end = event->barrier;
        time = event->times[end - 1];
    }
    cleanup(curve_reader_deinit) struct curve_reader reader = {0};
    if (!read_rows(&reader, event, end))
        return false;
    curve_reader_sum(&reader, end);
    /* The new point takes the place of the last of the old rows. */
    size_t first = end;
    for (size_t row = end; row--;) {
        if (!reader.held[row])
            continue;
        move_row(event, --first, row);
        event->times[first] = time;
        event->weights[first] = reader.held[row];
    }
    event_drop_front(event, first);
    event->total = 0;
    for (size_t row = 0; row < event->count; row++)
        event->total += event->weights[row];
    return true;
}

bool curve_end_at(struct event *event, uint64_t time)
{
    size_t end = event_search(event, time);
    cleanup(curve_reader_deinit) struct curve_reader reader = {0};
    if (!read_rows(&reader, event, end))
        return false;
    curve_reader_sum(&reader, end);
    while (event->count > end)
        event->total -= event->weights[--event->count];
    for (size_t row = 0; row < end; row++) {
        struct sample release = event_sample(event, row);
        release.time = time;
        release.weight = -reader.held[row];
        if (release.weight && !event_append(event, &release))
            return false;
    }
    return true;
}

bool curve_extend_to(struct event *event, uint64_t time)
{
    if (!event->count || event->times[event->count - 1] >= time)
        return true;
    struct sample row = event_sample(event, event->count - 1);
    row.time = time;
    row.weight = 0;
    return event_append(event, &row);
}
