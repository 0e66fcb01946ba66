/*
 * Holds the allocations that were seen in each process against how its memory grew. A heap that no
 * probe sees, such as a garbage collector's, shows as growth that those can't explain.
 */
#pragma once

#include "capture/collector.h"

struct process_growth {
    uint64_t program;     /* as in MESSAGE_RESIDENT; 0 until one has come */
    uint64_t first, peak; /* of its resident memory */
    uint64_t seen;        /* all that it allocated; if frees are seen, the most that it held */
    uint64_t overhead;    /* what an allocator may have added to those blocks */
    uint64_t inherited;   /* what its parent may have allocated, and left for it to touch */
    uint64_t gone_at;     /* when it was first found to have ended */
    char name[COMM_SIZE + 1];
};

/* A zeroed one is empty. */
struct growth {
    struct map processes;        /* struct process_growth, by pid */
    struct process_growth worst; /* of the programs that have ended */
    uint64_t most_explained;     /* in any one process */
};

void growth_deinit(struct growth *growth);

/* Takes a MESSAGE_RESIDENT. */
must_check struct error *growth_take_resident(struct growth *growth,
                                              const struct occurrence *occurrence);
/* Takes a MESSAGE_ALLOCATION. HELD is what its process holds without it, or NULL if unknown. */
must_check struct error *
growth_take_allocation(struct growth *growth, const struct occurrence *call, const uint64_t *held);
/* Sets or clears the profile's problem, and forgets the processes that have ended. */
must_check struct error *growth_report(struct growth *growth, struct collector *collector,
                                       uint64_t interval, bool sees_frees);
