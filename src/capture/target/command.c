#include "capture/target/command.h"

#include "base/cause.h"
#include "base/clock.h"
#include "base/os/environment.h"
#include "base/os/file.h"
#include "base/os/login.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum child_step { STEP_READY, STEP_STREAMS, STEP_USER, STEP_EXEC };

struct child_report {
    int step, number;
};

int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* 0, or why PATH can't be run. */
static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

static struct error *cannot_run(const char *name, int number)
{
    if (number == ENOENT || number == ENOTDIR)
        return error_create(ERROR_NOT_FOUND, "cannot run %s: no such file", name);
    return error_create(ERROR_NOT_EXECUTABLE, "cannot run %s: %s%s", name, strerror(number),
                        number == EACCES ? "; if it is a program, `chmod +x` it" : "");
}

struct error *find_program(const char *name, char **path)
{
    if (strchr(name, '/')) {
        int number = check_executable(name);
        if (number)
            return cannot_run(name, number);
        TRY_ALLOC(*path = strdup(name));
        return NULL;
    }
    bool refused = false;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin"; *name; folder++) {
        int length = (int)strcspn(folder, ":");
        cleanup_free char *candidate =
            string_printf("%.*s/%s", MAX(length, 1), length ? folder : ".", name);
        TRY_ALLOC(candidate);
        int number = check_executable(candidate);
        if (!number) {
            *path = TAKE(candidate);
            return NULL;
        }
        refused |= number == EACCES && access(candidate, F_OK) == 0;
        folder += length;
        if (!*folder)
            break;
    }
    if (refused)
        return cannot_run(name, EACCES);
    if (check_executable(name) == 0)
        return error_create(ERROR_NOT_FOUND, "%s: command not found; did you mean ./%s?", name,
                            name);
    return error_create(ERROR_NOT_FOUND, "%s: command not found in PATH", name);
}

static sigset_t mask_for_command(const struct capture_options *options, const sigset_t *current)
{
    if (options->command_signal_mask)
        return *options->command_signal_mask;
    sigset_t mask = *current;
    if (sigismember(current, SIGCONT) && sigismember(current, SIGWINCH))
        sigemptyset(&mask);
    return mask;
}

/* From here to exec, only async-signal-safe calls: another thread may have held any lock. */
static _Noreturn void fail_in_child(int channel, enum child_step step)
{
    struct child_report report = {(int)step, errno};
    send(channel, &report, sizeof(report), MSG_NOSIGNAL);
    _exit(127);
}

static bool redirect_streams(const struct capture_options *options)
{
    int streams[] = {options->command_input, options->command_output, options->command_error};
    for (int i = 0; i < 3; i++)
        if (streams[i] && (streams[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, 3)) < 0)
            return false;
    for (int i = 0; i < 3; i++)
        if (streams[i] && dup2(streams[i], i) < 0)
            return false;
    return true;
}

/* Waits to be released, and sets the variables that come with that. ENVIRONMENT has room. */
static bool await_release(int channel, char **environment)
{
    size_t size;
    if (recv(channel, &size, sizeof(size), MSG_WAITALL) != sizeof(size))
        return false;
    if (!size)
        return true;
    char *text = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED || recv(channel, text, size, MSG_WAITALL) != (ssize_t)size)
        return false;
    for (char *variable = text; variable < text + size; variable += strlen(variable) + 1) {
        char **slot = environment;
        while (*slot && strncmp(*slot, variable, strcspn(variable, "=") + 1) != 0)
            slot++;
        *slot = variable;
    }
    return true;
}

static _Noreturn void run_child(const struct capture_options *options, const struct login *login,
                                const char *path, char **environment, const sigset_t *mask,
                                int channel)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    if (!redirect_streams(options))
        fail_in_child(channel, STEP_STREAMS);
    const struct identity *user = &options->run_as;
    if (user->differs && (setgroups(login->groups.count, login->groups.items) != 0 ||
                          setgid(user->gid) != 0 || setuid(user->uid) != 0))
        fail_in_child(channel, STEP_USER);
    struct child_report ready = {STEP_READY, 0};
    if (send(channel, &ready, sizeof(ready), MSG_NOSIGNAL) < 0 ||
        !await_release(channel, environment))
        _exit(127);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvpe(path, (char *const *)options->command, environment);
    fail_in_child(channel, STEP_EXEC);
}

