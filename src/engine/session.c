#include "engine/session.h"

#include "base/os/thread.h"
#include "engine/follower.h"
#include "engine/recorder.h"

#include <errno.h>

struct session {
    struct channel channel;
    struct profile *profile;
    pthread_t thread;
    bool started;
    struct error *outcome;

    struct recorder recorder; /* zeroed when reading */
    char *path;
    const struct load_options *load;
};

static struct error *session_create(uint64_t window, struct session **result)
{
    TRY_ALLOC(*result = calloc(1, sizeof(**result)));
    TRY(channel_init(&(*result)->channel, window));
    return profile_create(&(*result)->profile);
}

static void *run(void *argument)
{
    struct session *session = argument;
    struct channel *channel = &session->channel;
    const struct record_options *recording = session->recorder.options;
    session->outcome = recording
                           ? recorder_run(&session->recorder)
                           : follow_stream(session->path, session->load, channel, session->profile);
    if (!recording || recording->live)
        session->outcome =
            error_first(session->outcome, channel_publish(channel, session->profile, true));
    atomic_store(&channel->running, false);
    wakeup_send(channel->news_fd);
    return NULL;
}

static struct error *start(struct session **session, struct session **result)
{
    TRY(thread_start("wick-engine", run, *session, &(*session)->thread));
    (*session)->started = true;
    *result = TAKE(*session);
    return NULL;
}

struct error *session_record(const struct record_options *options, struct session **result)
{
    cleanup(session_destroy_pointer) struct session *session = NULL;
    TRY(session_create(options->window, &session));
    TRY(recorder_start(&session->recorder, options, &session->channel, session->profile));
    return start(&session, result);
}

struct error *session_read(const char *path, const struct load_options *options, uint64_t window,
                           struct session **result)
{
    cleanup(session_destroy_pointer) struct session *session = NULL;
    TRY(session_create(window, &session));
    TRY_ALLOC(session->path = strdup(path));
    session->load = options;
    return start(&session, result);
}

int session_fd(const struct session *session)
{
    return session->channel.news_fd;
}

struct profile *session_take(struct session *session)
{
    wakeup_clear(session->channel.news_fd);
    return atomic_exchange(&session->channel.snapshot, NULL);
}

struct session_status session_status(const struct session *session)
{
    return (struct session_status){
        .running = atomic_load(&session->channel.running),
        .recording = !session->path,
        .triggered = atomic_load(&session->channel.triggered),
        .window = atomic_load(&session->channel.window),
    };
}

static void wake(struct session *session)
{
    int saved = errno;
    wakeup_send(session->channel.request_fd);
    errno = saved;
}

void session_set_window(struct session *session, uint64_t window)
{
    atomic_store(&session->channel.window, window);
    wake(session);
}

void session_stop(struct session *session, int signal)
{
    if (signal)
        atomic_store(&session->channel.stop_signal, signal);
    atomic_store(&session->channel.stop, true);
    wake(session);
}

void session_save(struct session *session)
{
    atomic_store(&session->channel.save, true);
    wake(session);
}

void session_signal(struct session *session, int signal)
{
    atomic_store(&session->channel.signal, signal);
    wake(session);
}

struct error *session_wait(struct session *session, struct profile **profile,
                           const struct record_summary **summary)
{
    if (session->started)
        pthread_join(session->thread, NULL);
    session->started = false;
    if (profile)
        *profile = TAKE(session->profile);
    if (summary)
        *summary = &session->recorder.summary;
    return TAKE(session->outcome);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    session_stop(session, 0);
    error_destroy(session_wait(session, NULL, NULL));
    recorder_deinit(&session->recorder);
    channel_deinit(&session->channel);
    profile_destroy(session->profile);
    free(session->path);
    free(session);
}
