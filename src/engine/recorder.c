#include "engine/recorder.h"

#include "base/cause.h"
#include "base/clock.h"
#include "base/os/thread.h"
#include "engine/sink/rescue.h"
#include "model/curve.h"

#include <poll.h>
#include <signal.h>

/* With the capture's own delay, a sample is in the file within a second. */
#define FLUSH_INTERVAL (500 * MILLISECOND)
#define POLL_INTERVAL (250 * MILLISECOND)
#define URGENT_POLL_INTERVAL (5 * MILLISECOND)
#define COMMAND_GRACE (3 * SECOND)

enum {
    /* What may wait for one sink: in a .wick stream, about a million samples. */
    QUEUE_LIMIT = 32 << 20,
    /* A profile that is all in its files is dropped from memory at this size. */
    STREAMED_BUDGET = 32 << 20,
    /*
     * What a live view keeps: of the whole system, which may be left running for days; and of a
     * chosen target or window. Its snapshots and their trees take several times as much again.
     */
    SYSTEM_BUDGET = 3 << 20,
    BUDGET_PER_CPU = 512 << 10,
    TARGET_BUDGET = 256 << 20,
};

static size_t live_budget(const struct record_options *options)
{
    if ((options->capture.all || options->capture.cpus.count) && !options->window)
        return SYSTEM_BUDGET + BUDGET_PER_CPU * usable_cpu_count();
    return TARGET_BUDGET;
}

struct error *recorder_start(struct recorder *recorder, const struct record_options *options,
                             struct channel *channel, struct profile *profile)
{
    *recorder = (struct recorder){options, channel, profile};
    if (options->live)
        recorder->retention.budget = live_budget(options);
    TRY(record_files_open(&recorder->files, options));
    TRY(capture_create(&options->capture, profile, &recorder->capture));
    size_t event;
    struct error *error = view_find_event(profile, options->export.view.event, &event);
    if (error)
        return error_because(CAUSE_EVENT_NOT_RECORDED, error);
    for (size_t i = 0; i < options->output_count; i++)
        if (!exporter_is_native(options->outputs[i].exporter))
            TRY(export_check(options->outputs[i].exporter, profile, &options->export.view));
    TRY_ALLOC(recorder->summary.events = calloc(profile->events.count, sizeof(struct quality)));
    TRY(capture_start(recorder->capture));
    uint64_t now = clock_now();
    recorder->deadline = options->duration ? now + options->duration : UINT64_MAX;
    recorder->next_rotation = options->rotate ? now + options->rotate : UINT64_MAX;
    recorder->next_flush = now + FLUSH_INTERVAL;
    TRY(record_files_add_sinks(&recorder->files, &recorder->delivery));
    if (options->sink.take)
        TRY(delivery_add_sink(&recorder->delivery, &options->sink));
    delivery_begin_interval(&recorder->delivery, profile, profile_start_date(profile),
                            options->rotate);
    return delivery_send_piece(&recorder->delivery, profile, INTERVAL_PIECE);
}

void recorder_deinit(struct recorder *recorder)
{
    capture_destroy(TAKE(recorder->capture));
    error_destroy(delivery_finish(&recorder->delivery));
    record_files_deinit(&recorder->files);
    vector_deinit(&recorder->overflow);
    vector_deinit(&recorder->summary.files);
    free(TAKE(recorder->summary.events));
}

/* The samples of a gauge or a curve are counted at the end only, since they are never dropped. */
static struct error *count_samples(struct recorder *recorder, bool gauges)
{
    const struct profile *profile = recorder->profile;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        if (gauges || !(event->flags & (EVENT_GAUGE | EVENT_CURVE)))
            TRY(measure_quality_of(profile, event, event->count, &recorder->summary.events[i]));
    }
    return NULL;
}

/*
 * Drops the samples, which the sinks have. With KEEP_UNSETTLED, locations that may yet get a better
 * name stay, so that the name reaches the stream.
 */
static struct error *drop_delivered(struct recorder *recorder, bool keep_unsettled)
{
    struct profile *profile = recorder->profile;
    TRY(count_samples(recorder, false));
    vector_for_each (event, &profile->events)
        if (!(event->flags & (EVENT_GAUGE | EVENT_CURVE)))
            event_drop_front(event, event->count);
    cleanup_vector u32_vector unsettled = {0};
    for (uint32_t id = 1; keep_unsettled && id < profile->locations.count; id++)
        if (profile->locations.items[id].naming != NAMING_SETTLED)
            TRY_ALLOC(vector_push(&unsettled, id));
    TRY(profile_hold(profile, TABLE_LOCATIONS, &unsettled));
    struct error *error = profile_compact(profile);
    profile_release(profile, &unsettled);
    /* The rows of gauges and curves stay too, and must not call for this again at once. */
    recorder->retention.table_bytes_after_compaction =
        profile_table_bytes(profile) + profile_sample_bytes(profile);
    return error;
}

