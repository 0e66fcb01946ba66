#include "bench/supervisor.h"

#include "base/clock.h"
#include "base/os/environment.h"
#include "base/os/file.h"
#include "base/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Git sets some of these for a hook. Left in place, they would aim a build at the user's index. */
static void drop_git_variables(void)
{
    static const char *const names[] = {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        unsetenv(names[i]);
}

static bool set_environment(const struct job *job)
{
    if (!job->keep_git_variables)
        drop_git_variables();
    /* With one folder for all builds, every commit would run the one that was built last. */
    unsetenv("CARGO_TARGET_DIR");
    for (const char *const *variable = job->variables; variable && *variable; variable++)
        if (putenv((char *)*variable) != 0)
            return false;
    return !job->directory || (chdir(job->directory) == 0 && setenv("PWD", job->directory, 1) == 0);
}

static bool set_user(const struct runner *runner, bool as_root)
{
    const struct identity *invoker = &runner->invoker;
    const struct login *login = &runner->login;
    if (!invoker->differs)
        return true;
    if (seteuid(0) != 0)
        return false;
    if (as_root)
        return setegid(0) == 0;
    for (size_t i = 0; i < ARRAY_SIZE(login->variables); i++)
        if (login->variables[i] && putenv(login->variables[i]) != 0)
            return false;
    return setgroups(login->groups.count, login->groups.items) == 0 && setgid(invoker->gid) == 0 &&
           setuid(invoker->uid) == 0;
}

static _Noreturn void become_job(const struct runner *runner, const struct job *job,
                                 const struct supervisor_files *files)
{
    /* A group of its own, so that a script's `kill 0` spares the supervisor. */
    setpgid(0, 0);
    sigprocmask(SIG_SETMASK, &runner->old_mask, NULL);
    if (dup2(files->input, STDIN_FILENO) < 0 || dup2(files->output, STDOUT_FILENO) < 0 ||
        dup2(files->log, STDERR_FILENO) < 0 || !set_user(runner, job->function))
        _exit(STATUS_NOT_EXECUTABLE);
    if (job->function)
        _exit(job->function(job->context));
    variable_list environment = {0};
    if (command_environment(NULL, 0, &environment))
        _exit(STATUS_NOT_EXECUTABLE);
    execvpe(job->command[0], (char *const *)job->command, environment.items);
    int failure = errno;
    dprintf(STDERR_FILENO, "%s: %s\n", job->command[0], strerror(failure));
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

/* A counter that each descendant takes up when it calls exec, or -1. */
static int open_counter(uint64_t event)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof(attributes),
        .config = event,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A counter that shared its hardware with others ran for part of the time. */
static double read_counter(int fd)
{
    struct {
        uint64_t count, enabled, running;
    } value;
    if (fd < 0 || read(fd, &value, sizeof(value)) != sizeof(value) || !value.running)
        return 0;
    return (double)value.count * (double)value.enabled / (double)value.running;
}

/* A child's pid can't be reused before it is reaped, so no stranger is ever hit. */
static bool kill_children(void)
{
    cleanup_vector u32_vector pids = {0};
    error_destroy(list_numbers("/proc", &pids));
    bool killed = false;
    uint64_t parent;
    vector_for_each (pid, &pids)
        if (read_task_stat(*pid, STAT_PARENT, &parent) && parent == (uint64_t)getpid())
            killed |= kill((pid_t)*pid, SIGKILL) == 0;
    return killed;
}

/* The children of each one that dies become ours in turn. */
static void end_descendants(void)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (ended == 0 && (!kill_children() || waitpid(-1, NULL, 0) < 0))
            return;
}

/* Gives a compiler the chance to remove its temporary files. */
static void stop_gently(pid_t job, const sigset_t *awaited)
{
    kill(-job, SIGTERM);
    struct timespec step = {0, 20 * MILLISECOND};
    for (uint64_t end = clock_now() + SECOND; clock_now() < end && kill(-job, 0) == 0;) {
        sigtimedwait(awaited, NULL, &step);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}

static double nanoseconds_of(struct timeval time)
{
    return (double)time.tv_sec * SECOND + (double)time.tv_usec * MICROSECOND;
}

/* False if the job was stopped. */
static bool await_job(pid_t job, const sigset_t *awaited, int *status, struct rusage *usage)
{
    for (;;) {
        if (sigwaitinfo(awaited, NULL) == SUPERVISOR_STOP_SIGNAL) {
            stop_gently(job, awaited);
            return false;
        }
        for (pid_t ended; (ended = wait4(-1, status, WNOHANG, usage)) > 0;)
            if (ended == job)
                return true;
    }
}

static void run_job(const struct runner *runner, const struct job *job,
                    const struct supervisor_files *files, const sigset_t *awaited,
                    struct supervisor_report *report)
{
    int instructions = job->count_events ? open_counter(PERF_COUNT_HW_INSTRUCTIONS) : -1;
    int cycles = job->count_events ? open_counter(PERF_COUNT_HW_CPU_CYCLES) : -1;
    uint64_t started = clock_now();
    pid_t pid = fork();
    if (pid == 0)
        become_job(runner, job, files);
    int status = 0;
    struct rusage usage = {0};
    if (pid < 0 || !await_job(pid, awaited, &status, &usage)) {
        report->failure = pid < 0 ? errno : ECANCELED;
        return;
    }
    report->cost.of[METRIC_WALL] = (double)(clock_now() - started);
    report->cost.of[METRIC_CPU] = nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime);
    report->cost.of[METRIC_MEMORY] = (double)usage.ru_maxrss * 1024;
    report->cost.of[METRIC_INSTRUCTIONS] = read_counter(instructions);
    report->cost.of[METRIC_CYCLES] = read_counter(cycles);
    report->status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
}

void supervise(const struct runner *runner, const struct job *job,
               const struct supervisor_files *files, pid_t parent)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SUPERVISOR_STOP_SIGNAL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    /* Without a terminal, a command that asks for a password fails instead of hanging. */
    setsid();
    struct supervisor_report report = {0};
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        prctl(PR_SET_PDEATHSIG, SUPERVISOR_STOP_SIGNAL) != 0 || !set_environment(job))
        report.failure = errno;
    else if (getppid() == parent)
        run_job(runner, job, files, &awaited, &report);
    if (runner->invoker.differs && seteuid(0) != 0)
        report.failure = errno;
    end_descendants();
    _exit(write_all(files->report, &report, sizeof(report)) != 0);
}
