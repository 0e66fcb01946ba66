#include "capture/bpf/ring.h"

#include "capture/bpf/kernel/shared.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>

enum { HEAD_BYTES = 2048 }; /* of a packet: all but its stack, and the innermost frames */

/* The kernel's layout: a page with the consumer's position, one with the producer's, the data. */
struct error *packet_ring_init(struct packet_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    ring->size = size;
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (consumer == MAP_FAILED)
        return error_from_errno(errno, "cannot map the eBPF ring buffer");
    ring->consumer = consumer;
    void *producer = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (producer == MAP_FAILED)
        return error_from_errno(errno, "cannot map the eBPF ring buffer");
    ring->producer = producer;
    ring->data = (const char *)producer + page;
    return NULL;
}

void packet_ring_deinit(struct packet_ring *ring)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (ring->consumer)
        munmap(ring->consumer, page);
    if (ring->producer)
        munmap((void *)ring->producer, page + 2 * ring->size);
}

size_t packet_ring_backlog(const struct packet_ring *ring)
{
    return ring->data ? __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE) - *ring->consumer : 0;
}

void packet_ring_read(struct packet_ring *ring, size_t enough, struct buffer *packets,
                      struct buffer *times)
{
    if (!ring->data)
        return;
    uint64_t end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE), position = *ring->consumer;
    for (size_t limit = packets->length + enough; position < end && packets->length < limit;) {
        const char *header = ring->data + (position & (ring->size - 1));
        uint32_t state = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (state & BPF_RINGBUF_BUSY_BIT)
            break;
        size_t size = state & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        const struct packet *packet = (const void *)(header + BPF_RINGBUF_HDR_SZ);
        if (!(state & BPF_RINGBUF_DISCARD_BIT)) {
            prefetch_next_packet(packet, size, SMALL_PACKET);
            buffer_append(times, &packet->time, sizeof(packet->time));
            buffer_append(packets, packet, (MIN(size, packet->size) + 7) & ~(size_t)7);
        }
        position += (BPF_RINGBUF_HDR_SZ + size + 7) & ~(size_t)7;
        __atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
    }
}

static const uint32_t *next_header(const struct packet_ring *ring)
{
    return (const uint32_t *)(ring->data + (*ring->consumer & (ring->size - 1)));
}

const struct packet *packet_ring_peek(const struct packet_ring *ring, size_t least)
{
    if (!packet_ring_backlog(ring))
        return NULL;
    uint32_t state = __atomic_load_n(next_header(ring), __ATOMIC_ACQUIRE);
    if (state & (BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT) || state < least)
        return NULL;
    const void *packet = (const char *)next_header(ring) + BPF_RINGBUF_HDR_SZ;
    prefetch_next_packet(packet, state, HEAD_BYTES);
    return packet;
}

void packet_ring_skip(struct packet_ring *ring)
{
    size_t size = (BPF_RINGBUF_HDR_SZ + *next_header(ring) + 7) & ~(size_t)7;
    __atomic_store_n(ring->consumer, *ring->consumer + size, __ATOMIC_RELEASE);
}
