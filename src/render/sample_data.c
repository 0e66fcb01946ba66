#include "render/sample_data.h"

#include "base/text.h"
#include "render/tree_data.h"

#include <inttypes.h>

/* Time is cut into at most this many ticks, and equal samples of a tick become one row. */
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
    uint64_t tick, first_tick, tick_count; /* in nanoseconds; counted from the first sample */
    uint32_t *thread_indexes;              /* by thread: its index plus 1, or 0 */
    uint32_t thread_count;
    uint64_t last_weight, row_count;
};

static uint64_t weight_of(const struct view *view, size_t sample)
{
    uint64_t weight;
    return view_weighs(view, sample, &weight) ? weight : 0;
}

static bool is_shown(const struct sample_writer *writer, size_t sample)
{
    return weight_of(writer->view, sample) &&
           writer->data_indexes[writer->view->sample_nodes[sample]] != NOT_IN_DATA;
}

static uint64_t time_of(const struct view *view, size_t sample)
{
    uint64_t time = MIN(view->event->times[sample], view->slice.to);
    return time > view->first_time ? time - view->first_time : 0;
}

/* A tick is 1, 2 or 5 times a power of ten, so that a range has round ends. */
static void choose_ticks(struct sample_writer *writer)
{
    uint64_t first = time_of(writer->view, writer->begin);
    uint64_t last = time_of(writer->view, writer->end - 1);
    writer->tick = 1;
    for (unsigned step = 0; (last - first) / writer->tick >= MOST_TICKS; step++)
        writer->tick = step % 3 == 1 ? writer->tick / 2 * 5 : writer->tick * 2;
    writer->first_tick = first / writer->tick;
    writer->tick_count = last / writer->tick - writer->first_tick + 1;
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

static struct error *append_rows(struct sample_writer *writer)
{
    const struct view *view = writer->view;
    cleanup_vector VECTOR(struct row) rows = {0};
    buffer_append_string(writer->json, "\"rows\":\"");
    size_t sample = writer->begin;
    for (uint64_t tick = 0; tick < writer->tick_count; tick++) {
        rows.count = 0;
        for (; sample < writer->end &&
               time_of(view, sample) / writer->tick <= writer->first_tick + tick;
             sample++) {
            if (!is_shown(writer, sample))
                continue;
            uint32_t node = view->sample_nodes[sample];
            struct row row = {
                2 * writer->data_indexes[node] + (view->node_waits && view->node_waits[node]),
                writer->thread_indexes[view->event->threads[sample]] - 1, weight_of(view, sample)};
            TRY_ALLOC(vector_push(&rows, row));
        }
        append_tick(writer, rows.items, rows.count);
    }
    buffer_append_string(writer->json, "\",");
    return NULL;
}

struct error *sample_data_append(struct buffer *json, const struct view *view,
                                 const uint32_t *data_indexes)
{
    struct sample_writer writer = {json, view, data_indexes, view->slice.begin, view->slice.end};
    if (writer.begin == writer.end)
        return NULL;
    cleanup_free uint32_t *thread_indexes = calloc(view->profile->threads.count, sizeof(uint32_t));
    TRY_ALLOC(thread_indexes);
    writer.thread_indexes = thread_indexes;
    choose_ticks(&writer);

    size_t start = json->length;
    buffer_append_string(json, "\"samples\":{");
    append_threads(&writer);
    if (writer.tick_count == 1 && writer.thread_count <= 1) {
        json->length = start;
        return NULL;
    }
    TRY(append_rows(&writer));
    buffer_printf(json,
                  "\"count\":%" PRIu64 ",\"tick\":%" PRIu64 ",\"firstTick\":%" PRIu64
                  ",\"ticks\":%" PRIu64 "},",
                  writer.row_count, writer.tick, writer.first_tick, writer.tick_count);
    return buffer_check(json);
}
