#include "bench/runner.h"

#include "base/os/file.h"
#include "bench/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { LOG_LINES = 20, OUTPUT_LIMIT = 256 << 20 };
enum { PIPE_REPORT, PIPE_LOG, PIPE_OUTPUT, PIPE_COUNT };
enum { READ_END, WRITE_END };

struct channels {
    int pipes[PIPE_COUNT][2];
    int input, nowhere;
};

struct error *runner_init(struct runner *runner)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    *runner = (struct runner){.active = true, .invoker = identity_of_invoker()};
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_SIZE(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, ending[i]);
    }
    runner->signals = signalfd(-1, &held, SFD_CLOEXEC);
    int failure = errno;
    sigaddset(&held, SIGPIPE);
    sigprocmask(SIG_BLOCK, &held, &runner->old_mask);
    /* If our caller ignored SIGCHLD, children would leave no status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &runner->old_child_action);
    if (runner->signals < 0)
        return error_from_errno(failure, "cannot watch for signals");
    if (!runner->invoker.differs)
        return NULL;
    TRY(login_init(&runner->login, &runner->invoker));
    if (setegid(runner->invoker.gid) != 0 || seteuid(runner->invoker.uid) != 0)
        return error_from_errno(errno, "cannot act as the user who called sudo");
    return NULL;
}

void runner_deinit(struct runner *runner)
{
    if (!runner->active)
        return;
    runner->active = false;
    if (runner->invoker.differs && (seteuid(0) != 0 || setegid(getgid()) != 0))
        runner->invoker.differs = false;
    login_deinit(&runner->login);
    close_pointer(&runner->signals);
    sigaction(SIGCHLD, &runner->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &runner->old_mask, NULL);
}

const char *runner_home(const struct runner *runner)
{
    const char *home = runner->login.variables[0];
    return home ? home + strlen("HOME=") : getenv("HOME");
}

struct error *runner_pause(const struct runner *runner, int milliseconds)
{
    struct pollfd signals = {runner->signals, POLLIN};
    return poll(&signals, 1, milliseconds) > 0 ? error_create(ERROR_CANCELLED, "interrupted")
                                               : NULL;
}

static void channels_deinit(struct channels *channels)
{
    for (int i = 0; i < PIPE_COUNT; i++) {
        close_pointer(&channels->pipes[i][READ_END]);
        close_pointer(&channels->pipes[i][WRITE_END]);
    }
    close_pointer(&channels->input);
    close_pointer(&channels->nowhere);
}

static struct error *channels_open(struct channels *channels, const struct buffer *input)
{
    for (int i = 0; i < PIPE_COUNT; i++)
        if (pipe2(channels->pipes[i], O_CLOEXEC) != 0 ||
            fcntl(channels->pipes[i][READ_END], F_SETFL, O_NONBLOCK) != 0)
            return error_from_errno(errno, "cannot make a pipe");
    channels->nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (channels->nowhere < 0)
        return error_from_errno(errno, "cannot open /dev/null");
    if (!input)
        return NULL;
    channels->input = memfd_create("input", MFD_CLOEXEC);
    int failure =
        channels->input < 0 ? errno : write_all(channels->input, input->data, input->length);
    if (!failure && lseek(channels->input, 0, SEEK_SET) < 0)
        failure = errno;
    return failure ? error_from_errno(failure, "cannot prepare a command's input") : NULL;
}

/* Reads once, and keeps the last KEPT bytes. Gives whether there was anything. */
static bool read_some(int fd, size_t kept, struct buffer *buffer)
{
    char bytes[65536];
    ssize_t length = read(fd, bytes, sizeof(bytes));
    if (length <= 0)
        return false;
    buffer_append(buffer, bytes, (size_t)length);
    if (buffer->length > kept)
        buffer_consume(buffer, buffer->length - kept);
    return true;
}

