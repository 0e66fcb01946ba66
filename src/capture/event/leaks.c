#include "capture/event/leaks.h"

#include "base/clock.h"
#include "ingest/procfs.h"

/* A block is one word: its place, above its weight. */
enum { WEIGHT_BITS = ALLOC_SIZE_BITS + 1 };
#define HEAVIEST ((UINT64_C(1) << WEIGHT_BITS) - 1)

struct heap {
    struct map blocks; /* by address */
    uint64_t gone_at;  /* when its process was first found to have ended */
};

struct error *leaks_init(struct leaks *leaks, struct profile *profile)
{
    return handles_init(&leaks->places, profile);
}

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
    handles_deinit(&leaks->places);
}

static uint64_t origin_of(const struct leaks *leaks, uint32_t place)
{
    return pack_pair(leaks->places.stacks.items[place], leaks->places.threads.items[place]);
}

static struct error *follow_compaction(struct leaks *leaks)
{
    if (likely(leaks->epoch == leaks->places.profile->epoch))
        return NULL;
    leaks->epoch = leaks->places.profile->epoch;
    map_deinit(&leaks->by_origin);
    for (uint32_t place = 1; place < leaks->weights.count; place++)
        if (leaks->weights.items[place])
            TRY_ALLOC(map_set(&leaks->by_origin, origin_of(leaks, place), place));
    return NULL;
}

static struct error *add_block(struct leaks *leaks, uint32_t stack, uint32_t thread,
                               uint64_t weight, uint64_t *block)
{
    uint64_t *known = map_insert(&leaks->by_origin, pack_pair(stack, thread));
    TRY_ALLOC(known);
    uint32_t place = (uint32_t)*known;
    TRY(handles_set(&leaks->places, &place, stack, thread));
    if (place >> (64 - WEIGHT_BITS))
        return error_create(ERROR_FAILED, "memory is held by more stacks than leaks can tell "
                                          "apart; raise --alloc-interval");
    TRY_ALLOC(vector_resize(&leaks->weights, leaks->places.stacks.count));
    *known = place;
    weight = MIN(weight, HEAVIEST);
    leaks->weights.items[place] += weight;
    *block = (uint64_t)place << WEIGHT_BITS | weight;
    return NULL;
}

/* Accepts a block of 0. */
static void drop_block(struct leaks *leaks, uint64_t block)
{
    uint32_t place = (uint32_t)(block >> WEIGHT_BITS);
    if (!place || (leaks->weights.items[place] -= block & HEAVIEST))
        return;
    map_remove(&leaks->by_origin, origin_of(leaks, place));
    handles_release(&leaks->places, &place);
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
    drop_block(leaks, *slot);
    *slot = block;
    return NULL;
}

struct error *leaks_add(struct leaks *leaks, uint32_t pid, uint64_t address,
                        const struct sample *row)
{
    TRY(follow_compaction(leaks));
    leaks->changed = true;
    uint64_t block = 0;
    TRY(add_block(leaks, row->stack, row->thread, row->weight, &block));
    return give_address(leaks, pid, address, block);
}

struct error *leaks_remove(struct leaks *leaks, uint32_t pid, uint64_t address)
{
    TRY(follow_compaction(leaks));
    leaks->changed = true;
    struct heap *heap = map_get_pointer(&leaks->processes, pid);
    uint64_t block = heap ? take(&heap->blocks, address) : 0;
    leaks->block_count -= block != 0;
    drop_block(leaks, block);
    return NULL;
}

/* What a process held when it ended stays in the sums. */
static struct error *forget_ended_processes(struct leaks *leaks, struct capture *capture)
{
    cleanup_vector u32_vector ended = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&leaks->processes, &position));) {
        struct heap *heap = map_value_pointer(slot->value);
        if (procfs_task_exists((uint32_t)slot->key))
            heap->gone_at = 0;
        else if (!heap->gone_at)
            heap->gone_at = capture_now(capture);
        else if (heap->gone_at < capture->time)
            TRY_ALLOC(vector_push(&ended, (uint32_t)slot->key));
    }
    vector_for_each (pid, &ended) {
        struct heap *heap = map_value_pointer(take(&leaks->processes, *pid));
        position = 0;
        for (const struct map_slot *block; (block = map_next(&heap->blocks, &position));)
            programs_forget_block(capture->programs, *pid, block->key);
        leaks->block_count -= heap->blocks.count;
        heap_destroy(heap);
    }
    return NULL;
}

struct error *leaks_update(struct leaks *leaks, struct capture *capture, size_t event)
{
    if (!capture->finished)
        TRY(forget_ended_processes(leaks, capture));
    if (!leaks->changed && !capture->finished)
        return NULL;
    leaks->changed = false;
    event_clear(&capture->profile->events.items[event]);
    for (uint32_t place = 1; place < leaks->weights.count; place++) {
        struct sample row = {capture->time, leaks->weights.items[place],
                             leaks->places.stacks.items[place], leaks->places.threads.items[place],
                             CPU_UNKNOWN};
        if (row.weight)
            profile_add_sample(capture->profile, event, &row);
    }
    return NULL;
}
