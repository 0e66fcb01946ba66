/*
 * `perf script` text. Workers take turns to read a chunk, scan it side by side, and take turns
 * again, in the same order, to add its samples to the profile.
 */
#include "format/perf_script/perf_script_read.h"

#include "base/os/thread.h"
#include "format/cut_chains.h"
#include "format/hybrid_events.h"
#include "format/perf_script/perf_script_detect.h"
#include "model/eviction.h"

/* Reading and adding are serial, and keep no more workers than this busy. */
enum { MOST_WORKERS = 4 };

struct pipeline {
    struct line_reader lines;
    const struct perf_script_options *options;
    struct perf_samples *samples;
    bool alone; /* one worker, so the profile may be compacted between chunks */
    bool compacted;

    pthread_mutex_t reading; /* guards the input and the next two */
    uint64_t chunks_read;
    bool ended;

    pthread_mutex_t adding; /* guards the profile and the rest */
    pthread_cond_t turn_ended;
    uint64_t chunks_added;
    struct error *error;
};

static struct error *note_compaction(void *context)
{
    ((struct pipeline *)context)->compacted = true;
    return NULL;
}

/* Gives false when there is nothing more to do. */
static bool work_on_chunk(struct pipeline *pipeline, struct perf_scanner *scanner)
{
    bool too_long = false;
    struct error *error = NULL;
    buffer_clear(&scanner->chunk);
    pthread_mutex_lock(&pipeline->reading);
    uint64_t turn = pipeline->chunks_read++;
    if (!pipeline->ended)
        error = line_read_chunk(&pipeline->lines, &scanner->chunk, &too_long);
    bool ended = pipeline->ended = error || !scanner->chunk.length;
    pthread_mutex_unlock(&pipeline->reading);

    if (pipeline->compacted) {
        pipeline->compacted = false;
        perf_scanner_forget(scanner);
    }
    if (!ended)
        error = perf_scanner_scan(scanner);

    pthread_mutex_lock(&pipeline->adding);
    while (pipeline->chunks_added != turn)
        pthread_cond_wait(&pipeline->turn_ended, &pipeline->adding);
    if (too_long && !error)
        error = line_too_long(&pipeline->lines);
    pipeline->error = error_first(pipeline->error, error);
    if (!pipeline->error && !ended)
        pipeline->error = perf_samples_add(pipeline->samples, scanner);
    if (!pipeline->error && !ended)
        pipeline->error = line_checkpoint(&pipeline->lines);
    bool more = !pipeline->error && !ended;
    pipeline->chunks_added++;
    pthread_mutex_unlock(&pipeline->adding);
    pthread_cond_broadcast(&pipeline->turn_ended);
    return more;
}

static void work(void *context, size_t index __attribute__((unused)))
{
    struct pipeline *pipeline = context;
    cleanup(perf_scanner_deinit) struct perf_scanner scanner = {.options = pipeline->options};
    while (work_on_chunk(pipeline, &scanner))
        continue;
}

struct error *perf_script_read(struct import *import, const struct perf_script_options *options)
{
    struct pipeline pipeline = {
        .lines = {import, "check that the text is what `perf script` wrote, without its messages"},
        .options = options,
        .alone = import->checkpoint || input_calls_waiting(import->input),
        .reading = PTHREAD_MUTEX_INITIALIZER,
        .adding = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
    };
    enum perf_headers headers;
    TRY(perf_script_find_headers(import->input, &headers));
    TRY(perf_samples_create(&pipeline.lines, options, headers, &pipeline.samples));
    pipeline.error = profile_watch(import->profile, note_compaction, &pipeline);
    run_in_parallel(pipeline.alone ? 1 : MIN(usable_cpu_count(), MOST_WORKERS), work, &pipeline);
    profile_release(import->profile, &pipeline);
    struct error *error = pipeline.error ? pipeline.error : perf_samples_finish(pipeline.samples);
    error = error_first(error, line_reader_finish(&pipeline.lines));
    perf_samples_destroy(pipeline.samples);
    line_reader_deinit(&pipeline.lines);
    return error ? error : add_hybrid_sums(import->profile);
}

static struct error *read_perf_script(struct import *import)
{
    TRY(perf_script_read(import, &(struct perf_script_options){0}));
    /* Text can be printed without the call chains that were recorded. */
    vector_for_each (stack, &import->profile->stacks)
        if (stack->parent)
            return report_cut_chains(import->profile);
    return NULL;
}

const struct importer perf_script_importer = {
    .name = "perf-script",
    .title = "perf script text",
    .detect = perf_script_detect,
    .read = read_perf_script,
};
