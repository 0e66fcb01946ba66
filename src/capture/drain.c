#include "capture/drain.h"

#include "base/clock.h"
#include "base/os/thread.h"
#include "capture/bpf/kernel/shared.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

/*
 * A wake-up for each new mapping would cost the target an interrupt each time, and a JIT makes
 * thousands a second. So the thread looks for them: every few milliseconds while they keep coming,
 * since a short process's files must be opened before it has gone, and ever less often after that.
 * The eBPF programs wake it for an exec.
 */
enum {
    SHORTEST_PAUSE = 4,
    LONGEST_PAUSE = 32,
    LONGEST_PAUSE_WITH_PROGRAMS = 250
}; /* milliseconds */
enum {
    LIGHT_ROUND = 64 << 10, /* after so little work, it lets more gather */
    FEW_PACKETS = 64 << 10,
    LARGE_PACKET = 8 << 10,
    KEPT_CAPACITY = 4 << 20, /* the memory of a larger buffer, from a backlog, is given back */
};

struct drain {
    struct drain_options options;
    struct packet_ring packets;
    int epoll, ready, stop;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
    _Atomic uint64_t alarm;
    _Atomic uint64_t hurry_until;
    pthread_mutex_t lock; /* over `pending`, and the reading end of every ring */
    struct batch pending;
    bool lending;
};

static size_t pending_size(const struct drain *drain)
{
    const struct batch *pending = &drain->pending;
    return pending->packets.length + pending->samples.length + pending->tasks.length;
}

/* Gives the bytes that it moved. Sets *TASKS if some of them are about tasks. */
static size_t move_to_memory(struct drain *drain, bool *tasks)
{
    const struct drain_options *options = &drain->options;
    struct batch *pending = &drain->pending;
    pthread_mutex_lock(&drain->lock);
    size_t before = pending_size(drain), tasks_before = pending->tasks.length;
    if (before < options->limit) {
        if (!options->lazy ||
            (!drain->lending && packet_ring_backlog(&drain->packets) > drain->packets.size / 2))
            packet_ring_read(&drain->packets, options->limit - before, &pending->packets,
                             &pending->times);
        ring_set_drain(options->samples, &pending->samples);
    }
    if (tasks_before < options->limit)
        ring_set_drain(options->tasks, &pending->tasks);
    *tasks = pending->tasks.length > tasks_before;
    size_t moved = pending_size(drain) - before;
    pthread_mutex_unlock(&drain->lock);
    return moved;
}

/* A process that ends well within one period is seldom sampled, and not worth the hurry. */
static uint64_t shortest_pause(const struct drain *drain)
{
    uint32_t frequency = drain->options.frequency;
    return CLAMP(frequency ? 480 / frequency : 0, SHORTEST_PAUSE, LONGEST_PAUSE);
}

static int pause_after(const struct drain *drain, uint64_t last_tasks)
{
    uint64_t now = clock_now(), alarm = drain->alarm;
    if (now < drain->hurry_until)
        return 1;
    if (drain->options.tick)
        return (int)(drain->options.tick / MILLISECOND);
    uint64_t longest = drain->options.packet_fd < 0 ? LONGEST_PAUSE : LONGEST_PAUSE_WITH_PROGRAMS;
    /* An alarm that has gone off is about to be set anew. */
    if (alarm)
        longest = MIN(longest, alarm > now ? (alarm - now) / MILLISECOND + 1 : 2 * LONGEST_PAUSE);
    return (int)MIN(MAX((now - last_tasks) / MILLISECOND / 4, shortest_pause(drain)), longest);
}

static void *run_drain(void *argument)
{
    struct drain *drain = argument;
    bool tick = drain->options.tick;
    for (uint64_t last_tasks = clock_now(); !drain->stopping;) {
        struct epoll_event events[64];
        int pause = pause_after(drain, last_tasks);
        bool hurried = clock_now() < drain->hurry_until, tasks;
        bool woken = epoll_wait(drain->epoll, events, ARRAY_SIZE(events), pause) > 0;
        size_t moved = move_to_memory(drain, &tasks);
        if (tasks)
            last_tasks = clock_now();
        uint64_t alarm = drain->alarm;
        if (woken || tasks || tick || moved >= (hurried ? 1 : LIGHT_ROUND) ||
            (alarm && clock_now() >= alarm))
            wakeup_send(drain->ready);
        if (woken && tasks && !hurried && moved < LIGHT_ROUND)
            poll(&(struct pollfd){drain->stop, POLLIN, 0}, 1, (int)shortest_pause(drain));
    }
    return NULL;
}

void drain_hurry(struct drain *drain, uint64_t until)
{
    drain->hurry_until = until;
}

struct error *drain_watch(struct drain *drain, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    if (fd >= 0 && epoll_ctl(drain->epoll, EPOLL_CTL_ADD, fd, &event) != 0)
        return error_from_errno(errno, "cannot wait for samples");
    return NULL;
}

