#include "capture/target/exit_hold.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "capture/target/system.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define EAGER_SEARCH SECOND
#define LONGEST_SEARCH (120 * SECOND)

enum { MOST_MILLISECONDS_TO_STOP = 1000, LONGEST_NAME = 64 };

struct exit_hold {
    uint32_t pid;
    pid_t thread; /* that is traced; 0 until one is found */
    const char *const *names;
    uint64_t added, next_search;
    uint64_t exit_time; /* when the thread was seen to have stopped at its exit; or 0 */
};

void exit_holds_add(struct exit_holds *holds, uint32_t pid, const char *const *names, uint64_t now)
{
    vector_for_each (hold, &holds->processes)
        if (hold->pid == pid && !hold->thread)
            return;
    /* Without the memory for it, the process merely ends as it would have. */
    if (!vector_push(&holds->processes, (struct exit_hold){pid, 0, names, now}))
        return;
}

static bool read_name(uint32_t tid, struct buffer *name)
{
    error_destroy(read_file(task_path(tid, "comm").text, LONGEST_NAME, name));
    if (!name->length)
        return false;
    name->length--;
    return true;
}

static bool is_idle_thread(const struct exit_hold *hold, uint32_t tid)
{
    cleanup_buffer struct buffer name = {0}, inherited = {0};
    if (tid == hold->pid || !read_name(tid, &name) || !read_name(hold->pid, &inherited))
        return false;
    for (const char *const *wanted = hold->names; *wanted; wanted++)
        if (string_equal(buffer_string(&name), **wanted ? *wanted : buffer_string(&inherited)))
            return true;
    return false;
}

/* False if there is no use in searching again, as where a debugger has the process. */
static bool search(struct exit_hold *hold, uint64_t now)
{
    cleanup_vector u32_vector threads = {0};
    if (now < hold->next_search)
        return true;
    hold->next_search = now + (now - hold->added) / 64;
    error_destroy(list_threads(hold->pid, &threads));
    vector_for_each (tid, &threads) {
        if (is_idle_thread(hold, *tid)) {
            hold->thread = (pid_t)*tid;
            return ptrace(PTRACE_SEIZE, hold->thread, NULL,
                          map_value_pointer(PTRACE_O_TRACEEXIT)) == 0;
        }
    }
    return threads.count && now - hold->added < LONGEST_SEARCH;
}

enum stop { STOP_NONE, STOP_GONE, STOP_EXIT, STOP_GROUP, STOP_OTHER };

/* *SIGNAL becomes what is to be passed on. A program that embeds wick may take its wait statuses.
 */
static enum stop find_stop(pid_t thread, uint64_t *signal)
{
    int status;
    siginfo_t info;
    pid_t changed = waitpid(thread, &status, WNOHANG | __WALL);
    if (changed < 0 ? errno == ECHILD : changed && !WIFSTOPPED(status))
        return STOP_GONE;
    if (ptrace(PTRACE_GETSIGINFO, thread, NULL, &info) != 0)
        return STOP_NONE;
    int event = info.si_code > 0 ? info.si_code >> 8 : 0;
    *signal = event ? 0 : (uint64_t)info.si_signo;
    if (event == PTRACE_EVENT_EXIT)
        return STOP_EXIT;
    return event == PTRACE_EVENT_STOP && info.si_signo != SIGTRAP ? STOP_GROUP : STOP_OTHER;
}

/* False once the thread is traced no more. */
static bool follow(struct exit_hold *hold, uint64_t now, uint64_t handled)
{
    uint64_t signal = 0;
    enum stop stop = find_stop(hold->thread, &signal);
    if (stop == STOP_GROUP || stop == STOP_OTHER)
        ptrace(stop == STOP_GROUP ? PTRACE_LISTEN : PTRACE_CONT, hold->thread, NULL,
               map_value_pointer(signal));
    if (stop != STOP_EXIT)
        return stop != STOP_GONE;
    hold->exit_time = hold->exit_time ?: now;
    return handled < hold->exit_time || ptrace(PTRACE_DETACH, hold->thread, NULL, NULL) != 0;
}

bool exit_holds_update(struct exit_holds *holds, uint64_t now, uint64_t handled)
{
    bool is_urgent = false;
    for (size_t i = holds->processes.count; i--;) {
        struct exit_hold *hold = &holds->processes.items[i];
        if (hold->thread ? follow(hold, now, handled) : search(hold, now))
            is_urgent |= hold->thread ? hold->exit_time != 0 : now - hold->added < EAGER_SEARCH;
        else
            *hold = holds->processes.items[--holds->processes.count];
    }
    return is_urgent;
}

/* Only a thread that is stopped can be let go. */
static void release(pid_t thread)
{
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    for (int waited = 0; waited < MOST_MILLISECONDS_TO_STOP; waited++) {
        uint64_t signal = 0;
        enum stop stop = find_stop(thread, &signal);
        if (stop == STOP_GONE || (stop != STOP_NONE && ptrace(PTRACE_DETACH, thread, NULL,
                                                              map_value_pointer(signal)) == 0))
            return;
        poll(NULL, 0, 1);
    }
}

void exit_holds_deinit(struct exit_holds *holds)
{
    vector_for_each (hold, &holds->processes)
        if (hold->thread)
            release(hold->thread);
    vector_deinit(&holds->processes);
    *holds = (struct exit_holds){0};
}
