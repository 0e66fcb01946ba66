#include "capture/memory/holdings.h"

#include "base/clock.h"
#include "ingest/procfs.h"

/* A child stays if it lives this long without exec, allocates this much, or outlives its parent. */
#define STAYING_TIME (250 * MILLISECOND)
enum { STAYING_BYTES = 1 << 20 };
enum { MOST_SERIES = 1 << 16, SERIES_MASK = INT32_MAX };

struct process_heap {
    uint32_t pid, parent_pid;
    struct block_table *table;
    uint64_t bytes;     /* of its own blocks */
    uint64_t forked_at; /* the blocks from before are inherited; 0 if there are none */
    uint32_t heir;      /* an origin, whose thread the inherited blocks count for */
    bool waiting;
    struct map latest; /* the address of the last block of each series */
    uint64_t gone_at;  /* when it was first found to have ended */
    /* Of its earlier programs. The present one may have blocks at the same addresses. */
    abandoned_blocks abandoned;
};

/* A change of all the blocks of one process. */
struct visit {
    struct holdings *holdings;
    struct process_heap *process;
    uint64_t time;
};

struct error *holdings_init(struct holdings *holdings, struct profile *profile)
{
    holdings->pool.origins = holdings->leaks.origins = &holdings->origins;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        holdings->curves[measure].origins = &holdings->origins;
    return origins_init(&holdings->origins, profile);
}

static void destroy_process(struct holdings *holdings, struct process_heap *process)
{
    block_table_destroy(&holdings->pool, process->table);
    origins_release(&holdings->origins, process->heir);
    vector_deinit(&process->abandoned);
    map_deinit(&process->latest);
    free(process);
}

void holdings_deinit(struct holdings *holdings)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&holdings->processes, &position));)
        destroy_process(holdings, map_value_pointer(slot->value));
    map_deinit(&holdings->processes);
    vector_deinit(&holdings->waiting);
    vector_deinit(&holdings->abandoned);
    leaks_deinit(&holdings->leaks);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        curve_writer_deinit(&holdings->curves[measure]);
    block_pool_deinit(&holdings->pool);
    origins_deinit(&holdings->origins);
}

static struct process_heap *find_process(const struct holdings *holdings, uint32_t pid)
{
    return map_get_pointer(&holdings->processes, pid);
}

static struct error *add_process(struct holdings *holdings, uint32_t pid,
                                 struct process_heap **result)
{
    cleanup_free struct process_heap *created = calloc(1, sizeof(*created));
    TRY_ALLOC(created && map_set_pointer(&holdings->processes, pid, created));
    created->pid = pid;
    *result = TAKE(created);
    return NULL;
}

static bool is_inherited(const struct process_heap *process, const struct block *block)
{
    return block->time < process->forked_at;
}

/* A block that stands for itself alone has none. */
static double variance_of(const struct block *block)
{
    double bytes = (double)block->amounts[MEASURE_BYTES];
    return bytes * (bytes - bytes / (double)MAX(block->amounts[MEASURE_BLOCKS], 1));
}

static struct error *change_curves(const struct visit *visit, const struct block *block, int sign)
{
    struct holdings *holdings = visit->holdings;
    struct origins *origins = &holdings->origins;
    bool inherited = is_inherited(visit->process, block);
    if (!holdings->keeps_curves || (inherited && visit->process->waiting))
        return NULL;
    uint32_t origin = block->origin;
    if (inherited)
        TRY(origins_take(origins, origins->handles.stacks.items[origin],
                         origins->handles.threads.items[visit->process->heir], &origin));
    holdings->heap_variance += block->counts_alone ? 0 : sign * variance_of(block);
    holdings->most_heap_variance = MAX(holdings->most_heap_variance, holdings->heap_variance);
    uint64_t share = block->counts_alone ? block->amounts[MEASURE_BLOCKS] : 1;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        TRY(curve_writer_change(&holdings->curves[measure], origin,
                                block->amounts[measure] / share * (uint64_t)sign, visit->time));
    if (inherited)
        origins_release(origins, origin);
    return NULL;
}

