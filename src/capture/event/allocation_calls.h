/* Sampled calls of an allocator that may yet fail. Each counts only once it is granted. */
#pragma once

#include "capture/recording.h"

struct allocation_call {
    struct sample row;
    uint64_t size;    /* that it asked for */
    uint64_t gone_at; /* when its thread was first found to have ended */
};

/* A zeroed one is ready for allocation_calls_init. */
struct allocation_calls {
    struct capture *capture;
    struct source *source;
    size_t which; /* of the source's events */
    struct handles places;
    VECTOR(struct allocation_call) calls; /* by place */
    struct map by_thread;                 /* places, by tid */
    uint64_t unseen_returns;
};

must_check struct error *allocation_calls_init(struct allocation_calls *calls,
                                               struct capture *capture, struct source *source,
                                               size_t which);
void allocation_calls_deinit(struct allocation_calls *calls);

/* Takes a sample of bpf/alloc.h, and counts it at once if no outcome is to follow. */
must_check struct error *allocation_calls_begin(struct allocation_calls *calls,
                                                const struct record *record, uint32_t stack,
                                                uint32_t thread);
/* Ends the call of the thread TID, and gives its row, whose weight is 0 if there is none. */
struct sample allocation_calls_end(struct allocation_calls *calls, uint32_t tid, bool granted);
/* Ends the calls whose outcome /proc shows, and all of them once the recording has finished. */
must_check struct error *allocation_calls_update(struct allocation_calls *calls);