static struct error *bound_memory(struct recorder *recorder, uint64_t now, bool overflowing)
{
    const struct record_options *options = recorder->options;
    struct profile *profile = recorder->profile;
    recorder->retention.window = atomic_load(&recorder->channel->window);
    if (options->live || recorder->retention.window || overflowing)
        return profile_retain(profile, &recorder->retention, now);
    size_t bytes = profile_sample_bytes(profile) + profile_table_bytes(profile);
    if (options->keep_profile || recorder->delivery.forms & INTERVAL_WHOLE ||
        bytes < STREAMED_BUDGET + 2 * recorder->retention.table_bytes_after_compaction)
        return NULL;
    recorder->dropped_until = now;
    return drop_delivered(recorder, true);
}

/* Leaves just the window before END, and nothing that only older samples used. */
static struct error *trim_to_window(struct recorder *recorder, uint64_t end)
{
    uint64_t window = atomic_load(&recorder->channel->window);
    if (!window)
        return NULL;
    profile_expire(recorder->profile, end > window ? end - window : 0);
    return profile_compact(recorder->profile);
}

static struct error *save_copy(struct recorder *recorder, uint64_t now)
{
    struct profile *profile = recorder->profile;
    TRY(trim_to_window(recorder, now));
    /* The copy must not claim the time, or the CPU time, of samples that only a stream has. */
    if (recorder->dropped_until > recorder->delivery.start_time) {
        profile->start_time = MAX(profile->start_time, recorder->dropped_until);
        vector_for_each (event, &profile->events)
            event->cpu_time = event->sampled_time = 0;
    }
    return delivery_send_profile(&recorder->delivery, profile, INTERVAL_COPY, false);
}

/* Ends the interval at NOW, and begins the next. */
static struct error *rotate(struct recorder *recorder, uint64_t now)
{
    struct profile *profile = recorder->profile;
    TRY(delivery_send_profile(&recorder->delivery, profile, INTERVAL_WHOLE, false));
    vector_for_each (event, &profile->events)
        if (event->flags & EVENT_CURVE)
            TRY_ALLOC(curve_begin_at(event, now));
    TRY(drop_delivered(recorder, false));
    profile->start_time = now;
    TRY(capture_begin_interval(recorder->capture));
    overflow_begin_interval(&recorder->overflow);
    overflow_report(&recorder->overflow, profile, false);
    /* The date is read anew each time, since the samples' clock stands still in a suspend. */
    uint64_t date = clock_read(CLOCK_REALTIME) - (capture_now(recorder->capture) - now);
    delivery_begin_interval(&recorder->delivery, profile, date, true);
    return delivery_send_piece(&recorder->delivery, profile, INTERVAL_PIECE);
}

/* Hands the sinks what is new, then a copy if one is to be SAVEd, then the interval's end. */
static struct error *deliver(struct recorder *recorder, uint64_t now, bool save, bool rotation)
{
    overflow_place(&recorder->overflow, recorder->profile);
    overflow_report(&recorder->overflow, recorder->profile, false);
    TRY(delivery_send_piece(&recorder->delivery, recorder->profile,
                            rotation ? INTERVAL_LAST_PIECE : INTERVAL_PIECE));
    if (save)
        TRY(save_copy(recorder, now));
    return rotation ? rotate(recorder, now) : NULL;
}

/* In place of `deliver`, while a queue is full. The interval goes on past its time. */
static struct error *drop_new_samples(struct recorder *recorder, bool save)
{
    if (save)
        reporter_notice(recorder->options->capture.reporter,
                        "no copy was saved, because an output has fallen too far behind");
    TRY(overflow_drop(&recorder->overflow, recorder->profile));
    overflow_report(&recorder->overflow, recorder->profile, false);
    return NULL;
}

static bool writes_to_standard_output(const struct record_options *options)
{
    for (size_t i = 0; i < options->output_count; i++)
        if (string_equal(options->outputs[i].path, "-"))
            return true;
    return false;
}

