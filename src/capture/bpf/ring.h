/* The reading end of the eBPF programs' ring buffer. */
#pragma once

#include "base/buffer.h"

/* A zeroed one is closed, and always empty. */
struct packet;

enum { SMALL_PACKET = 4096 }; /* is prefetched whole */

struct packet_ring {
    uint64_t *consumer;
    const uint64_t *producer;
    const char *data; /* mapped twice in a row, so that no packet wraps */
    size_t size;
};

/* Call packet_ring_deinit whatever the outcome. */
must_check struct error *packet_ring_init(struct packet_ring *ring, int fd, size_t size);
void packet_ring_deinit(struct packet_ring *ring);

/* The bytes that wait to be read. */
size_t packet_ring_backlog(const struct packet_ring *ring);
/*
 * Moves whole packets to the end of PACKETS, each to a multiple of 8, and their times to the end of
 * TIMES. It stops once PACKETS has grown by ENOUGH bytes.
 */
void packet_ring_read(struct packet_ring *ring, size_t enough, struct buffer *packets,
                      struct buffer *times);

/*
 * The next packet, where it lies in the ring, if it is ready and has LEAST bytes or more; or NULL.
 * Nothing more may be read until packet_ring_skip has moved past it.
 */
const struct packet *packet_ring_peek(const struct packet_ring *ring, size_t least);
void packet_ring_skip(struct packet_ring *ring);

/*
 * Waiting for memory is most of what a sample costs. The packet that follows the SIZE bytes at
 * PACKET is taken to be as long; a prefetch past the end does no harm. At most MOST bytes are
 * fetched.
 */
static inline void prefetch_next_packet(const void *packet, size_t size, size_t most)
{
    enum { CACHE_LINE = 64 };
    for (size_t ahead = 0; ahead < MIN(size, most); ahead += CACHE_LINE)
        __builtin_prefetch((const char *)packet + size + ahead, 0, 0);
}
