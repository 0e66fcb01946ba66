/*
 * The thread that empties the kernel's rings into memory, so that nothing is lost while the
 * profile's thread is busy with a large binary. It does nothing but copy.
 */
#pragma once

#include "capture/bpf/ring.h"
#include "capture/perf/rings.h"

struct batch {
    struct buffer packets;     /* from the eBPF programs */
    const struct packet *lent; /* in their stead: one large packet, still in its ring; or NULL */
    struct buffer times;       /* theirs, as 64-bit numbers, to be compared without fetching them */
    struct buffer samples, tasks; /* from the two sets of perf_event rings */
};

struct drain_options {
    int packet_fd; /* of the eBPF ring buffer, or -1 */
    size_t packet_ring_size;
    /*
     * Packets stay in their ring until they are taken, a few at a time, unless it begins to fill.
     * A deep stack is then not copied at all: the unwinder needs few of its words.
     */
    bool lazy;
    struct ring_set *samples, *tasks;
    size_t limit;       /* with this many bytes waiting, the rings are left to fill */
    uint32_t frequency; /* of the samples, if timers take them all; or 0 */
    uint64_t tick;      /* not 0: ask to be polled this often */
};

struct drain;

must_check struct error *drain_create(const struct drain_options *options, struct drain **result);
void drain_destroy(struct drain *drain);

/* Readable when there is something to take. */
int drain_fd(const struct drain *drain);
/* Makes drain_fd readable when FD becomes so. */
must_check struct error *drain_watch(struct drain *drain, int fd);
/* Makes drain_fd readable soon after TIME, by clock_now. 0 cancels that. */
void drain_wake_at(struct drain *drain, uint64_t time);
/* Until this time by clock_now, drain_fd is readable within a millisecond of each sample. */
void drain_hurry(struct drain *drain, uint64_t until);
/* Replaces BATCH with all that was written before this call; if lazy, with some or no packets. */
must_check struct error *drain_take(struct drain *drain, struct batch *batch);
/* Replaces only BATCH's packets, with the next ones. */
must_check struct error *drain_take_packets(struct drain *drain, struct batch *batch);
/* Gives back a packet that was lent. Until then, none is moved out of the ring. */
void drain_return_packet(struct drain *drain, struct batch *batch);
void batch_deinit(struct batch *batch);
