/*
 * Stops a real program's threads again and again, and has each sample unwound twice: as the next
 * of its thread, which may reuse frames, and as the first of a thread, which can't. Both must give
 * the same stack. `unit-reuse COMMAND…` does so for a command; without one, for a recursion here.
 */
#include "base/clock.h"
#include "base/os/proc.h"
#include "support/own_stack.h"
#include "support/unit.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* No real thread has this id. */
enum { FRESH_TID = 1 << 23 };

struct comparer {
    struct profile *profile;
    struct ingest *ingest;
    struct taken_sample sample;
    uint64_t time, samples, deep, different;
};

static uint32_t stack_of(struct comparer *comparer, struct record record)
{
    const struct event *event = &comparer->profile->events.items[0];
    assert_ok(ingest_handle(comparer->ingest, &record));
    return event->stacks[event->count - 1];
}

static size_t depth_of(const struct profile *profile, uint32_t stack)
{
    size_t depth = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        depth++;
    return depth;
}

static void compare(struct comparer *comparer, pid_t pid, pid_t tid)
{
    sample_traced(pid, tid, &comparer->sample);
    struct record record = comparer->sample.record;
    if (!record.sample.stack_size)
        return;
    /* Mappings are not announced, so they are read anew now and then. */
    record.time = comparer->time += MICROSECOND;
    if (comparer->samples++ % 16 == 0)
        assert_ok(ingest_add_running_process(comparer->ingest, (uint32_t)pid, clock_now()));
    /* A sample with no stack leaves nothing to reuse. Its thread shares nothing with the real one.
     */
    struct record fresh = record, empty;
    fresh.tid = FRESH_TID + (record.tid + 128) % 256;
    empty = fresh;
    empty.sample.stack_size = 0;
    /* A caller in an unknown mapping has ingest ask /proc, which only later walks gain by. */
    stack_of(comparer, fresh);
    stack_of(comparer, empty);
    uint32_t expected = stack_of(comparer, fresh);
    comparer->different += stack_of(comparer, record) != expected;
    comparer->deep += depth_of(comparer->profile, expected) > 4;
}

/* Gives false once the process has ended. */
static bool stop_and_compare(struct comparer *comparer, pid_t pid)
{
    cleanup_vector u32_vector tids = {0};
    error_destroy(list_threads((uint32_t)pid, &tids));
    vector_for_each (listed, &tids) {
        pid_t tid = (pid_t)*listed;
        int status = 0;
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0)
            continue;
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        require(waitpid(tid, &status, __WALL) == tid);
        if (!WIFSTOPPED(status) && tid == pid)
            return false;
        if (!WIFSTOPPED(status))
            continue;
        compare(comparer, pid, tid);
        if (ptrace(PTRACE_DETACH, tid, 0, status >> 16 ? 0 : WSTOPSIG(status)) != 0 && tid != pid)
            waitpid(tid, NULL, __WALL); /* it was killed meanwhile */
    }
    return waitpid(pid, NULL, WNOHANG) == 0;
}

/* The process is killed once it has given ENOUGH samples. */
static void compare_until_exit(pid_t pid, uint64_t enough)
{
    cleanup_free struct comparer *comparer = calloc(1, sizeof(*comparer));
    const struct ingest_options options = {.live = true, .machine = own_machine()};
    size_t event;
    require(comparer);
    assert_ok(profile_create(&comparer->profile));
    assert_ok(profile_add_event(comparer->profile, "cpu", UNIT_SAMPLES, &event));
    assert_ok(ingest_create(comparer->profile, &options, &comparer->ingest));
    while (stop_and_compare(comparer, pid)) {
        if (comparer->samples >= enough)
            kill(pid, SIGKILL);
        usleep(200);
    }
    print_message("%" PRIu64 " samples, %" PRIu64 " deep, %" PRIu64 " different\n",
                  comparer->samples, comparer->deep, comparer->different);
    ingest_destroy(comparer->ingest);
    profile_destroy(comparer->profile);
    assert_true(comparer->deep > 20);
    assert_int_equal(comparer->different, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes the stacks that are compared */
static __attribute__((noinline)) uint64_t branch(uint64_t *seed, unsigned depth)
{
    volatile uint8_t *frame = __builtin_alloca(8 + random_below(seed, 3) * 16);
    frame[0] = 1;
    if (!depth)
        return frame[0];
    uint64_t sum = branch(seed, depth - 1);
    return sum + (random_below(seed, 8) ? frame[0] : branch(seed, depth / 2));
}

TEST(a_changing_recursion_unwinds_the_same_with_reused_frames)
{
    pid_t pid = fork();
    if (!pid) {
        for (uint64_t seed = 5; clock_read(CLOCK_PROCESS_CPUTIME_ID) < 30 * SECOND;)
            branch(&seed, 150);
        _exit(0);
    }
    compare_until_exit(pid, 300);
}

static void the_command_unwinds_the_same_with_reused_frames(void **state)
{
    char **command = *state;
    pid_t pid = fork();
    if (!pid)
        _exit(execvp(command[0], command));
    compare_until_exit(pid, UINT64_MAX);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest own[] = {
        cmocka_unit_test(a_changing_recursion_unwinds_the_same_with_reused_frames)};
    const struct CMUnitTest given[] = {
        cmocka_unit_test_prestate(the_command_unwinds_the_same_with_reused_frames, argv + 1)};
    return argc > 1 ? cmocka_run_group_tests(given, NULL, NULL)
                    : cmocka_run_group_tests(own, NULL, NULL);
}
