#include "format/perf_data/perf_queue.h"

/* For files that mark no rounds, or huge ones: 256 MiB. */
enum { BLOCK_LIMIT = 512 };

static void release(struct perf_queue *queue, struct perf_block *block)
{
    if (!block || --block->references)
        return;
    block->next_spare = queue->spares;
    queue->spares = block;
    queue->blocks_in_use--;
}

void perf_queue_deinit(struct perf_queue *queue)
{
    vector_for_each (record, &queue->records)
        release(queue, record->block);
    vector_deinit(&queue->records);
    while (queue->spares) {
        struct perf_block *block = queue->spares;
        queue->spares = block->next_spare;
        free(block);
    }
}

static int compare_records(const void *first, const void *second)
{
    const struct perf_queued *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

/* The records must be sorted. */
static struct error *deliver_until(struct perf_queue *queue, uint64_t time)
{
    struct perf_queued *records = queue->records.items;
    struct error *error = NULL;
    size_t done = 0;
    for (; !error && done < queue->records.count && records[done].time <= time; done++) {
        struct perf_queued *record = &records[done];
        error = queue->deliver(queue->context, record->block->bytes + record->start, record->size);
        release(queue, record->block);
    }
    queue->records.count -= done;
    if (done)
        memmove(records, records + done, queue->records.count * sizeof(*records));
    return error;
}

static struct error *keep_within_limit(struct perf_queue *queue)
{
    if (queue->blocks_in_use < BLOCK_LIMIT)
        return NULL;
    vector_sort(&queue->records, compare_records);
    while (queue->blocks_in_use > BLOCK_LIMIT * 3 / 4 && queue->records.count) {
        queue->forced_until = queue->records.items[queue->records.count / 4].time;
        TRY(deliver_until(queue, queue->forced_until));
    }
    return NULL;
}

struct error *perf_window_make_room(struct perf_queue *queue, struct perf_window *window)
{
    if (window->block && window->end < PERF_BLOCK_SIZE)
        return NULL;
    TRY(keep_within_limit(queue));
    struct perf_block *block = queue->spares;
    if (block)
        queue->spares = block->next_spare;
    else
        TRY_ALLOC(block = malloc(sizeof(*block)));
    block->references = 1;
    queue->blocks_in_use++;
    size_t left = window->end - window->start;
    if (window->block)
        memcpy(block->bytes, window->block->bytes + window->start, left);
    release(queue, window->block);
    *window = (struct perf_window){block, 0, left};
    return NULL;
}

void perf_window_close(struct perf_queue *queue, struct perf_window *window)
{
    release(queue, window->block);
    *window = (struct perf_window){0};
}

struct error *perf_queue_push(struct perf_queue *queue, const struct perf_window *window,
                              size_t size, uint64_t time)
{
    struct perf_queued record = {time, queue->pushed++, window->block, (uint32_t)window->start,
                                 (uint32_t)size};
    TRY_ALLOC(vector_push(&queue->records, record));
    window->block->references++;
    queue->newest = MAX(queue->newest, time);
    queue->late += time < queue->forced_until;
    return NULL;
}

struct error *perf_queue_end_round(struct perf_queue *queue)
{
    uint64_t complete = queue->newest_of_last_round;
    queue->newest_of_last_round = queue->newest;
    vector_sort(&queue->records, compare_records);
    return deliver_until(queue, complete);
}

struct error *perf_queue_drain(struct perf_queue *queue)
{
    vector_sort(&queue->records, compare_records);
    return deliver_until(queue, UINT64_MAX);
}
