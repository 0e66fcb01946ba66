/*
 * Follows the sampled blocks of each process until they are freed, through fork, exec and exit, and
 * keeps the sums of `leaks` and the curves of `heap`.
 *
 * A forked child holds its parent's blocks too. They count for it in `heap` only once it shows that
 * it stays: most children call exec at once, and would double the peak for that moment. In `leaks`
 * a block counts once, for the process that allocated it.
 */
#pragma once

#include "capture/memory/block_table.h"
#include "capture/memory/curve_writer.h"
#include "capture/memory/leaks.h"

struct abandoned_block {
    uint32_t pid;
    uint64_t address;
};

typedef VECTOR(struct abandoned_block) abandoned_blocks;

/* A zeroed one is ready for holdings_init, and must not move. */
struct holdings {
    struct origins origins;
    struct block_pool pool;
    struct map processes; /* by pid */
    u32_vector waiting;   /* the children whose inheritance does not count yet, oldest first */
    /* What processes had allocated and not freed when they ended. The owner empties it. */
    abandoned_blocks abandoned;

    bool keeps_leaks, keeps_curves; /* the owner sets these, and each curve's `event` */
    struct leaks leaks;
    struct curve_writer curves[MEASURE_COUNT];
    /* What sampling has left in the bytes: of the leaks, of the heap now, and of it at worst. */
    double leak_variance, heap_variance, most_heap_variance;
};

must_check struct error *holdings_init(struct holdings *holdings, struct profile *profile);
void holdings_deinit(struct holdings *holdings);

/*
 * ROW has the block's time, stack and thread. SERIES is 0, or the same for the samples that one
 * thread draws from calls of one kind, which may each stand for very many. A loop that allocates
 * and frees would then seem to hold all those blocks at once. So if the sample before it has been
 * freed, a sample counts in the curves only for itself, until it is seen to outlive the next.
 */
must_check struct error *holdings_allocate(struct holdings *holdings, uint32_t pid,
                                           uint64_t address, const struct sample *row,
                                           const uint64_t amounts[MEASURE_COUNT], uint32_t series);
must_check struct error *holdings_free(struct holdings *holdings, uint32_t pid, uint64_t address,
                                       uint64_t time);
/* THREAD is the child's row in the profile. */
must_check struct error *holdings_fork(struct holdings *holdings, uint32_t parent_pid, uint32_t pid,
                                       uint32_t thread, uint64_t time);
must_check struct error *holdings_exec(struct holdings *holdings, uint32_t pid, uint64_t time);
must_check struct error *holdings_exit(struct holdings *holdings, uint32_t pid, uint64_t time);

/* Call it when TIME has come, before whatever happens then. */
must_check struct error *holdings_advance(struct holdings *holdings, uint64_t time);
/* Ends the processes that are gone although no exit was seen. All is known up to TIME. */
must_check struct error *holdings_sweep(struct holdings *holdings, uint64_t time, uint64_t now);

/* The bytes of the blocks that a process has allocated and still holds. */
uint64_t holdings_bytes(const struct holdings *holdings, uint32_t pid);
