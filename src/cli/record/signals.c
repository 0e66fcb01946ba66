#include "cli/record/signals.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define SECOND_INTERRUPT_WITHIN (3 * SECOND)
#define PATIENCE_WITH_READER (3 * SECOND)

static const int watched[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

/* A handler can reach nothing else. */
static struct {
    _Atomic(struct session *) session;
    atomic_int early_signal;
    atomic_bool early_save;
    atomic_uint_fast64_t last_interrupt, stalled_since;
    const struct record_options *options;
    bool installed;
    struct sigaction earlier[ARRAY_SIZE(watched)];
} watch;

static bool takes_no_more(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) == 0;
}

/* The name of an output that is a full pipe, or NULL. */
static const char *stalled_output(void)
{
    for (size_t i = 0; i < watch.options->output_count; i++) {
        const char *path = watch.options->outputs[i].path;
        struct stat status;
        if (string_equal(path, "-")) {
            if (takes_no_more(STDOUT_FILENO))
                return "standard output";
        } else if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
            cleanup_close int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
            if (takes_no_more(fd))
                return path;
        }
    }
    return NULL;
}

/* A write to a pipe that nobody reads lasts for ever, and the recording's end waits behind it. */
static void give_up_on_reader(int signal)
{
    uint64_t now = clock_now(), since = atomic_load(&watch.stalled_since);
    const char *stalled = stalled_output();
    if (!stalled || !since) {
        atomic_store(&watch.stalled_since, stalled ? now : 0);
    } else if (now - since >= PATIENCE_WITH_READER) {
        const char *words[] = {"wick: nothing reads ", stalled,
                               ", so it can't be completed; what was written before is kept\n"};
        for (size_t i = 0; i < ARRAY_SIZE(words) && !takes_no_more(STDERR_FILENO); i++)
            write_all(STDERR_FILENO, words[i], strlen(words[i]));
        _exit(EXIT_BY_SIGNAL + signal);
    }
}

static void handle(int signal, siginfo_t *origin, void *context)
{
    (void)context;
    struct session *session = atomic_load(&watch.session);
    if (signal == SIGUSR1 || signal == SIGUSR2) {
        if (session)
            session_save(session);
        else
            atomic_store(&watch.early_save, true);
        return;
    }
    int saved = errno;
    give_up_on_reader(signal);
    errno = saved;
    if (!session) {
        atomic_store(&watch.early_signal, signal);
    } else if ((signal == SIGINT || signal == SIGQUIT) && watch.options->capture.command) {
        uint64_t now = clock_now(), last = atomic_exchange(&watch.last_interrupt, now);
        if (last && now - last < SECOND_INTERRUPT_WITHIN)
            session_stop(session, SIGTERM);
        else if (origin->si_code != SI_KERNEL) /* the terminal sends its own to the command too */
            session_signal(session, signal);
    } else {
        session_stop(session, signal);
    }
}

/* Signals that wick's parent ignores stay so until the command has inherited that. */
static void install(bool ignored_ones)
{
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
        bool ignored = watch.earlier[i].sa_handler == SIG_IGN;
        if (ignored == ignored_ones && !(ignored && watched[i] == SIGHUP))
            sigaction(watched[i], &action, NULL);
    }
}

struct error *record_with_signals(const struct record_options *options, struct session **session)
{
    watch.options = options;
    watch.installed = true;
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
        sigaction(watched[i], NULL, &watch.earlier[i]);
    /* If wick's parent ignores it, the kernel would throw the command's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    install(false);
    struct error *error = session_record(options, session);
    if (error) {
        release_signals();
        return error;
    }
    atomic_store(&watch.session, *session);
    install(true);
    if (atomic_exchange(&watch.early_save, false))
        session_save(*session);
    int signal = atomic_exchange(&watch.early_signal, 0);
    if (signal)
        session_stop(*session, signal);
    return NULL;
}

void release_signals(void)
{
    for (size_t i = 0; watch.installed && i < ARRAY_SIZE(watched); i++)
        sigaction(watched[i], &watch.earlier[i], NULL);
    watch.installed = false;
    atomic_store(&watch.session, NULL);
}
