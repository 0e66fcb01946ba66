#include "render/sample_data.h"

#include "base/text.h"
#include "render/tree_data.h"

#include <inttypes.h>

enum { MOST_TICKS = 4000 };

struct row {
    uint32_t node, thread; /* the node's index, doubled, plus 1 if it waits; the thread's index */
    uint64_t weight;
};

struct sample_writer {
    struct buffer *json;
    const struct view *view;
    const uint32_t *data_indexes;
    size_t begin, end;
    struct time_axis axis;    /* one tick, for an event without times */
    uint32_t *thread_indexes; /* by thread: its index plus 1, or 0 */
    uint32_t thread_count;
    uint64_t last_weight, row_count;
    struct buffer spans;
    uint64_t span_count;
};

/* A tick is 1, 2 or 5 times a power of ten, so that a range has round ends. */
struct time_axis time_axis_of(const struct profile *profile, const struct view_options *options)
{
    uint64_t first_time, last_time;
    if (!profile_time_span(profile, &first_time, &last_time))
        return TIME_AXIS_NONE;
    uint64_t last = MIN(last_time - first_time, options->to ? options->to - 1 : UINT64_MAX);
    uint64_t first = MIN(options->from, last), tick = 1;
    for (unsigned step = 0; (last - first) / tick >= MOST_TICKS; step++)
        tick = step % 3 == 1 ? tick / 2 * 5 : tick * 2;
    return (struct time_axis){tick, first / tick, last / tick - first / tick + 1};
}

void time_axis_append(struct buffer *json, const struct time_axis *axis)
{
    buffer_printf(
        json, "\"axis\":{\"tick\":%" PRIu64 ",\"firstTick\":%" PRIu64 ",\"ticks\":%" PRIu64 "},",
        axis->tick, axis->first_tick, axis->tick_count);
}

static uint64_t weight_of(const struct view *view, size_t sample)
{
    uint64_t weight;
    return view_weighs(view, sample, &weight) ? weight : 0;
}

static bool is_shown(const struct sample_writer *writer, size_t sample)
{
    const struct view *view = writer->view;
    return (view->curve.held ? view->sample_nodes[sample] != VIEW_DROPPED
                             : weight_of(view, sample)) &&
           writer->data_indexes[writer->view->sample_nodes[sample]] != NOT_IN_DATA;
}

/* A time of the profile, in nanoseconds after the start of the first tick. */
static uint64_t axis_time(const struct sample_writer *writer, uint64_t time)
{
    uint64_t start = writer->view->first_time + writer->axis.first_tick * writer->axis.tick;
    return time > start ? time - start : 0;
}

static uint64_t tick_of(const struct sample_writer *writer, uint64_t time)
{
    return MIN(axis_time(writer, time) / writer->axis.tick, writer->axis.tick_count - 1);
}

static void append_threads(struct sample_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    buffer_append_string(writer->json, "\"threads\":[");
    for (size_t sample = writer->begin; sample < writer->end; sample++) {
        uint32_t id = writer->view->event->threads[sample];
        if (writer->thread_indexes[id] || !is_shown(writer, sample))
            continue;
        const struct thread *thread = &profile->threads.items[id];
        buffer_printf(writer->json, "%s[%u,%u,", writer->thread_count ? "," : "", thread->pid,
                      thread->tid);
        text_append_json(writer->json, profile_string(profile, thread->name));
        buffer_append_byte(writer->json, ']');
        writer->thread_indexes[id] = ++writer->thread_count;
    }
    buffer_append_string(writer->json, "],");
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(pack_pair(a->node, a->thread), pack_pair(b->node, b->thread));
}

/* Drops the changes that came to nothing, and folds the signs of the others into their lowest bit.
 */
static size_t encode_changes(struct row *rows, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t change = rows[i].weight;
        rows[kept] = (struct row){rows[i].node, rows[i].thread, change << 1 ^ -(change >> 63)};
        kept += change != 0;
    }
    return kept;
}

/* The number of rows, then each one's step in nodes, its thread, and its weight or 0 for ditto. */
static void append_tick(struct sample_writer *writer, struct row *rows, size_t count)
{
    sort_array(rows, count, sizeof(*rows), compare_rows);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct && compare_rows(&rows[distinct - 1], &rows[i]) == 0)
            rows[distinct - 1].weight += rows[i].weight;
        else
            rows[distinct++] = rows[i];
    }
    if (writer->view->curve.held)
        distinct = encode_changes(rows, distinct);
    data_append_number(writer->json, distinct);
    for (size_t i = 0; i < distinct; i++) {
        data_append_number(writer->json, rows[i].node - (i ? rows[i - 1].node : 0));
        data_append_number(writer->json, rows[i].thread);
        data_append_number(writer->json,
                           rows[i].weight == writer->last_weight ? 0 : rows[i].weight);
        writer->last_weight = rows[i].weight;
    }
    writer->row_count += distinct;
}

