/* Profiles come from runs of their own, so that sampling never slows a run that is timed. */
#include "base/cause.h"
#include "base/clock.h"
#include "bench/checkout/incremental.h"
#include "bench/workbench.h"
#include "engine/session.h"

#include <math.h>

/* For each side, in a few batches that take turns, so that both see the same machine. */
#define PROFILED_TIME (1200.0 * MILLISECOND)
enum { BATCHES = 4, MOST_RUNS = 300 };

/* In that time, enough samples to name the function behind a change of a few percent. */
enum { CPU_FREQUENCY = 2999 };

/* The profile is lost, or the benchmark failed under it. */
enum { STATUS_REFUSED = 1, STATUS_RUN_FAILED = 2 };

#define REPEAT_SCRIPT                                                                              \
    "n=$1; while [ $n -gt 0 ]; do /bin/sh -c \"$2\" >/dev/null 2>&1 || exit; n=$((n - 1)); done"

struct recording {
    const char *command, *event, *path;
    uint32_t runs;
    struct identity user;
    wording_function *wording;
};

static uint32_t frequency_for(const char *event)
{
    return !event || string_equal(event, "cpu") ? CPU_FREQUENCY : 0;
}

/* Runs as a job, so that its folder, its threads and its children are not wick's own. */
static int record(const void *context)
{
    const struct recording *recording = context;
    char runs[16];
    snprintf(runs, sizeof(runs), "%u", recording->runs);
    struct record_options options = {
        .capture = {.command = (const char *const[]){"/bin/sh", "-c", REPEAT_SCRIPT, "sh", runs,
                                                     recording->command, NULL},
                    .events = &recording->event,
                    .event_count = recording->event != NULL,
                    .frequency = frequency_for(recording->event),
                    .run_as = recording->user},
        .outputs = &(struct record_output){recording->path, exporter_named("wick")},
        .output_count = 1,
    };
    cleanup(session_destroy_pointer) struct session *session = NULL;
    const struct record_summary *summary = NULL;
    cleanup(error_destroy_pointer) struct error *error = session_record(&options, &session);
    if (!error)
        error = session_wait(session, NULL, &summary);
    if (error) {
        error = error_worded(recording->wording, error);
        dprintf(STDOUT_FILENO, "%s", error->message);
        return STATUS_REFUSED;
    }
    if (!summary->command_status)
        return 0;
    dprintf(STDOUT_FILENO, "it ended with status %d while it was sampled", summary->command_status);
    return STATUS_RUN_FAILED;
}

static struct error *record_batch(struct workbench *bench, const struct build *build,
                                  const struct recording *recording)
{
    cleanup_buffer struct buffer reason = {0};
    struct job job = {.function = record,
                      .context = recording,
                      .directory = workbench_directory(bench, build),
                      .output = &reason};
    struct job_result result;
    TRY_ALLOC(job.directory && recording->path);
    TRY(incremental_link(build->built_at, build->checkout));
    TRY(runner_run(&bench->runner, &job, &result));
    bench->cannot_profile = result.status == STATUS_REFUSED;
    if (result.status && !reason.length)
        return job_failure("wick record", &result);
    return result.status ? error_create(ERROR_FAILED, "%s", buffer_string(&reason)) : NULL;
}

/* Joins the batches of one side. The scatter of their totals shows how steady the machine was. */
static struct error *load_side(const char *const *paths, uint32_t batches, struct profile **profile,
                               double *drift)
{
    const struct load_options load = {0};
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < batches && batches > 1; i++) {
        cleanup(profile_destroy_pointer) struct profile *batch = NULL;
        TRY(load_profiles(&paths[i], 1, &load, &batch));
        double total = batch->events.count ? (double)batch->events.items[0].total : 0;
        sum += total;
        squares += total * total;
    }
    *drift = sum > 0 ? sqrt(MAX(squares * batches / (sum * sum) - 1, 0) / (batches - 1)) : 0;
    return load_profiles(paths, batches, &load, profile);
}

static struct error *attribute(struct workbench *bench, const struct benchmark *benchmark,
                               const struct build *const builds[2], double wall_time,
                               struct attribution *attribution)
{
    uint32_t wanted = (uint32_t)CLAMP(ceil(PROFILED_TIME / MAX(wall_time, 1)), 1, MOST_RUNS);
    uint32_t batches = CLAMP(wanted, 1, BATCHES);
    struct recording recording = {.command = benchmark->run,
                                  .event = bench->options->event,
                                  .runs = (wanted + batches - 1) / batches,
                                  .user = bench->runner.invoker,
                                  .wording = bench->reporter->wording};
    const char *paths[2][BATCHES] = {{0}};
    for (uint32_t turn = 0; turn < 2 * batches; turn++) {
        uint32_t batch = turn / 2, side = (turn + batch) % 2;
        if (!builds[side])
            continue;
        reporter_progress(bench->reporter, "profiling", turn, 2 * batches);
        recording.path = paths[side][batch] =
            repository_printf(&bench->repository, "%s/%u.wick", bench->cache.scratch, turn);
        TRY(record_batch(bench, builds[side], &recording));
    }
    attribution->runs = batches * recording.runs;
    const struct view_options view = {0};
    struct diff_side new = {.options = &view, .runs = attribution->runs};
    TRY(load_side(paths[1], batches, &attribution->new, &new.drift));
    new.profile = attribution->new;
    struct diff_side old = new;
    if (builds[0]) {
        TRY(load_side(paths[0], batches, &attribution->old, &old.drift));
        old.profile = attribution->old;
    }
    return diff_create(&old, &new, false, &attribution->diff);
}

struct error *workbench_profile(struct workbench *bench, const struct benchmark *benchmark,
                                const struct build *old, const struct build *new, double wall_time,
                                struct attribution *attribution)
{
    if (bench->options->no_profile || bench->cannot_profile)
        return NULL;
    reporter_notice(bench->reporter, "profiling %s", benchmark->name);
    struct error *error = attribute(bench, benchmark, (const struct build *const[]){old, new},
                                    wall_time, attribution);
    reporter_progress(bench->reporter, NULL, 0, 0);
    if (!error || error->code == ERROR_CANCELLED)
        return error;
    attribution_deinit(attribution);
    reporter_advise(bench->reporter, error->cause,
                    "the times stand, but there is no profile of %s: %s", benchmark->name,
                    error->message);
    error_destroy(error);
    return NULL;
}

void attribution_deinit(struct attribution *attribution)
{
    profile_destroy(attribution->old);
    profile_destroy(attribution->new);
    diff_destroy(attribution->diff);
    *attribution = (struct attribution){0};
}