/* SIGN is 1 for an allocation, and -1 for a free. */
static struct error *count_block(const struct visit *visit, const struct block *block, int sign)
{
    TRY(change_curves(visit, block, sign));
    if (is_inherited(visit->process, block))
        return NULL;
    visit->process->bytes += block->amounts[MEASURE_BYTES] * (uint64_t)sign;
    visit->holdings->leak_variance += sign * variance_of(block);
    return visit->holdings->keeps_leaks
               ? leaks_change(&visit->holdings->leaks, block->origin, block->amounts, sign)
               : NULL;
}

static void stop_waiting(struct holdings *holdings, struct process_heap *process)
{
    size_t kept = 0;
    vector_for_each (pid, &holdings->waiting)
        if (*pid != process->pid)
            holdings->waiting.items[kept++] = *pid;
    holdings->waiting.count = kept;
    process->waiting = false;
}

static struct error *inherit_block(void *context, uint64_t address, const struct block *block)
{
    (void)address;
    const struct visit *visit = context;
    return is_inherited(visit->process, block) ? change_curves(visit, block, 1) : NULL;
}

static struct error *count_inheritance(struct holdings *holdings, struct process_heap *process,
                                       uint64_t time)
{
    stop_waiting(holdings, process);
    return block_table_visit(&holdings->pool, process->table, inherit_block,
                             &(struct visit){holdings, process, time});
}

struct error *holdings_advance(struct holdings *holdings, uint64_t time)
{
    while (holdings->waiting.count) {
        struct process_heap *oldest = find_process(holdings, holdings->waiting.items[0]);
        if (oldest->forked_at + STAYING_TIME > time)
            break;
        TRY(count_inheritance(holdings, oldest, oldest->forked_at + STAYING_TIME));
    }
    return NULL;
}

/* Makes BLOCK the last of its series. If the one before is still held, both count in full. */
static struct error *continue_series(const struct visit *visit, uint64_t address,
                                     struct block *block)
{
    struct process_heap *process = visit->process;
    struct block_pool *pool = &visit->holdings->pool;
    /* Those of threads that have ended would pile up. */
    if (process->latest.count >= MOST_SERIES)
        map_deinit(&process->latest);
    uint64_t *latest = map_insert(&process->latest, block->series);
    TRY_ALLOC(latest);
    uint64_t previous = *latest;
    *latest = address;
    const struct block *found =
        previous && previous != address ? block_table_find(pool, process->table, previous) : NULL;
    bool overlaps = found && found->series == block->series;
    block->counts_alone = previous && !overlaps && block->amounts[MEASURE_BLOCKS] > 1;
    if (!overlaps || !found->counts_alone)
        return NULL;
    struct block whole = *found;
    TRY(change_curves(visit, &whole, -1));
    whole.counts_alone = false;
    TRY(change_curves(visit, &whole, 1));
    return block_table_set(pool, &process->table, previous, &whole);
}

struct error *holdings_allocate(struct holdings *holdings, uint32_t pid, uint64_t address,
                                const struct sample *row, const uint64_t amounts[MEASURE_COUNT],
                                uint32_t series)
{
    struct process_heap *process = find_process(holdings, pid);
    if (!process)
        TRY(add_process(holdings, pid, &process));
    struct visit visit = {holdings, process, row->time};
    /* An address that is given out again was freed, whether or not that was seen. */
    const struct block *old = block_table_find(&holdings->pool, process->table, address);
    if (old)
        TRY(count_block(&visit, old, -1));
    struct block block = {{amounts[MEASURE_BYTES], amounts[MEASURE_BLOCKS]},
                          MAX(row->time, process->forked_at),
                          .series = series & SERIES_MASK};
    if (series && holdings->keeps_curves)
        TRY(continue_series(&visit, address, &block));
    TRY(origins_take(&holdings->origins, row->stack, row->thread, &block.origin));
    TRY(block_table_set(&holdings->pool, &process->table, address, &block));
    origins_release(&holdings->origins, block.origin);
    TRY(count_block(&visit, &block, 1));
    bool stays = process->waiting && process->bytes >= STAYING_BYTES;
    return stays ? count_inheritance(holdings, process, row->time) : NULL;
}

