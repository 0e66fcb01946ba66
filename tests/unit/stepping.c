/*
 * Runs a program one instruction at a time, noting each call and return, and checks that the
 * unwinder gives exactly those frames at every step. `unit-stepping COMMAND…` does so for a
 * command, from its first instruction to its last; without one, for a short stretch of this
 * program.
 */
#include "base/clock.h"
#include "support/own_stack.h"
#include "support/unit.h"

#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { MAX_THREADS = 8, MAX_CALLS = 256, PAGE = 4096, LINK_REGISTER = 30, MAX_SHOWN = 20 };

struct traced_thread {
    pid_t pid, tid;
    uint64_t pc, sp;
    bool entering_handler;
    size_t depth;
    struct open_call {
        uint64_t returns_to, shown_as;
    } calls[MAX_CALLS];
};

struct stepper {
    struct profile *profile;
    struct ingest *ingest;
    struct traced_thread threads[MAX_THREADS];
    struct taken_sample sample;
    uint32_t stack;
    uint64_t steps, wrong;
};

static void open_call(struct traced_thread *thread, uint64_t returns_to, uint64_t shown_as)
{
    require(thread->depth < MAX_CALLS);
    thread->calls[thread->depth++] = (struct open_call){returns_to, shown_as};
}

/* Tells what the last instruction did from its effect alone. */
static void follow_step(struct traced_thread *thread, const struct taken_sample *sample)
{
    const struct user_registers *registers = &sample->registers;
    uint64_t pc = registers->pc, sp = registers->values[own_stack_pointer()];
    uint64_t link = registers->values[LINK_REGISTER] & (UINT64_MAX >> 16);
    bool pushes = own_machine() == EM_X86_64;
    if (pushes)
        memcpy(&link, sample->stack + (sp - sample->record.sample.stack_address), sizeof(link));
    bool called =
        pushes ? sp == thread->sp - 8 && link - thread->pc - 2 < 8 : link == thread->pc + 4;
    if (thread->entering_handler) {
        open_call(thread, thread->pc, thread->pc);
        open_call(thread, link, link);
    } else if (called && pc != link) {
        open_call(thread, link, link - 1);
    } else if (thread->depth && pc == thread->calls[thread->depth - 1].returns_to &&
               pc != thread->pc && (!pushes || sp != thread->sp)) {
        thread->depth--;
    }
    thread->entering_handler = false;
    thread->pc = pc;
    thread->sp = sp;
}

/* Locations hold file offsets, which agree with addresses within a page. */
static bool stack_is_right(const struct stepper *stepper, const struct traced_thread *thread,
                           bool from_start)
{
    const struct profile *profile = stepper->profile;
    uint32_t stack = stepper->stack;
    for (size_t left = thread->depth + 1; stack; stack = profile->stacks.items[stack].parent) {
        const struct location *at =
            &profile->locations.items[profile->stacks.items[stack].location];
        if (!at->has_address || (!left && from_start))
            return false;
        if (!left)
            continue;
        left--;
        uint64_t expected = left == thread->depth ? thread->pc : thread->calls[left].shown_as;
        if ((at->address - expected) % PAGE || (left && !profile->stacks.items[stack].parent))
            return false;
    }
    return true;
}

static void show(const struct stepper *stepper, const struct traced_thread *thread)
{
    const struct profile *profile = stepper->profile;
    fprintf(stderr, "expected %" PRIx64, thread->pc);
    for (size_t i = thread->depth; i-- > 0;)
        fprintf(stderr, " %" PRIx64, thread->calls[i].shown_as);
    fprintf(stderr, "\n     got");
    for (uint32_t stack = stepper->stack; stack; stack = profile->stacks.items[stack].parent) {
        const struct location *at =
            &profile->locations.items[profile->stacks.items[stack].location];
        fprintf(stderr, " %s+%" PRIx64, profile_module_name(profile, at->module), at->address);
    }
    fprintf(stderr, "\n");
}

