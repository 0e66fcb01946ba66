#include "capture/perf/rings.h"

#include "capture/perf/perf_open.h"

#include <errno.h>
#include <sys/mman.h>

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

struct error *ring_set_init(struct ring_set *set, const u32_vector *cpus, size_t size,
                            size_t wake_bytes)
{
    set->size = MAX(size, page_size());
    /* The owners never count. They exist so that a ring depends on no task of the target. */
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)wake_bytes;
    vector_for_each (cpu, cpus) {
        TRY_ALLOC(vector_push(&set->rings, (struct perf_ring){*cpu, -1, NULL}));
        struct perf_ring *ring = vector_last(&set->rings);
        ring->fd = perf_open(&attr, 0, (int)*cpu, 0);
        if (ring->fd < 0)
            return perf_refusal(errno, "this process", false);
        void *memory =
            mmap(NULL, set->size + page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
        if (memory == MAP_FAILED)
            return error_from_errno(errno, "cannot map a buffer for samples");
        ring->memory = memory;
    }
    return NULL;
}

void ring_set_deinit(struct ring_set *set)
{
    vector_for_each (ring, &set->rings) {
        if (ring->memory)
            munmap(ring->memory, set->size + page_size());
        close_pointer(&ring->fd);
    }
    vector_deinit(&set->rings);
}

int ring_set_fd(const struct ring_set *set, uint32_t cpu)
{
    vector_for_each (ring, &set->rings)
        if (ring->cpu == cpu)
            return ring->fd;
    return -1;
}

struct ring_view {
    const char *data;
    size_t size;
};

static void append_range(struct ring_view ring, uint64_t position, size_t length,
                         struct buffer *out)
{
    size_t offset = position & (ring.size - 1), first = MIN(length, ring.size - offset);
    buffer_append(out, ring.data + offset, first);
    buffer_append(out, ring.data, length - first);
}

/* Records and their words are aligned, so a word never wraps. */
static uint64_t word_at(struct ring_view ring, uint64_t position)
{
    uint64_t word;
    memcpy(&word, ring.data + (position & (ring.size - 1)), sizeof(word));
    return word;
}

/* A sample ends with the size of its stack copy, the copy, and how much of that is filled. */
static void append_sample(struct ring_view ring, uint64_t position, struct perf_event_header header,
                          size_t copy, struct buffer *out)
{
    const size_t word = sizeof(uint64_t);
    size_t fields = header.size - copy - 2 * word;
    uint64_t filled = word_at(ring, position + header.size - word);
    if (header.size < copy + 3 * word || word_at(ring, position + fields) != copy ||
        filled + 2 * word > copy) {
        append_range(ring, position, header.size, out);
        return;
    }
    /* A copy that is not full is how a reader knows that it was not cut. */
    uint64_t kept = (filled / word + 1) * word;
    header.size = (uint16_t)(fields + kept + 2 * word);
    buffer_append(out, &header, sizeof(header));
    append_range(ring, position + word, fields - word, out);
    buffer_append(out, &kept, word);
    append_range(ring, position + fields + word, kept, out);
    buffer_append(out, &filled, word);
}

void ring_set_drain(struct ring_set *set, struct buffer *out)
{
    vector_for_each (ring, &set->rings) {
        struct perf_event_mmap_page *control = ring->memory;
        struct ring_view view = {(char *)ring->memory + page_size(), set->size};
        uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
        struct perf_event_header header;
        for (uint64_t tail = control->data_tail; tail < head; tail += header.size) {
            uint64_t first = word_at(view, tail);
            memcpy(&header, &first, sizeof(header));
            if (header.size < sizeof(header))
                break;
            if (header.type == PERF_RECORD_SAMPLE && set->stack_copy)
                append_sample(view, tail, header, set->stack_copy, out);
            else
                append_range(view, tail, header.size, out);
        }
        __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    }
}