/* Reads the job's output until the supervisor reports or dies. */
static struct error *follow(const struct runner *runner, const struct job *job,
                            const struct channels *channels, struct job_result *result)
{
    cleanup_buffer struct buffer log = {0};
    struct pollfd watched[PIPE_COUNT + 1] = {[PIPE_COUNT] = {runner->signals, POLLIN}};
    for (int i = 0; i < PIPE_COUNT; i++)
        watched[i] = (struct pollfd){channels->pipes[i][READ_END], POLLIN};
    for (bool more = true; more || !watched[PIPE_REPORT].revents;) {
        if (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot wait for a command");
        if (watched[PIPE_COUNT].revents)
            TRY(runner_pause(runner, 0));
        more = read_some(watched[PIPE_LOG].fd, sizeof(result->log) - 1, &log);
        if (!job->output)
            continue;
        more |= read_some(watched[PIPE_OUTPUT].fd, SIZE_MAX, job->output);
        TRY(buffer_check(job->output));
        if (job->output->length > OUTPUT_LIMIT)
            return error_create(ERROR_INPUT, "a command printed more than %s",
                                format_bytes(OUTPUT_LIMIT).text);
    }
    for (size_t i = 0; i < log.length; i++)
        result->log[i] = (char)(log.data[i] ? log.data[i] : ' ');
    result->log[log.length] = '\0';
    return NULL;
}

struct error *runner_run(const struct runner *runner, const struct job *job,
                         struct job_result *result)
{
    TRY(runner_pause(runner, 0));
    cleanup(channels_deinit) struct channels channels = {{{-1, -1}, {-1, -1}, {-1, -1}}, -1, -1};
    TRY(channels_open(&channels, job->input));
    struct supervisor_files files = {
        .input = job->input ? channels.input : channels.nowhere,
        .output = job->output          ? channels.pipes[PIPE_OUTPUT][WRITE_END]
                  : job->output_to_log ? channels.pipes[PIPE_LOG][WRITE_END]
                                       : channels.nowhere,
        .log = channels.pipes[PIPE_LOG][WRITE_END],
        .report = channels.pipes[PIPE_REPORT][WRITE_END],
    };
    pid_t self = getpid(), supervisor = fork();
    if (supervisor < 0)
        return error_from_errno(errno, "cannot start a process");
    if (supervisor == 0)
        supervise(runner, job, &files, self);
    close_pointer(&channels.pipes[PIPE_REPORT][WRITE_END]);
    struct error *error = follow(runner, job, &channels, result);
    if (error)
        kill(supervisor, SUPERVISOR_STOP_SIGNAL);
    while (waitpid(supervisor, NULL, 0) < 0 && errno == EINTR)
        continue;
    TRY(error);

    struct supervisor_report report;
    if (read(channels.pipes[PIPE_REPORT][READ_END], &report, sizeof(report)) != sizeof(report))
        return error_create(ERROR_SYSTEM, "the process that watched over a command was killed");
    if (report.failure)
        return error_from_errno(report.failure, "cannot run a command in %s",
                                job->directory ? job->directory : "this folder");
    result->status = report.status;
    result->cost = report.cost;
    return NULL;
}

struct error *job_failure(const char *command, const struct job_result *result)
{
    const char *end = result->log + strlen(result->log);
    while (end > result->log && strchr(" \t\r\n", end[-1]))
        end--;
    const char *start = end;
    for (int lines = 0; start > result->log && (start[-1] != '\n' || ++lines < LOG_LINES);)
        start--;
    cleanup_buffer struct buffer log = {0};
    for (const char *at = start; at < end; at++) {
        if (at == start || at[-1] == '\n')
            buffer_append_string(&log, at == start ? ":\n    " : "    ");
        if (*at != '\r')
            buffer_append_byte(&log, *at == '\t' ? ' ' : *at);
    }
    return error_create(ERROR_FAILED, "`%s` ended with status %d%s", command, result->status,
                        buffer_string(&log));
}