static void check_step(struct stepper *stepper, struct traced_thread *thread, bool from_start)
{
    struct record *record = &stepper->sample.record;
    sample_traced(thread->pid, thread->tid, &stepper->sample);
    if (!record->sample.stack_size) /* another thread is ending the process */
        return;
    follow_step(thread, &stepper->sample);
    /* No mapping is announced: ingest finds each in /proc, which it asks once a second at most. */
    record->time = ++stepper->steps * 2 * SECOND;
    struct resolved_record resolved;
    assert_ok(ingest_resolve(stepper->ingest, record, &resolved));
    stepper->stack = resolved.stack;
    if (!stack_is_right(stepper, thread, from_start) && stepper->wrong++ < MAX_SHOWN)
        show(stepper, thread);
}

static struct traced_thread *find_thread(struct stepper *stepper, pid_t pid, pid_t tid)
{
    struct traced_thread *thread = stepper->threads;
    for (; thread->tid && thread->tid != tid; thread++)
        require(thread + 1 < stepper->threads + MAX_THREADS);
    thread->pid = pid;
    thread->tid = tid;
    return thread;
}

/* aarch64's exclusive store fails whenever it is stepped, so it and its retry become a plain one.
 */
static void avoid_endless_retry(const struct traced_thread *thread)
{
    if (own_machine() != EM_AARCH64)
        return;
    uint64_t words = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread->tid, thread->pc, 0);
    if ((words & 0xff0000003fe07c00) == 0x3500000008007c00) /* stxr, cbnz: stlr, nop */
        ptrace(PTRACE_POKETEXT, thread->tid, thread->pc, (words & 0xc00003ff) | 0xd503201f089ffc00);
}

/* PID has asked to be traced, and stops. */
static void step_through(pid_t pid, bool from_start)
{
    cleanup_free struct stepper *stepper = calloc(1, sizeof(*stepper));
    require(stepper);
    struct ingest_options options = {.live = true, .machine = own_machine()};
    assert_ok(profile_create(&stepper->profile));
    assert_ok(ingest_create(stepper->profile, &options, &stepper->ingest));
    int status, ending = -1;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            ending = status;
            continue;
        }
        if (!stepper->steps) {
            ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
            assert_ok(ingest_add_running_process(stepper->ingest, (uint32_t)pid, 0));
        }
        struct traced_thread *thread = find_thread(stepper, pid, tid);
        check_step(stepper, thread, from_start);
        avoid_endless_retry(thread);
        thread->entering_handler = WSTOPSIG(status) == SIGUSR1;
        ptrace(PTRACE_SINGLESTEP, tid, 0, thread->entering_handler ? SIGUSR1 : 0);
    }
    print_message("%" PRIu64 " steps, %" PRIu64 " wrong\n", stepper->steps, stepper->wrong);
    ingest_destroy(stepper->ingest);
    profile_destroy(stepper->profile);
    assert_int_equal(ending, 0);
    assert_true(stepper->steps > 100);
    assert_int_equal(stepper->wrong, 0);
}

static void read_clock(int signal)
{
    struct timespec resolution;
    clock_getres(signal == SIGUSR1 ? CLOCK_MONOTONIC : CLOCK_REALTIME, &resolution);
}

TEST(every_instruction_of_a_signal_and_the_vdso_unwinds_exactly)
{
    pid_t pid = fork();
    if (!pid) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_clock}, NULL);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        kill(getpid(), SIGSTOP);
        _exit(raise(SIGUSR1));
    }
    step_through(pid, false);
}

static void every_instruction_of_the_command_unwinds_exactly(void **state)
{
    char **command = *state;
    pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        _exit(execvp(command[0], command));
    }
    step_through(pid, true);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest own[] = {
        cmocka_unit_test(every_instruction_of_a_signal_and_the_vdso_unwinds_exactly)};
    const struct CMUnitTest given[] = {
        cmocka_unit_test_prestate(every_instruction_of_the_command_unwinds_exactly, argv + 1)};
    return argc > 1 ? cmocka_run_group_tests(given, NULL, NULL)
                    : cmocka_run_group_tests(own, NULL, NULL);
}
