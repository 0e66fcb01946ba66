/* The public API's recordings. */
#include "base/os/thread.h"
#include "engine/api.h"
#include "engine/session.h"

typedef VECTOR(char *) owned_strings;

#define KEEPER_NAME "wick-region"

/* See keep_region. */
struct keeper {
    pthread_t thread;
    pthread_barrier_t meeting; /* with the caller: once the region has begun, and to end it */
    struct error *outcome;
    bool running;
};

struct wick_recording {
    /* The session borrows these for as long as it lives. */
    struct record_options options;
    struct reporter reporter;
    owned_strings command, events;

    struct session *session;
    struct keeper keeper;
    bool ended;
    int exit_status;
};

DEFINE_DESTROY_POINTER(wick_recording)

/* The copy ends with NULL too. */
static struct error *copy_list(const char *const *list, owned_strings *copy)
{
    size_t length = api_list_length(list);
    TRY_ALLOC(vector_resize(copy, length + 1));
    for (size_t i = 0; i < length; i++)
        TRY_ALLOC(copy->items[i] = strdup(list[i]));
    return NULL;
}

static void free_list(owned_strings *list)
{
    vector_for_each (text, list)
        free(*text);
    vector_deinit(list);
}

static struct error *take_options(wick_recording *recording,
                                  const struct wick_record_options *options)
{
    static const enum capture_backend backends[] = {[WICK_BACKEND_AUTO] = BACKEND_AUTO,
                                                    [WICK_BACKEND_BPF] = BACKEND_BPF,
                                                    [WICK_BACKEND_PERF] = BACKEND_PERF};
    struct wick_record_options given;
    TRY(api_read_struct(LAYOUT(wick_record_options, notice_context), options, &given));
    if (given.backend >= ARRAY_SIZE(backends))
        return error_create(ERROR_USAGE, "`backend` is %u, which is no enum wick_backend",
                            given.backend);
    TRY(copy_list(given.events, &recording->events));
    recording->exit_status = -1;
    recording->reporter = (struct reporter){given.notice, .context = given.notice_context,
                                            .wording = library_wording};
    recording->options = (struct record_options){
        .capture = {.events = (const char *const *)recording->events.items,
                    .event_count = api_list_length(given.events),
                    .frequency = given.frequency,
                    .backend = backends[given.backend],
                    .reporter = &recording->reporter},
        /* The engine adds it to the time, which must not wrap. */
        .duration = MIN(given.duration_ns, INT64_MAX),
        .window = given.window_ns,
        .keep_profile = true,
    };
    return NULL;
}

/*
 * A region is started and stopped by a thread that is not recorded. That keeps wick's work out of
 * the samples: its set-up, the write that asks for the stop, and the engine's threads, which would
 * inherit the events of a recorded one.
 */
static void *keep_region(void *argument)
{
    wick_recording *recording = argument;
    struct keeper *keeper = &recording->keeper;
    /* Its creator names it too, but perhaps only after the threads to record have been listed. */
    pthread_setname_np(pthread_self(), KEEPER_NAME);
    keeper->outcome = session_record(&recording->options, &recording->session);
    pthread_barrier_wait(&keeper->meeting);
    pthread_barrier_wait(&keeper->meeting);
    if (recording->session)
        session_stop(recording->session, 0);
    return NULL;
}

static struct error *start_region(wick_recording *recording)
{
    struct keeper *keeper = &recording->keeper;
    pthread_barrier_init(&keeper->meeting, NULL, 2);
    TRY(thread_start(KEEPER_NAME, keep_region, recording, &keeper->thread));
    keeper->running = true;
    pthread_barrier_wait(&keeper->meeting);
    return TAKE(keeper->outcome);
}

static void request_stop(wick_recording *recording)
{
    struct keeper *keeper = &recording->keeper;
    if (keeper->running) {
        pthread_barrier_wait(&keeper->meeting);
        pthread_join(keeper->thread, NULL);
        pthread_barrier_destroy(&keeper->meeting);
        keeper->running = false;
    } else if (recording->session) {
        session_stop(recording->session, 0);
    }
}

/* With no ARGUMENTS, the target is PID. */
static struct error *record(const char *const *arguments, pid_t pid,
                            const struct wick_record_options *options, wick_recording **recording)
{
    REQUIRE(recording);
    cleanup(wick_recording_destroy_pointer) wick_recording *started = calloc(1, sizeof(*started));
    TRY_ALLOC(started);
    TRY(take_options(started, options));
    struct capture_options *capture = &started->options.capture;
    if (arguments) {
        TRY(copy_list(arguments, &started->command));
        capture->command = (const char *const *)started->command.items;
    } else if (pid == getpid()) {
        capture->self = true;
    } else if (pid > 0) {
        TRY_ALLOC(vector_push(&capture->pids, (uint32_t)pid));
    } else {
        return error_create(ERROR_USAGE, "%d is no pid; wick_record_self records the caller", pid);
    }
    TRY(capture->self ? start_region(started)
                      : session_record(&started->options, &started->session));
    *recording = TAKE(started);
    return NULL;
}

static struct error *record_command(const char *const *arguments,
                                    const struct wick_record_options *options,
                                    wick_recording **recording)
{
    REQUIRE(arguments);
    return record(arguments, 0, options, recording);
}

wick_error *wick_record_command(const char *const *arguments,
                                const struct wick_record_options *options,
                                wick_recording **recording)
{
    return public_error(record_command(arguments, options, recording));
}

wick_error *wick_record_pid(pid_t pid, const struct wick_record_options *options,
                            wick_recording **recording)
{
    return public_error(record(NULL, pid, options, recording));
}

wick_error *wick_record_self(const struct wick_record_options *options, wick_recording **recording)
{
    return wick_record_pid(getpid(), options, recording);
}

static struct error *finish(wick_recording *recording, bool stop, wick_profile **profile)
{
    REQUIRE(recording);
    REQUIRE(profile);
    const struct record_options *options = &recording->options;
    if (recording->ended)
        return error_create(ERROR_USAGE, "this recording has given its profile already");
    if (!stop && options->capture.self && !options->duration)
        return error_create(ERROR_USAGE, "a region with no `duration_ns` never ends by itself; "
                                         "call wick_recording_stop");
    if (stop)
        request_stop(recording);
    recording->ended = true;
    cleanup_profile struct profile *recorded = NULL;
    const struct record_summary *summary;
    struct error *error = session_wait(recording->session, &recorded, &summary);
    if (options->capture.command)
        recording->exit_status = summary->command_status;
    if (error)
        return error;
    *profile = public_profile(TAKE(recorded));
    return NULL;
}

wick_error *wick_recording_wait(wick_recording *recording, wick_profile **profile)
{
    return public_error(finish(recording, false, profile));
}

wick_error *wick_recording_stop(wick_recording *recording, wick_profile **profile)
{
    return public_error(finish(recording, true, profile));
}

int wick_recording_exit_status(const wick_recording *recording)
{
    return recording->exit_status;
}

void wick_recording_destroy(wick_recording *recording)
{
    if (!recording)
        return;
    request_stop(recording);
    session_destroy(recording->session);
    vector_deinit(&recording->options.capture.pids);
    free_list(&recording->command);
    free_list(&recording->events);
    free(recording);
}