static struct error *start_drain(struct drain *drain)
{
    const struct drain_options *options = &drain->options;
    drain->epoll = epoll_create1(EPOLL_CLOEXEC);
    drain->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (drain->epoll < 0 || drain->ready < 0 || drain->stop < 0)
        return error_from_errno(errno, "cannot wait for samples");
    if (options->packet_fd >= 0)
        TRY(packet_ring_init(&drain->packets, options->packet_fd, options->packet_ring_size));
    TRY(drain_watch(drain, drain->stop));
    TRY(drain_watch(drain, options->packet_fd));
    vector_for_each (ring, &options->samples->rings)
        TRY(drain_watch(drain, ring->fd));
    vector_for_each (ring, &options->tasks->rings)
        TRY(drain_watch(drain, ring->fd));
    TRY(thread_start("wick-drain", run_drain, drain, &drain->thread));
    drain->started = true;
    return NULL;
}

struct error *drain_create(const struct drain_options *options, struct drain **result)
{
    struct drain *drain = calloc(1, sizeof(*drain));
    TRY_ALLOC(drain);
    drain->options = *options;
    pthread_mutex_init(&drain->lock, NULL);
    struct error *error = start_drain(drain);
    if (error)
        drain_destroy(drain);
    else
        *result = drain;
    return error;
}

void drain_destroy(struct drain *drain)
{
    if (!drain)
        return;
    if (drain->started) {
        drain->stopping = true;
        wakeup_send(drain->stop);
        pthread_join(drain->thread, NULL);
    }
    packet_ring_deinit(&drain->packets);
    close_pointer(&drain->epoll);
    close_pointer(&drain->ready);
    close_pointer(&drain->stop);
    pthread_mutex_destroy(&drain->lock);
    batch_deinit(&drain->pending);
    free(drain);
}

void drain_wake_at(struct drain *drain, uint64_t time)
{
    drain->alarm = time;
}

int drain_fd(const struct drain *drain)
{
    return drain->ready;
}

/* Gives TAKEN what is PENDING, and PENDING the memory that TAKEN had. */
static void hand_over(struct buffer *pending, struct buffer *taken)
{
    struct buffer spare = *taken;
    *taken = *pending;
    if (spare.capacity > KEPT_CAPACITY) {
        buffer_deinit(&spare);
        spare = (struct buffer){0};
    }
    buffer_clear(&spare);
    *pending = spare;
}

static void take_packets(struct drain *drain, struct batch *batch, bool from_ring)
{
    struct batch *pending = &drain->pending;
    if (from_ring && (!drain->options.lazy || !pending->packets.length))
        packet_ring_read(&drain->packets, drain->options.lazy ? FEW_PACKETS : drain->options.limit,
                         &pending->packets, &pending->times);
    hand_over(&pending->packets, &batch->packets);
    hand_over(&pending->times, &batch->times);
}

static bool may_lend(const struct drain *drain)
{
    return drain->options.lazy && !drain->pending.packets.length &&
           packet_ring_peek(&drain->packets, LARGE_PACKET);
}

struct error *drain_take_packets(struct drain *drain, struct batch *batch)
{
    pthread_mutex_lock(&drain->lock);
    drain->lending = may_lend(drain);
    take_packets(drain, batch, !drain->lending);
    if (drain->lending) {
        batch->lent = packet_ring_peek(&drain->packets, LARGE_PACKET);
        buffer_append(&batch->times, &batch->lent->time, sizeof(batch->lent->time));
    }
    pthread_mutex_unlock(&drain->lock);
    TRY(buffer_check(&batch->packets));
    return buffer_check(&batch->times);
}

void drain_return_packet(struct drain *drain, struct batch *batch)
{
    if (!TAKE(batch->lent))
        return;
    pthread_mutex_lock(&drain->lock);
    packet_ring_skip(&drain->packets);
    drain->lending = false;
    pthread_mutex_unlock(&drain->lock);
}

/* Mappings come last: whatever a sample refers to was mapped before it, so it is there too. */
struct error *drain_take(struct drain *drain, struct batch *batch)
{
    wakeup_clear(drain->ready);
    pthread_mutex_lock(&drain->lock);
    take_packets(drain, batch, !may_lend(drain));
    ring_set_drain(drain->options.samples, &drain->pending.samples);
    ring_set_drain(drain->options.tasks, &drain->pending.tasks);
    hand_over(&drain->pending.samples, &batch->samples);
    hand_over(&drain->pending.tasks, &batch->tasks);
    pthread_mutex_unlock(&drain->lock);
    TRY(buffer_check(&batch->packets));
    TRY(buffer_check(&batch->times));
    TRY(buffer_check(&batch->samples));
    return buffer_check(&batch->tasks);
}

void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->packets);
    buffer_deinit(&batch->times);
    buffer_deinit(&batch->samples);
    buffer_deinit(&batch->tasks);
}
