/* The margins are wide, since stacks, static data and an allocator's free lists are memory too. */
#include "capture/memory/growth.h"

#include "capture/backend.h"
#include "ingest/procfs.h"

enum { MARGIN_FACTOR = 2, MARGIN_BYTES = 32 << 20, BLOCK_OVERHEAD = 32 };

void growth_deinit(struct growth *growth)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&growth->processes, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&growth->processes);
}

static struct error *find_process(struct growth *growth, uint32_t pid,
                                  struct process_growth **result)
{
    *result = map_get_pointer(&growth->processes, pid);
    if (*result)
        return NULL;
    cleanup_free struct process_growth *created = calloc(1, sizeof(*created));
    TRY_ALLOC(created && map_set_pointer(&growth->processes, pid, created));
    *result = TAKE(created);
    return NULL;
}

static uint64_t unexplained(const struct process_growth *process)
{
    uint64_t explained = process->seen + process->overhead + process->inherited;
    uint64_t allowed = MARGIN_FACTOR * explained + MARGIN_BYTES;
    uint64_t grown = process->peak - process->first;
    return grown > allowed ? grown - allowed : 0;
}

static void keep_worst(struct process_growth *worst, const struct process_growth *process)
{
    if (unexplained(process) > unexplained(worst))
        *worst = *process;
}

struct error *growth_take_resident(struct growth *growth, const struct occurrence *occurrence)
{
    const struct resident_message *resident = &occurrence->message->resident;
    struct process_growth *process;
    TRY(find_process(growth, occurrence->pid, &process));
    if (process->program != resident->program) {
        keep_worst(&growth->worst, process);
        if (process->program)
            *process = (struct process_growth){0};
        process->program = resident->program;
        process->first = resident->bytes;
        process->inherited = resident->forked ? growth->most_explained : 0;
    }
    process->peak = MAX(process->peak, resident->bytes);
    memcpy(process->name, resident->name, COMM_SIZE);
    return NULL;
}

struct error *growth_take_allocation(struct growth *growth, const struct occurrence *call,
                                     const uint64_t *held)
{
    const struct allocation_message *allocation = &call->message->allocation;
    struct process_growth *process;
    TRY(find_process(growth, call->pid, &process));
    uint64_t blocks = MAX(allocation->weight / MAX(allocation->size, 1), 1);
    process->overhead += blocks * CLAMP(allocation->alignment, BLOCK_OVERHEAD, SMALLEST_PAGE);
    process->seen = MAX(process->seen, (held ? *held : process->seen) + allocation->weight);
    growth->most_explained = MAX(growth->most_explained, process->seen + process->overhead);
    return NULL;
}

static struct error *forget_ended_processes(struct growth *growth,
                                            const struct recording *recording)
{
    cleanup_vector u64_vector ended = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&growth->processes, &position));) {
        struct process_growth *process = map_value_pointer(slot->value);
        if (procfs_task_exists((uint32_t)slot->key))
            process->gone_at = 0;
        else if (!process->gone_at)
            process->gone_at = recording_now(recording);
        else if (process->gone_at < recording->time)
            TRY_ALLOC(vector_push(&ended, slot->key));
    }
    vector_for_each (pid, &ended) {
        cleanup_free struct process_growth *process = map_get_pointer(&growth->processes, *pid);
        keep_worst(&growth->worst, process);
        map_remove(&growth->processes, *pid);
    }
    return NULL;
}

/* What a process may have allocated with no sample to show for it: by chance, or through losses. */
static uint64_t unsampled_bytes(const struct collector *collector, uint64_t interval)
{
    enum { INTERVALS_BY_CHANCE = 8 };
    struct backend *backend = collector->backend;
    /* Each CPU carries some bytes over to its next sample. */
    size_t cpus = collector->recording->target.online.count;
    return (INTERVALS_BY_CHANCE + cpus) * interval +
           backend->type->count(backend, collector, 0).lost_weight;
}

struct error *growth_report(struct growth *growth, struct collector *collector, uint64_t interval,
                            bool sees_frees)
{
    struct recording *recording = collector->recording;
    TRY(forget_ended_processes(growth, recording));
    struct process_growth worst = growth->worst;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&growth->processes, &position));)
        keep_worst(&worst, map_value_pointer(slot->value));
    /* With only some CPUs or threads, most calls are left out on purpose. */
    bool missing = !recording->options->cpus.count && recording->target.follows_threads &&
                   unexplained(&worst) > MARGIN_FACTOR * unsampled_bytes(collector, interval);
    set_problem(
        recording, "unseen memory", collector->name,
        missing ? "the event page-faults shows the code that first touches that memory" : NULL,
        "the memory of %s grew by %s, but it was seen to %s only %s. The rest is missing: "
        "a garbage collector's heap, an unknown allocator, mmap, static data%s",
        worst.name, format_bytes((double)(worst.peak - worst.first)).text,
        sees_frees ? "hold" : "allocate", format_bytes((double)worst.seen).text,
        recording->target.kind == TARGET_COMMAND ? " or stacks"
                                                 : ", stacks, or blocks from before the recording");
    return NULL;
}
