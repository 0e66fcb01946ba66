/* Each process has a table of its blocks, and each stack and thread a sum of theirs. */
#include "capture/event/leaks.h"

#include "base/cause.h"
#include "base/clock.h"
#include "capture/bpf/backend.h"
#include "ingest/procfs.h"

/* A block is one word: its handle, above its weight. */
enum { WEIGHT_BITS = ALLOC_SIZE_BITS + 1 };
#define HEAVIEST ((UINT64_C(1) << WEIGHT_BITS) - 1)

struct heap {
    struct map blocks; /* by address */
    uint64_t held;     /* their weight */
    uint64_t gone_at;  /* when its process was first found to have ended */
};

static void heap_destroy(struct heap *heap)
{
    map_deinit(&heap->blocks);
    free(heap);
}

void leaks_deinit(struct leaks *leaks)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&leaks->processes, &position));)
        heap_destroy(map_value_pointer(slot->value));
    map_deinit(&leaks->processes);
    map_deinit(&leaks->by_origin);
    vector_deinit(&leaks->weights);
    if (leaks->handles.profile)
        profile_release(leaks->handles.profile, leaks);
    handles_deinit(&leaks->handles);
}

static uint64_t origin_of(const struct leaks *leaks, uint32_t handle)
{
    return pack_pair(leaks->handles.stacks.items[handle], leaks->handles.threads.items[handle]);
}

static struct error *follow_compaction(void *context)
{
    struct leaks *leaks = context;
    map_deinit(&leaks->by_origin);
    for (uint32_t handle = 1; handle < leaks->weights.count; handle++)
        if (leaks->weights.items[handle])
            TRY_ALLOC(map_set(&leaks->by_origin, origin_of(leaks, handle), handle));
    return NULL;
}

struct error *leaks_init(struct leaks *leaks, struct profile *profile)
{
    TRY(handles_init(&leaks->handles, profile));
    return profile_watch(profile, follow_compaction, leaks);
}

static struct error *add_block(struct leaks *leaks, uint32_t stack, uint32_t thread,
                               uint64_t weight, uint64_t *block)
{
    uint64_t *known = map_insert(&leaks->by_origin, pack_pair(stack, thread));
    TRY_ALLOC(known);
    uint32_t handle = (uint32_t)*known;
    TRY(handles_set(&leaks->handles, &handle, stack, thread));
    if (handle >> (64 - WEIGHT_BITS))
        return error_because(CAUSE_MANY_ALLOCATIONS,
                             error_create(ERROR_FAILED,
                                          "memory is held by more stacks than leaks can tell "
                                          "apart"));
    TRY_ALLOC(vector_resize(&leaks->weights, leaks->handles.stacks.count));
    *known = handle;
    weight = MIN(weight, HEAVIEST);
    leaks->weights.items[handle] += weight;
    *block = (uint64_t)handle << WEIGHT_BITS | weight;
    return NULL;
}

/* Accepts a block of 0. */
static void drop_block(struct leaks *leaks, uint64_t block)
{
    uint32_t handle = (uint32_t)(block >> WEIGHT_BITS);
    if (!handle || (leaks->weights.items[handle] -= block & HEAVIEST))
        return;
    map_remove(&leaks->by_origin, origin_of(leaks, handle));
    handles_release(&leaks->handles, &handle);
}

/* Gives the value of KEY, or 0, and removes it. */
static uint64_t take(struct map *map, uint64_t key)
{
    const uint64_t *found = map_find(map, key);
    uint64_t value = found ? *found : 0;
    map_remove(map, key);
    return value;
}

static struct error *give_address(struct leaks *leaks, uint32_t pid, uint64_t address,
                                  uint64_t block)
{
    struct heap *heap = map_get_pointer(&leaks->processes, pid);
    if (!heap) {
        cleanup_free struct heap *created = calloc(1, sizeof(*created));
        TRY_ALLOC(created && map_set_pointer(&leaks->processes, pid, created));
        heap = TAKE(created);
    }
    uint64_t *slot = map_insert(&heap->blocks, address);
    TRY_ALLOC(slot);
    /* An address that is given out again was freed, whether or not that was seen. */
    leaks->block_count += !*slot;
    heap->held += (block & HEAVIEST) - (*slot & HEAVIEST);
    drop_block(leaks, *slot);
    *slot = block;
    return NULL;
}

struct error *leaks_add(struct leaks *leaks, uint32_t pid, uint64_t address,
                        const struct sample *row)
{
    leaks->changed = true;
    uint64_t block = 0;
    TRY(add_block(leaks, row->stack, row->thread, row->weight, &block));
    return give_address(leaks, pid, address, block);
}

struct error *leaks_remove(struct leaks *leaks, uint32_t pid, uint64_t address)
{
    leaks->changed = true;
    struct heap *heap = map_get_pointer(&leaks->processes, pid);
    uint64_t block = heap ? take(&heap->blocks, address) : 0;
    leaks->block_count -= block != 0;
    if (heap)
        heap->held -= block & HEAVIEST;
    drop_block(leaks, block);
    return NULL;
}

uint64_t leaks_held(const struct leaks *leaks, uint32_t pid)
{
    const struct heap *heap = map_get_pointer(&leaks->processes, pid);
    return heap ? heap->held : 0;
}

/* What a process held when it ended stays in the sums. */
static struct error *forget_ended_processes(struct leaks *leaks, struct collector *collector)
{
    const struct recording *recording = collector->recording;
    cleanup_vector u32_vector ended = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&leaks->processes, &position));) {
        struct heap *heap = map_value_pointer(slot->value);
        if (procfs_task_exists((uint32_t)slot->key))
            heap->gone_at = 0;
        else if (!heap->gone_at)
            heap->gone_at = recording_now(recording);
        else if (heap->gone_at < recording->time)
            TRY_ALLOC(vector_push(&ended, (uint32_t)slot->key));
    }
    vector_for_each (pid, &ended) {
        struct heap *heap = map_value_pointer(take(&leaks->processes, *pid));
        position = 0;
        for (const struct map_slot *block; (block = map_next(&heap->blocks, &position));)
            programs_forget_block(programs_of(collector->backend), *pid, block->key);
        leaks->block_count -= heap->blocks.count;
        heap_destroy(heap);
    }
    return NULL;
}

struct error *leaks_update(struct leaks *leaks, struct collector *collector, size_t which)
{
    const struct recording *recording = collector->recording;
    if (!recording->finished)
        TRY(forget_ended_processes(leaks, collector));
    if (!leaks->changed && !recording->finished)
        return NULL;
    leaks->changed = false;
    event_clear(collector_event(collector, which));
    for (uint32_t handle = 1; handle < leaks->weights.count; handle++) {
        struct sample row = {recording->time, leaks->weights.items[handle],
                             leaks->handles.stacks.items[handle],
                             leaks->handles.threads.items[handle], CPU_UNKNOWN};
        if (row.weight)
            profile_add_sample(recording->profile, collector->accounts[which].event, &row);
    }
    return NULL;
}
