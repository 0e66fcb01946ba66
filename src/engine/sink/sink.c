#include "engine/sink/sink.h"

#include "base/os/thread.h"

#include <sys/queue.h>

struct entry {
    STAILQ_ENTRY(entry) next;
    struct interval *interval;
};

struct sink {
    struct sink_options options;
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    STAILQ_HEAD(, entry) queue; /* the first stays in it while it is being taken */
    bool finishing;
    struct error *error;
};

static void *take_intervals(void *argument)
{
    struct sink *sink = argument;
    pthread_mutex_lock(&sink->lock);
    while (!STAILQ_EMPTY(&sink->queue) || !sink->finishing) {
        struct entry *first = STAILQ_FIRST(&sink->queue);
        if (!first) {
            pthread_cond_wait(&sink->changed, &sink->lock);
            continue;
        }
        pthread_mutex_unlock(&sink->lock);
        struct error *error = sink->options.take(sink->options.context, first->interval);
        pthread_mutex_lock(&sink->lock);
        sink->error = error_first(sink->error, error);
        STAILQ_REMOVE_HEAD(&sink->queue, next);
        interval_destroy(first->interval);
        free(first);
    }
    pthread_mutex_unlock(&sink->lock);
    return NULL;
}

struct error *sink_start(const struct sink_options *options, struct sink **result)
{
    cleanup_free struct sink *sink = malloc(sizeof(*sink));
    TRY_ALLOC(sink);
    *sink = (struct sink){*options, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&sink->queue);
    TRY(thread_start("wick-sink", take_intervals, sink, &sink->thread));
    *result = TAKE(sink);
    return NULL;
}

struct error *sink_push(struct sink *sink, struct interval *interval)
{
    if (!(sink->options.forms & interval->form))
        return NULL;
    struct entry *entry = calloc(1, sizeof(*entry));
    TRY_ALLOC(entry);
    entry->interval = interval_retain(interval);
    pthread_mutex_lock(&sink->lock);
    STAILQ_INSERT_TAIL(&sink->queue, entry, next);
    pthread_mutex_unlock(&sink->lock);
    pthread_cond_signal(&sink->changed);
    return NULL;
}

bool sink_is_full(struct sink *sink, size_t limit)
{
    size_t total = 0, largest = 0;
    pthread_mutex_lock(&sink->lock);
    for (struct entry *entry = STAILQ_FIRST(&sink->queue); entry;
         entry = STAILQ_NEXT(entry, next)) {
        size_t bytes = interval_bytes(entry->interval);
        total += bytes;
        largest = MAX(largest, bytes);
    }
    pthread_mutex_unlock(&sink->lock);
    return total - largest > limit;
}

bool sink_has_failed(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    bool failed = sink->error != NULL;
    pthread_mutex_unlock(&sink->lock);
    return failed;
}

struct error *sink_finish(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->finishing = true;
    pthread_mutex_unlock(&sink->lock);
    pthread_cond_signal(&sink->changed);
    pthread_join(sink->thread, NULL);
    struct error *error = sink->error;
    free(sink);
    return error;
}