/* A successful exec closes the channel with no report. */
static struct error *receive_report(const struct child *child)
{
    struct child_report report = {STEP_READY, 0};
    while (recv(child->channel, &report, sizeof(report), MSG_WAITALL) < 0 && errno == EINTR)
        continue;
    if (report.step == STEP_STREAMS)
        return error_from_errno(report.number, "cannot redirect the streams of %s", child->name);
    if (report.step == STEP_USER)
        return error_from_errno(report.number, "cannot run %s as user %u", child->name,
                                child->user.uid);
    if (report.step != STEP_EXEC)
        return NULL;
    if (report.number == ENOENT && access(child->path, F_OK) == 0)
        return error_create(ERROR_NOT_FOUND,
                            "cannot run %s: the interpreter or dynamic loader that "
                            "it names does not exist",
                            child->name);
    if (report.number == EACCES && child->user.differs)
        return error_because(CAUSE_ONLY_ROOT_MAY_RUN,
                             error_create(ERROR_NOT_EXECUTABLE,
                                          "cannot run %s as user %u: permission denied",
                                          child->name, child->user.uid));
    return cannot_run(child->name, report.number);
}

struct error *child_fork(const struct capture_options *options, struct child *child)
{
    child->name = options->command[0];
    child->user = options->run_as;
    TRY(find_program(child->name, &child->path));
    cleanup(login_deinit) struct login login = {0};
    if (options->run_as.differs)
        TRY(login_init(&login, &options->run_as));
    cleanup_vector variable_list environment = {0};
    TRY(command_environment(login.variables, login.variables[0] ? ARRAY_SIZE(login.variables) : 0,
                            &environment));
    TRY_ALLOC(vector_resize(&environment, environment.count + MOST_LATE_VARIABLES));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start %s", child->name);
    child->channel = ends[0];

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sigset_t mask = mask_for_command(options, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(options, &login, child->path, environment.items, &mask, ends[1]);
    }
    int number = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0)
        return error_from_errno(number, "cannot start %s", child->name);
    child->pid = pid;
    child->pidfd = open_pidfd(pid);
    return receive_report(child);
}

void child_set_variable(struct child *child, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&child->variables, format, arguments);
    va_end(arguments);
    buffer_append_byte(&child->variables, '\0');
}

struct error *child_release(struct child *child)
{
    const struct buffer *variables = &child->variables;
    TRY(buffer_check(variables));
    if (!write_all(child->channel, &variables->length, sizeof(variables->length)))
        write_all(child->channel, variables->data, variables->length);
    struct error *error = receive_report(child);
    close_pointer(&child->channel);
    return error;
}

void child_signal(struct child *child, int signal)
{
    if (child->pid && !child->ended)
        kill(child->pid, signal);
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

static bool has_ended(struct child *child)
{
    if (child->ended)
        return true;
    siginfo_t info = {0};
    struct rusage usage = {0};
    long result =
        syscall(SYS_waitid, P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage);
    if (result == 0 ? !info.si_pid : errno != ECHILD)
        return false;
    child->status = result != 0 ? -1 : info.si_status + (info.si_code != CLD_EXITED ? 128 : 0);
    child->cpu_time = nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime);
    child->ended = true;
    return true;
}

bool child_wait(struct child *child, uint64_t timeout)
{
    uint64_t started = clock_now();
    while (!has_ended(child)) {
        uint64_t waited = clock_now() - started;
        if (waited >= timeout)
            return false;
        uint64_t nap = MIN(timeout - waited, child->pidfd < 0 ? 10 * MILLISECOND : SECOND);
        poll(&(struct pollfd){child->pidfd, POLLIN, 0}, 1, (int)(nap / MILLISECOND) + 1);
    }
    return true;
}

void child_deinit(struct child *child)
{
    if (child->pid) {
        if (!has_ended(child))
            kill(child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_pointer(&child->pidfd);
    close_pointer(&child->channel);
    free(child->path);
    buffer_deinit(&child->variables);
}
