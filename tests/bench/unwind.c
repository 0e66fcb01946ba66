/* Unwinds one real stack of 64 frames again and again: `bench-unwind [SAMPLES]`. */
#include "base/clock.h"
#include "model/eviction.h"
#include "support/own_stack.h"

enum { DEPTH = 64, BATCH = 10000 };

/* NOLINTNEXTLINE(misc-no-recursion): the recursion is the stack that is measured */
static __attribute__((noinline)) void descend(int depth, struct taken_sample *sample)
{
    volatile char frame[40] = {0};
    if (depth)
        descend(depth - 1, sample);
    else
        sample_self(sample);
    frame[0] = frame[1];
}

static struct error *measure(struct taken_sample *sample, uint64_t count)
{
    const struct symbol_options symbols = {.no_inline = true};
    const struct ingest_options options = {
        .live = true, .machine = own_machine(), .symbols = &symbols};
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(ingest_destroy_pointer) struct ingest *ingest = NULL;
    size_t event;
    TRY(profile_create(&profile));
    TRY(profile_add_event(profile, "cpu", UNIT_SAMPLES, &event));
    profile->events.items[event].flags = EVENT_TIMED;
    TRY(ingest_create(profile, &options, &ingest));
    TRY(ingest_add_running_process(ingest, sample->record.pid, 0));

    uint64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t i = 0; i < count; i++) {
        if (i % BATCH == 0)
            profile_expire(profile, i);
        sample->record.time = i;
        TRY(ingest_handle(ingest, &sample->record));
    }
    uint64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - started;
    size_t frames = profile->stacks.count - 1;
    if (frames < DEPTH ||
        string_table_find(&profile->strings, TRUNCATED_NAME, strlen(TRUNCATED_NAME)))
        return error_create(ERROR_FAILED, "the stack was cut after %zu frames", frames);
    printf("%.1f ns a frame, %zu frames a sample\n", (double)spent / (double)(count * frames),
           frames);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct taken_sample sample;
    uint64_t count = 100000;
    cleanup(error_destroy_pointer) struct error *error =
        argc > 1 ? parse_unsigned(argv[1], 1, UINT32_MAX, &count) : NULL;
    descend(DEPTH, &sample);
    if (!error)
        error = measure(&sample, count);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