/*
 * A range takes only its own part of a wait (query/slice.h). So one that began in an earlier tick
 * is a span, with its end and its length, and not a row. Gives whether the sample is one.
 */
static bool append_span(struct sample_writer *writer, size_t index, const struct row *row)
{
    struct sample wait;
    if (!writer->view->slice.cuts_waits || !slice_sample(&writer->view->slice, index, &wait) ||
        tick_of(writer, wait.time - MIN(wait.weight, wait.time)) == tick_of(writer, wait.time))
        return false;
    data_append_number(&writer->spans, row->node);
    data_append_number(&writer->spans, row->thread);
    data_append_number(&writer->spans, axis_time(writer, wait.time));
    data_append_number(&writer->spans, wait.weight);
    writer->span_count++;
    return true;
}

static struct error *append_rows(struct sample_writer *writer)
{
    const struct view *view = writer->view;
    cleanup_vector VECTOR(struct row) rows = {0};
    buffer_append_string(writer->json, "\"rows\":\"");
    size_t sample = writer->begin;
    for (uint64_t tick = 0; tick < writer->axis.tick_count; tick++) {
        rows.count = 0;
        for (; sample < writer->end && tick_of(writer, view->event->times[sample]) <= tick;
             sample++) {
            if (!is_shown(writer, sample))
                continue;
            uint32_t node = view->sample_nodes[sample];
            struct row row = {
                2 * writer->data_indexes[node] + (view->node_waits && view->node_waits[node]),
                writer->thread_indexes[view->event->threads[sample]] - 1, weight_of(view, sample)};
            if (!append_span(writer, sample, &row))
                TRY_ALLOC(vector_push(&rows, row));
        }
        append_tick(writer, rows.items, rows.count);
    }
    buffer_append_string(writer->json, "\",");
    return NULL;
}

/* Appends the changes from *SAMPLE up to END as one point. */
static struct error *append_point(struct sample_writer *writer, size_t *sample, size_t end)
{
    const struct view *view = writer->view;
    cleanup_vector VECTOR(struct row) rows = {0};
    for (; *sample < end; ++*sample)
        if (is_shown(writer, *sample))
            TRY_ALLOC(vector_push(
                &rows, (struct row){2 * writer->data_indexes[view->sample_nodes[*sample]],
                                    writer->thread_indexes[view->event->threads[*sample]] - 1,
                                    view->event->weights[*sample]}));
    append_tick(writer, rows.items, rows.count);
    return NULL;
}

static struct error *append_points(struct sample_writer *writer)
{
    const struct event *event = writer->view->event;
    uint64_t from = writer->view->slice.from;
    buffer_append_string(writer->json, "\"curve\":true,\"rows\":\"");
    uint64_t held = 0;
    for (size_t tick = 0, written = 0, end = 0; tick < writer->axis.tick_count; tick++) {
        struct peak peak = {held, .end = end};
        for (; end < writer->end && tick_of(writer, event->times[end]) <= tick; end++) {
            held += is_shown(writer, end) ? event->weights[end] : 0;
            bool ends_point = end + 1 == writer->end || event->times[end + 1] != event->times[end];
            if (ends_point && (held > peak.weight || event->times[end] <= from))
                peak = (struct peak){held, .end = end + 1};
        }
        TRY(append_point(writer, &written, peak.end));
        TRY(append_point(writer, &written, end));
    }
    buffer_append_string(writer->json, "\",");
    return NULL;
}

static void sample_writer_deinit(struct sample_writer *writer)
{
    free(writer->thread_indexes);
    buffer_deinit(&writer->spans);
}

struct error *sample_data_append(struct buffer *json, const struct view *view,
                                 const struct time_axis *axis, const uint32_t *data_indexes)
{
    bool timed = (view->event->flags & (EVENT_TIMED | EVENT_GAUGE)) == EVENT_TIMED;
    cleanup(sample_writer_deinit) struct sample_writer writer = {json,
                                                                 view,
                                                                 data_indexes,
                                                                 view->slice.begin,
                                                                 view->slice.end,
                                                                 timed ? *axis : TIME_AXIS_NONE};
    if (view->curve.held && view->slice.from > view->last_time)
        writer.end = 0;
    if (writer.axis.tick_count == 1 && view->profile->threads.count <= 1 && !view->curve.held)
        return NULL;
    TRY_ALLOC(writer.thread_indexes = calloc(view->profile->threads.count, sizeof(uint32_t)));

    buffer_append_string(json, "\"samples\":{");
    append_threads(&writer);
    TRY(view->curve.held ? append_points(&writer) : append_rows(&writer));
    data_append_member(json, "spans", buffer_string(&writer.spans));
    buffer_printf(json,
                  "\"count\":%" PRIu64 ",\"spanCount\":%" PRIu64 ",\"ticks\":%" PRIu64
                  ",\"countsSpans\":%s},",
                  writer.row_count, writer.span_count, writer.axis.tick_count,
                  view->weighing.count_rows ? "true" : "false");
    TRY(buffer_check(&writer.spans));
    return buffer_check(json);
}
