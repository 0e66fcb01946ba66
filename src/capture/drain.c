#include "capture/drain.h"

#include "base/clock.h"
#include "base/os/thread.h"
#include "capture/bpf/kernel/shared.h"
#include "capture/bpf/libbpf_log.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    /* New mappings wake the thread one by one. After so little work, it lets them gather. */
    LIGHT_ROUND = 64 << 10,
    PAUSE_MILLISECONDS = 4,
    /* The memory of a larger batch, from a moment of backlog, is given back. */
    KEPT_CAPACITY = 8 << 20,
};

struct drain {
    struct drain_options options;
    struct ring_buffer *messages;
    int epoll, ready, stop;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
    pthread_mutex_t lock; /* over `pending`, and the reading end of every ring */
    struct batch pending;
    size_t round_limit;
};

static int copy_message(void *context, void *data, size_t size)
{
    struct drain *drain = context;
    struct buffer *out = &drain->pending.messages;
    const struct message *message = data;
    prefetch_next_message(message, size);
    buffer_append(&drain->pending.times, &message->time, sizeof(message->time));
    buffer_append(out, message, MIN(size, message->size));
    buffer_append(out, "\0\0\0\0\0\0\0", -out->length % 8);
    /* libbpf would go on for as long as the kernel keeps up with it. */
    return out->length > drain->round_limit ? -1 : 0;
}

static size_t pending_size(const struct drain *drain)
{
    return drain->pending.messages.length + drain->pending.records.length;
}

/* Mappings come last: whatever a sample refers to was mapped before it, so it is there too. */
static void empty_rings(struct drain *drain)
{
    drain->round_limit = drain->pending.messages.length + drain->options.limit;
    if (drain->messages)
        ring_buffer__consume(drain->messages);
    ring_set_drain(drain->options.samples, &drain->pending.records);
    ring_set_drain(drain->options.tasks, &drain->pending.records);
}

static void *run_drain(void *argument)
{
    struct drain *drain = argument;
    int timeout = drain->options.tick ? (int)(drain->options.tick / MILLISECOND) : -1;
    while (!drain->stopping) {
        struct epoll_event events[64];
        epoll_wait(drain->epoll, events, ARRAY_SIZE(events), timeout);
        pthread_mutex_lock(&drain->lock);
        size_t before = pending_size(drain);
        if (before < drain->options.limit)
            empty_rings(drain);
        else
            ring_set_drain(drain->options.tasks, &drain->pending.records);
        size_t moved = pending_size(drain) - before;
        pthread_mutex_unlock(&drain->lock);
        wakeup_send(drain->ready);
        if (moved < LIGHT_ROUND)
            poll(&(struct pollfd){drain->stop, POLLIN, 0}, 1, PAUSE_MILLISECONDS);
    }
    return NULL;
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
    if (options->message_ring >= 0) {
        libbpf_print_fn_t printer = libbpf_log_mute();
        drain->messages = ring_buffer__new(options->message_ring, copy_message, drain, NULL);
        libbpf_log_restore(printer);
        if (!drain->messages)
            return error_from_errno(errno, "cannot map the eBPF ring buffer");
    }
    TRY(drain_watch(drain, drain->stop));
    TRY(drain_watch(drain, options->message_ring));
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
    batch_prepare(&drain->pending, options->usual);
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
    ring_buffer__free(drain->messages);
    close_pointer(&drain->epoll);
    close_pointer(&drain->ready);
    close_pointer(&drain->stop);
    pthread_mutex_destroy(&drain->lock);
    batch_deinit(&drain->pending);
    free(drain);
}

int drain_fd(const struct drain *drain)
{
    return drain->ready;
}

struct error *drain_take(struct drain *drain, struct batch *batch)
{
    if (batch->messages.capacity + batch->records.capacity > KEPT_CAPACITY)
        batch_deinit(batch);
    buffer_clear(&batch->messages);
    buffer_clear(&batch->times);
    buffer_clear(&batch->records);
    wakeup_clear(drain->ready);
    pthread_mutex_lock(&drain->lock);
    empty_rings(drain);
    struct batch full = drain->pending;
    drain->pending = *batch;
    pthread_mutex_unlock(&drain->lock);
    *batch = full;
    TRY(buffer_check(&batch->messages));
    TRY(buffer_check(&batch->times));
    return buffer_check(&batch->records);
}

void batch_prepare(struct batch *batch, size_t bytes)
{
    char *data = bytes ? array_create_dense(bytes, 1) : NULL;
    batch->messages = (struct buffer){.data = data, .capacity = data ? bytes : 0};
}

void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->messages);
    buffer_deinit(&batch->times);
    buffer_deinit(&batch->records);
    *batch = (struct batch){0};
}
