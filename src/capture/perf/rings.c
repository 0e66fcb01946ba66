#include "capture/perf/rings.h"

#include "base/clock.h"
#include "capture/perf/perf_open.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    LARGEST_SAMPLE_RING = 8 << 20,
    SMALLEST_SAMPLE_RING = 32 << 10,
    ALL_SAMPLE_RINGS = 64 << 20,
    LARGEST_TASK_RING = 512 << 10,
    ALL_TASK_RINGS = 16 << 20,
    SMALLEST_STACK_COPY = 8 << 10,
    /* Beside a stack copy: a call chain and registers, or a path. And a switch, after a loss. */
    LARGEST_OTHER_FIELDS = 4400,
    SMALL_RECORDS = 128,
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* If the limit on locked memory does not allow it, the error has the number EPERM. */
static struct error *ring_set_init(struct ring_set *set, const u32_vector *cpus, size_t size)
{
    set->size = MAX(size, page_size());
    /* The owners never count. They exist so that a ring depends on no task of the target. */
    struct perf_event_attr attr = perf_dummy_attr();
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(set->size / 8);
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

struct error *open_largest_rings(const u32_vector *cpus, uint64_t rate, struct ring_set *tasks,
                                 struct ring_set *samples)
{
    size_t size = LARGEST_SAMPLE_RING, task_size = LARGEST_TASK_RING;
    /* A second of the largest samples is plenty. */
    while (samples && size > SMALLEST_SAMPLE_RING &&
           (size * cpus->count > ALL_SAMPLE_RINGS || (size > 1 << 20 && size > rate << 16)))
        size /= 2;
    while (task_size * cpus->count > ALL_TASK_RINGS && task_size > SMALLEST_SAMPLE_RING)
        task_size /= 2;
    for (;; size /= 2) {
        struct error *error = ring_set_init(tasks, cpus, MIN(size / 8, task_size));
        if (!error && samples)
            error = ring_set_init(samples, cpus, size);
        if (!error)
            break;
        ring_set_deinit(tasks);
        if (samples)
            ring_set_deinit(samples);
        if (error->code != ERROR_SYSTEM || (error->number != EPERM && error->number != ENOMEM))
            return error;
        if (size <= SMALLEST_SAMPLE_RING)
            return error_add_remedy(error, "the limit on locked memory is used up: raise it with "
                                           "`ulimit -l`, or end other profilers");
        error_destroy(error);
    }
    /* A ring must last through the 16 ms that a busy machine may keep its reader waiting. */
    size_t copy = size / MAX(16, rate * 16 / 1000) / 1024 * 1024;
    if (samples)
        samples->stack_copy = (uint32_t)CLAMP(copy, SMALLEST_STACK_COPY, LARGEST_STACK_COPY);
    return NULL;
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

/* But for TAIL more bytes, a sample ends with its copy's size, the copy, and how much is filled. */
static void append_sample(struct ring_view ring, uint64_t position, struct perf_event_header header,
                          size_t copy, size_t tail, struct buffer *out)
{
    const size_t word = sizeof(uint64_t);
    size_t fields = header.size - copy - 2 * word - tail;
    uint64_t last = position + header.size - word - tail, filled = word_at(ring, last);
    if (header.size < copy + 3 * word + tail || word_at(ring, position + fields) != copy ||
        filled + 2 * word > copy) {
        append_range(ring, position, header.size, out);
        return;
    }
    /* A copy that is not full is how a reader knows that it was not cut. */
    uint64_t kept = (filled / word + 1) * word;
    header.size = (uint16_t)(fields + kept + 2 * word + tail);
    buffer_append(out, &header, sizeof(header));
    append_range(ring, position + word, fields - word, out);
    buffer_append(out, &kept, word);
    append_range(ring, position + fields + word, kept, out);
    append_range(ring, last, word + tail, out);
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
                append_sample(view, tail, header, set->stack_copy,
                              sizeof(uint64_t) * (size_t)__builtin_popcountll(set->last_fields),
                              out);
            else
                append_range(view, tail, header.size, out);
        }
        /* The kernel may have filled the rest meanwhile. */
        size_t room = set->size - (size_t)(__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) -
                                           control->data_tail);
        bool was_full = head != control->data_tail && room < set->stack_copy + LARGEST_OTHER_FIELDS;
        __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
        if (was_full) {
            struct full_ring mark = {
                {RING_WAS_FULL, 0, sizeof(mark)}, clock_now(), room < SMALL_RECORDS};
            buffer_append(out, &mark, sizeof(mark));
        }
    }
}
