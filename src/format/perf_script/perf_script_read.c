/*
 * `perf script` text. Workers take turns to read a chunk, scan it side by side, and take turns
 * again, in the same order, to add its samples to the profile.
 */
#include "format/perf_script/perf_script_read.h"

#include "base/os/thread.h"
#include "format/cut_chains.h"
#include "format/perf_script/perf_script_samples.h"

/* Reading and adding are serial, and keep no more workers than this busy. */
enum { MOST_WORKERS = 4, LINES_TO_JUDGE = 1000 };

struct pipeline {
    struct line_reader lines;
    const struct perf_script_options *options;
    struct perf_samples *samples;
    bool alone; /* one worker, so the profile may be compacted between chunks */

    pthread_mutex_t reading; /* guards the input and the next two */
    uint64_t chunks_read;
    bool ended;

    pthread_mutex_t adding; /* guards the profile and the rest */
    pthread_cond_t turn_ended;
    uint64_t chunks_added;
    struct error *error;
};

/* Gives false when there is nothing more to do. */
static bool work_on_chunk(struct pipeline *pipeline, struct perf_scanner *scanner, uint64_t *epoch)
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

    if (pipeline->alone && *epoch != pipeline->lines.import->profile->epoch) {
        *epoch = pipeline->lines.import->profile->epoch;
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
    for (uint64_t epoch = 0; work_on_chunk(pipeline, &scanner, &epoch);)
        continue;
}

/* How many lines of each sort a text starts with. */
struct census {
    size_t timed, untimed, bare, bare_with_frames, frames, others;
    bool signature;
};

/* DTrace pads the value under a stack as perf pads an address. */
static bool may_be_count(struct span line)
{
    uint64_t number;
    return *line.start != '\t' && span_decimal(span_trim(line), &number);
}

static struct census take_census(const struct input_head *head)
{
    struct census census = {0};
    struct span text = head_lines(head);
    bool after_bare = false;
    for (size_t count = 0; count < LINES_TO_JUDGE && !span_empty(text);) {
        struct span line = span_take_line(&text);
        struct script_header header;
        enum perf_line_kind kind = perf_line_classify(line, &header);
        bool frame =
            (kind == PERF_LINE_FRAME || kind == PERF_LINE_LONE_FRAME) && !may_be_count(line);
        bool bare = kind == PERF_LINE_BARE_HEADER;
        census.signature |= span_starts(line, "# captured on") || kind == PERF_LINE_RECORD;
        if (kind == PERF_LINE_HEADER)
            *(header.fields & PERF_FIELD_TIME ? &census.timed : &census.untimed) += 1;
        census.frames += frame || (kind == PERF_LINE_HEADER && !span_empty(header.frame));
        census.bare += bare;
        census.bare_with_frames += (bare && !span_empty(header.frame)) || (frame && after_bare);
        census.others += kind == PERF_LINE_JUNK;
        after_bare = bare && span_empty(header.frame);
        count += kind != PERF_LINE_COMMENT && kind != PERF_LINE_RECORD;
    }
    return census;
}

static enum perf_headers headers_of(const struct census *census)
{
    size_t full = census->timed + census->untimed;
    if (full && full >= census->bare_with_frames)
        return PERF_HEADERS_FULL;
    if (census->bare_with_frames || (census->bare && !census->frames))
        return PERF_HEADERS_BARE;
    return census->frames ? PERF_HEADERS_NONE : PERF_HEADERS_FULL;
}

/* Reads on until the text shows what its headers are like. */
static struct error *find_headers(struct input *input, enum perf_headers *headers)
{
    enum { MOST_BYTES = 1 << 20 };
    for (size_t wanted = 1;;) {
        struct input_head head = {0};
        TRY(input_peek(input, wanted, &head.bytes, &head.size));
        head.whole = head.size < wanted;
        struct census census = take_census(&head);
        *headers = headers_of(&census);
        if (census.timed || census.untimed || census.frames || census.bare_with_frames ||
            head.whole || head.size >= MOST_BYTES)
            return NULL;
        wanted = head.size + head.size / 8 + 1;
    }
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
    TRY(find_headers(import->input, &headers));
    TRY(perf_samples_create(&pipeline.lines, options, headers, &pipeline.samples));
    run_in_parallel(pipeline.alone ? 1 : MIN(usable_cpu_count(), MOST_WORKERS), work, &pipeline);
    struct error *error = pipeline.error ? pipeline.error : perf_samples_finish(pipeline.samples);
    error = error_first(error, line_reader_finish(&pipeline.lines));
    perf_samples_destroy(pipeline.samples);
    line_reader_deinit(&pipeline.lines);
    return error;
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

static enum confidence detect_perf_script(const struct input_head *head)
{
    struct census census = take_census(head);
    size_t telling = census.timed + census.frames + census.bare_with_frames;
    size_t doubtful = census.others + census.bare - MIN(census.bare, census.bare_with_frames);
    if ((census.timed && census.frames) || (census.signature && (telling || census.untimed)))
        return CONFIDENCE_CERTAIN;
    if (telling > doubtful)
        return telling > 1 || census.timed ? CONFIDENCE_LIKELY : CONFIDENCE_WEAK;
    return census.signature || census.untimed > doubtful ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer perf_script_importer = {
    .name = "perf-script",
    .title = "perf script text",
    .detect = detect_perf_script,
    .read = read_perf_script,
};
