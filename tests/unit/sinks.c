/* A real recording into a FIFO that nobody reads, with a queue small enough to fill. */
#include "base/clock.h"
#include "base/os/file.h"
#include "engine/session.h"
#include "support/unit.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

static uint64_t rows_under_lost(const struct profile *profile)
{
    const struct event *event = profile->events.items;
    uint64_t rows = 0;
    for (size_t i = 0; i < event->count; i++) {
        struct stack stack = profile->stacks.items[event->stacks[i]];
        const struct frame *frame =
            &profile->frames.items[profile->locations.items[stack.location].first_frame];
        if (!stack.parent && string_equal(profile_string(profile, frame->name), "[lost]"))
            rows++;
    }
    return rows;
}

static bool blames_the_output(const struct profile *profile)
{
    vector_for_each (problem, &profile->problems)
        if (strstr(profile_string(profile, problem->what), "an output fell too far behind"))
            return true;
    return false;
}

static uint64_t lost_samples(const struct profile *profile)
{
    return profile->events.items[0].lost;
}

/* Until MEASURE of the live profile is at least LEAST. */
static void await(struct session *session, uint64_t (*measure)(const struct profile *),
                  uint64_t least)
{
    for (uint64_t found = 0, deadline = clock_now() + 60 * SECOND; found < least;) {
        require(clock_now() < deadline);
        poll(&(struct pollfd){session_fd(session), POLLIN, 0}, 1, 100);
        cleanup_profile struct profile *snapshot = session_take(session);
        found = snapshot ? measure(snapshot) : 0;
    }
}

/* Gives the reader of a FIFO that is full of SIZE bytes. */
static int make_full_fifo(const char *path, size_t *size)
{
    require(mkfifo(path, 0600) == 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    cleanup_close int writer = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    require(reader >= 0 && writer >= 0 && fcntl(reader, F_SETPIPE_SZ, 4096) > 0);
    for (*size = 0; write(writer, "x", 1) == 1;)
        ++*size;
    return reader;
}

TEST(a_full_queue_costs_samples_that_are_counted_and_keep_their_weight)
{
    if (geteuid() != 0)
        skip();
    char folder[] = "/tmp/wick-test-XXXXXX";
    require(mkdtemp(folder));
    cleanup_free char *fifo = string_printf("%s/fifo", folder);
    cleanup_free char *path = string_printf("%s/file", folder);
    size_t filler;
    cleanup_close int reader = make_full_fifo(fifo, &filler);
    struct record_options options = {
        .capture.command = (const char *const[]){"sh", "-c", "while :; do :; done", NULL},
        .outputs = (struct record_output[]){{fifo, exporter_named("wick")},
                                            {path, exporter_named("wick")}},
        .output_count = 2,
        .queue_limit = 1,
        .live = true,
    };
    struct session *session;
    assert_ok(session_record(&options, &session));
    await(session, lost_samples, 100);

    /* With room for the stream, the recording goes on. */
    require(fcntl(reader, F_SETPIPE_SZ, 1 << 20) > 0);
    await(session, rows_under_lost, 1);
    session_stop(session, 0);
    cleanup_profile struct profile *recorded = NULL, *stored = NULL;
    assert_ok(session_wait(session, &recorded, NULL));
    session_destroy(session);
    cleanup_buffer struct buffer piped = {0}, written = {0};
    assert_ok(read_all(reader, fifo, SIZE_MAX, &piped));
    assert_ok(read_file(path, SIZE_MAX, &written));
    assert_int_equal(piped.length, filler + written.length);
    assert_memory_equal(piped.data + filler, written.data, written.length);
    assert_ok(load_profiles((const char *[]){path}, 1, &(struct load_options){0}, &stored));
    assert_int_equal(unlink(fifo) | unlink(path) | rmdir(folder), 0);

    const struct event *event = stored->events.items;
    assert_false(stored->truncated);
    assert_true(blames_the_output(stored));
    assert_int_equal(event->lost, recorded->events.items[0].lost);
    assert_int_equal(event->total, event->sampled_time);
    assert_int_equal(rows_under_lost(stored), event->lost);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_queue_costs_samples_that_are_counted_and_keep_their_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