/* Does whatever is due of the work that reads the profile, which must first be named. */
static struct error *use_profile(struct recorder *recorder, uint64_t profile_time)
{
    const struct record_options *options = recorder->options;
    struct channel *channel = recorder->channel;
    uint64_t now = clock_now();
    if (atomic_exchange(&channel->save, false))
        recorder->save_time = capture_now(recorder->capture);
    bool save = recorder->save_time && profile_time >= recorder->save_time;
    if (save)
        recorder->save_time = 0;
    bool publish = options->live && channel_wants_snapshot(channel);
    bool rotation = now >= recorder->next_rotation;
    if (!save && !publish && !rotation && now < recorder->next_flush)
        return NULL;
    recorder->next_flush = now + FLUSH_INTERVAL;
    while (recorder->next_rotation <= now)
        recorder->next_rotation += options->rotate;
    bool present = publish || writes_to_standard_output(options);
    TRY(rotation || save ? capture_end_interval(recorder->capture)
                         : capture_update(recorder->capture, present));
    bool full = delivery_is_full(&recorder->delivery, options->queue_limit ?: QUEUE_LIMIT);
    TRY(full ? drop_new_samples(recorder, save) : deliver(recorder, profile_time, save, rotation));
    TRY(bound_memory(recorder, profile_time, full));
    return publish ? channel_publish(channel, recorder->profile, false) : NULL;
}

static void wait_for_work(const struct recorder *recorder, bool urgent)
{
    uint64_t now = clock_now();
    uint64_t interval = urgent || recorder->save_time ? URGENT_POLL_INTERVAL : POLL_INTERVAL;
    uint64_t wake = MIN(MIN(recorder->deadline, recorder->next_rotation),
                        MIN(recorder->next_flush, now + interval));
    struct pollfd fds[] = {{recorder->channel->request_fd, POLLIN, 0},
                           {capture_fd(recorder->capture), POLLIN, 0}};
    poll(fds, ARRAY_SIZE(fds),
         wake > now ? (int)((wake - now + MILLISECOND - 1) / MILLISECOND) : 0);
    if (fds[0].revents)
        wakeup_clear(fds[0].fd);
}

static struct error *record_until_done(struct recorder *recorder, struct capture_state *state)
{
    struct channel *channel = recorder->channel;
    for (;;) {
        wait_for_work(recorder, state->urgent);
        int signal = atomic_exchange(&channel->signal, 0);
        if (signal)
            capture_signal(recorder->capture, signal);
        if (atomic_load(&channel->stop) || clock_now() >= recorder->deadline ||
            delivery_has_failed(&recorder->delivery))
            return NULL;
        TRY(capture_poll(recorder->capture, state));
        if (state->target_ended || state->triggered)
            return NULL;
        TRY(use_profile(recorder, state->time));
    }
}

/* Tells a command that outlasts the recording to end. */
static void stop_command(struct recorder *recorder)
{
    struct record_summary *summary = &recorder->summary;
    if (capture_wait_command(recorder->capture, 0, &summary->command_status))
        return;
    int signal = atomic_load(&recorder->channel->stop_signal);
    summary->command_stopped = !signal;
    capture_signal(recorder->capture, signal ? signal : SIGTERM);
}

static void await_command(struct recorder *recorder)
{
    int *status = &recorder->summary.command_status;
    if (capture_wait_command(recorder->capture, COMMAND_GRACE, status))
        return;
    capture_signal(recorder->capture, SIGKILL);
    if (!capture_wait_command(recorder->capture, COMMAND_GRACE, status))
        *status = 128 + SIGKILL;
}

/* The sinks take the last interval however full their queues are. */
static struct error *deliver_the_end(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    overflow_place(&recorder->overflow, profile);
    overflow_report(&recorder->overflow, profile, false);
    struct error *error = delivery_send_piece(&recorder->delivery, profile, INTERVAL_LAST_PIECE);
    error = error_first(error, trim_to_window(recorder, profile->end_time));
    profile_sort(profile);
    return error_first(error,
                       delivery_send_profile(&recorder->delivery, profile, INTERVAL_WHOLE, true));
}

struct error *recorder_run(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    struct capture_state state = {0};
    struct error *error = record_until_done(recorder, &state);
    recorder->summary.target_ended = state.target_ended && !recorder->options->capture.command;
    atomic_store(&recorder->channel->triggered, state.triggered);
    error = error_first(error, capture_finish(recorder->capture));
    stop_command(recorder);
    error = error_first(error, deliver_the_end(recorder));
    await_command(recorder);
    error = error_first(error, delivery_finish(&recorder->delivery));
    /* Only now can the command do nothing more to the files. */
    error = error_first(error, record_files_finish(&recorder->files, &recorder->summary));
    if (error)
        error = rescue_samples(&recorder->files, profile, error);
    error = error_first(error, count_samples(recorder, true));
    error = error_first(error, capture_report_totals(recorder->capture));
    overflow_report(&recorder->overflow, profile, true);
    capture_destroy(TAKE(recorder->capture));
    return error;
}