struct error *holdings_free(struct holdings *holdings, uint32_t pid, uint64_t address,
                            uint64_t time)
{
    struct process_heap *process = find_process(holdings, pid);
    const struct block *block =
        process ? block_table_find(&holdings->pool, process->table, address) : NULL;
    /* A free that comes late was of an earlier block at this address. */
    if (!block || block->time > time)
        return NULL;
    TRY(count_block(&(struct visit){holdings, process, time}, block, -1));
    return block_table_set(&holdings->pool, &process->table, address, NULL);
}

static struct error *abandon_block(void *context, uint64_t address, const struct block *block)
{
    const struct visit *visit = context;
    struct process_heap *process = visit->process;
    if (!is_inherited(process, block))
        TRY_ALLOC(
            vector_push(&process->abandoned, (struct abandoned_block){process->pid, address}));
    return change_curves(visit, block, -1);
}

/* The children of a process that was itself waiting wait on for their grandparent. */
static struct error *leave_children(struct holdings *holdings, const struct process_heap *parent,
                                    uint64_t time)
{
    for (size_t i = holdings->waiting.count; i--;) {
        struct process_heap *child = find_process(holdings, holdings->waiting.items[i]);
        if (child->parent_pid == parent->pid && parent->waiting)
            child->parent_pid = parent->parent_pid;
        else if (child->parent_pid == parent->pid)
            TRY(count_inheritance(holdings, child, time));
    }
    return NULL;
}

struct error *holdings_exec(struct holdings *holdings, uint32_t pid, uint64_t time)
{
    struct process_heap *process = find_process(holdings, pid);
    if (!process)
        return NULL;
    /* A child that only calls exec should cost nothing, however much its parent holds. */
    if (process->bytes || (process->forked_at && !process->waiting && holdings->keeps_curves))
        TRY(block_table_visit(&holdings->pool, process->table, abandon_block,
                              &(struct visit){holdings, process, time}));
    TRY(leave_children(holdings, process, time));
    stop_waiting(holdings, process);
    block_table_destroy(&holdings->pool, TAKE(process->table));
    process->bytes = process->forked_at = 0;
    return NULL;
}

struct error *holdings_exit(struct holdings *holdings, uint32_t pid, uint64_t time)
{
    struct process_heap *process = find_process(holdings, pid);
    if (!process)
        return NULL;
    TRY(holdings_exec(holdings, pid, time));
    vector_for_each (block, &process->abandoned)
        TRY_ALLOC(vector_push(&holdings->abandoned, *block));
    map_remove(&holdings->processes, pid);
    destroy_process(holdings, process);
    return NULL;
}

struct error *holdings_fork(struct holdings *holdings, uint32_t parent_pid, uint32_t pid,
                            uint32_t thread, uint64_t time)
{
    TRY(holdings_exit(holdings, pid, time));
    struct process_heap *parent = find_process(holdings, parent_pid), *child;
    if (!parent || !holdings->keeps_curves)
        return NULL;
    TRY(add_process(holdings, pid, &child));
    TRY(block_table_fork(&holdings->pool, &parent->table, &child->table));
    TRY(origins_take(&holdings->origins, 0, thread, &child->heir));
    TRY_ALLOC(vector_push(&holdings->waiting, pid));
    child->parent_pid = parent_pid;
    /* Later than any block that it inherits, even if this fork is seen late. */
    child->forked_at = MAX(holdings->curves[MEASURE_BYTES].last_change, parent->forked_at) + 1;
    child->forked_at = MAX(child->forked_at, time);
    child->waiting = true;
    return NULL;
}

struct error *holdings_sweep(struct holdings *holdings, uint64_t time, uint64_t now)
{
    cleanup_vector u32_vector ended = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&holdings->processes, &position));) {
        struct process_heap *process = map_value_pointer(slot->value);
        if (procfs_task_exists(process->pid))
            process->gone_at = 0;
        else if (!process->gone_at)
            process->gone_at = now;
        else if (process->gone_at < time)
            TRY_ALLOC(vector_push(&ended, process->pid));
    }
    vector_for_each (pid, &ended)
        TRY(holdings_exit(holdings, *pid, find_process(holdings, *pid)->gone_at));
    return NULL;
}

uint64_t holdings_bytes(const struct holdings *holdings, uint32_t pid)
{
    const struct process_heap *process = find_process(holdings, pid);
    return process ? process->bytes : 0;
}
