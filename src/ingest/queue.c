#include "ingest/queue.h"

/* Lays out what a record points to. Without a `base` it only measures. */
struct packer {
    char *base;
    size_t size;
};

static const void *pack(struct packer *packer, const void *bytes, size_t size)
{
    char *copy = packer->base && bytes ? memcpy(packer->base + packer->size, bytes, size) : NULL;
    packer->size += bytes ? (size + 7) & ~(size_t)7 : 0;
    return copy;
}

static const char *pack_string(struct packer *packer, const char *text)
{
    return pack(packer, text, text ? strlen(text) + 1 : 0);
}

static void pack_record(struct packer *packer, const struct record *from, struct record *to)
{
    const struct sample_record *sample = &from->sample;
    *to = *from;
    to->attachment = pack(packer, from->attachment, from->attachment_size);
    switch (from->type) {
    case RECORD_SAMPLE:
        to->sample.name = pack_string(packer, sample->name);
        to->sample.kernel_chain = pack(packer, sample->kernel_chain, sample->kernel_depth * 8);
        to->sample.user_chain = pack(packer, sample->user_chain, sample->user_depth * 8);
        to->sample.registers = pack(packer, sample->registers, sizeof(*sample->registers));
        to->sample.stack = pack(packer, sample->stack, sample->stack_size);
        to->sample.gaps = pack(packer, sample->gaps, sample->gap_count * sizeof(*sample->gaps));
        to->sample.snapshot.bytes = pack(packer, sample->snapshot.bytes, sample->snapshot.size);
        break;
    case RECORD_RUNTIME:
        to->runtime.bytes = pack(packer, from->runtime.bytes, from->runtime.size);
        break;
    case RECORD_MAP:
        to->map.path = pack_string(packer, from->map.path);
        to->map.build_id = pack(packer, from->map.build_id, from->map.build_id_size);
        break;
    case RECORD_NAME:
        to->name.text = pack_string(packer, from->name.text);
        break;
    case RECORD_ARGUMENTS:
        to->arguments.text = pack(packer, from->arguments.text, from->arguments.size);
        break;
    case RECORD_KERNEL_SYMBOL:
        to->kernel_symbol.name = pack_string(packer, from->kernel_symbol.name);
        break;
    default:
        break;
    }
}

static bool is_earlier(const struct queue_entry *a, const struct queue_entry *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static struct queued_record *copy_record(const struct record *record)
{
    struct record unused;
    struct packer packer = {.size = sizeof(struct queued_record)};
    pack_record(&packer, record, &unused);
    struct queued_record *item = malloc(packer.size);
    if (!item)
        return NULL;
    item->file = NULL;
    packer = (struct packer){(char *)item, sizeof(*item)};
    pack_record(&packer, record, &item->record);
    return item;
}

struct queued_record *record_queue_push(struct record_queue *queue, const struct record *record)
{
    if (!vector_reserve(&queue->heap, queue->heap.count + 1))
        return NULL;
    struct queued_record *item = copy_record(record);
    if (!item)
        return NULL;

    struct queue_entry *heap = queue->heap.items, entry = {record->time, queue->pushed++, item};
    size_t hole = queue->heap.count++;
    for (; hole && is_earlier(&entry, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
    return item;
}

struct queued_record *record_queue_pop(struct record_queue *queue, uint64_t time)
{
    struct queue_entry *heap = queue->heap.items;
    if (!queue->heap.count || heap[0].time > time)
        return NULL;
    struct queued_record *item = heap[0].item;
    size_t count = --queue->heap.count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &heap[count]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return item;
}

void record_queue_deinit(struct record_queue *queue)
{
    vector_deinit(&queue->heap);
}
