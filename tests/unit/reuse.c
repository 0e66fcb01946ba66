/*
 * Stops a real program again and again, and has two ingests unwind each thread. One may reuse the
 * frames of the thread's last sample, and the other has forgotten them. Both must give the same
 * stack. `unit-reuse COMMAND…` does so for a command; without one, for a recursion here.
 */
#include "base/clock.h"
#include "base/os/proc.h"
#include "support/own_stack.h"
#include "support/unit.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct comparer {
    struct profile *profile;
    struct ingest *reusing, *forgetting;
    struct taken_sample sample;
    uint64_t time, samples, deep, different;
};

static uint32_t stack_of(struct ingest *ingest, const struct record *record)
{
    struct resolved_record resolved;
    assert_ok(ingest_resolve(ingest, record, &resolved));
    return resolved.stack;
}

static size_t depth_of(const struct profile *profile, uint32_t stack)
{
    size_t depth = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        depth++;
    return depth;
}

static void print_stack(const struct profile *profile, const char *title, uint32_t stack)
{
    print_message("%s:\n", title);
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct location *location =
            &profile->locations.items[profile->stacks.items[stack].location];
        uint32_t name =
            location->frame_count ? profile->frames.items[location->first_frame].name : 0;
        print_message("  %" PRIx64 " %s\n", location->address, profile_string(profile, name));
    }
}

/*
 * Ingest keeps last stacks in slots, by the low bits of a thread's id, and empties a slot when its
 * thread exits. So this reports the exit of a made-up thread that has the same slot as SAMPLE's.
 */
static void forget_last_stack(struct ingest *ingest, const struct record *sample)
{
    enum { PAST_REAL_TIDS = 1 << 23 };
    const struct record end = {.type = RECORD_EXIT,
                               .time = sample->time,
                               .pid = sample->pid,
                               .tid = sample->tid + PAST_REAL_TIDS};
    assert_ok(ingest_handle(ingest, &end));
}

static void compare(struct comparer *comparer, pid_t pid, pid_t tid)
{
    sample_traced(pid, tid, &comparer->sample);
    struct record record = comparer->sample.record;
    if (!record.sample.stack_size)
        return;
    /* Mappings are not announced, so they are read anew now and then. */
    record.time = comparer->time += MICROSECOND;
    if (comparer->samples++ % 16 == 0) {
        uint64_t now = clock_now();
        assert_ok(ingest_add_running_process(comparer->reusing, (uint32_t)pid, now));
        assert_ok(ingest_add_running_process(comparer->forgetting, (uint32_t)pid, now));
    }
    forget_last_stack(comparer->forgetting, &record);
    uint32_t expected = stack_of(comparer->forgetting, &record);
    uint32_t found = stack_of(comparer->reusing, &record);
    comparer->deep += depth_of(comparer->profile, expected) > 4;
    if (found != expected && !comparer->different++) {
        print_stack(comparer->profile, "A full walk gave", expected);
        print_stack(comparer->profile, "With reused frames", found);
    }
}

struct stopped_thread {
    pid_t tid;
    int signal; /* that it was about to get, or 0 */
};

typedef VECTOR(struct stopped_thread) stopped_threads;

/*
 * Adds the process's other threads to STOPPED: one that is traced already can't be seized again.
 * Gives false if the process has ended.
 */
static bool stop_threads(pid_t pid, stopped_threads *stopped)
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
        struct stopped_thread thread = {tid, status >> 16 ? 0 : WSTOPSIG(status)};
        if (WIFSTOPPED(status))
            require(vector_push(stopped, thread));
        else if (tid == pid)
            return false;
    }
    return true;
}

/*
 * Stops every thread first, even one that starts meanwhile, so that both ingests read the same
 * memory and mappings. Gives false once the process has ended.
 */
static bool stop_and_compare(struct comparer *comparer, pid_t pid)
{
    cleanup_vector stopped_threads stopped = {0};
    for (size_t before = SIZE_MAX; before != stopped.count;) {
        before = stopped.count;
        if (!stop_threads(pid, &stopped))
            return false;
    }
    vector_for_each (thread, &stopped)
        compare(comparer, pid, thread->tid);
    vector_for_each (thread, &stopped)
        if (ptrace(PTRACE_DETACH, thread->tid, 0, thread->signal) != 0 && thread->tid != pid)
            waitpid(thread->tid, NULL, __WALL); /* it was killed meanwhile */
    return waitpid(pid, NULL, WNOHANG) == 0;
}

/* The process is killed once it has given ENOUGH samples. */
static void compare_until_exit(pid_t pid, uint64_t enough)
{
    cleanup_free struct comparer *comparer = calloc(1, sizeof(*comparer));
    const struct ingest_options options = {.live = true, .machine = own_machine()};
    require(comparer);
    assert_ok(profile_create(&comparer->profile));
    assert_ok(ingest_create(comparer->profile, &options, &comparer->reusing));
    assert_ok(ingest_create(comparer->profile, &options, &comparer->forgetting));
    while (stop_and_compare(comparer, pid)) {
        if (comparer->samples >= enough)
            kill(pid, SIGKILL);
        usleep(200);
    }
    print_message("%" PRIu64 " samples, %" PRIu64 " deep, %" PRIu64 " different\n",
                  comparer->samples, comparer->deep, comparer->different);
    ingest_destroy(comparer->reusing);
    ingest_destroy(comparer->forgetting);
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
