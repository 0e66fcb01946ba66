/* Reads and writes the files of tracefs, and runs the process that removes wick's probes. */
#include "capture/probe/tracefs.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "capture/doctor/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#define TRACING "tracepoints and probes"

enum { MOST_PROBES = 1024, LINE_SIZE = 40 };
/* The events of a killed wick are closed one by one, and each may take a while. */
enum { REMOVAL_TRIES = 1000, REMOVAL_PAUSE_MILLISECONDS = 10 };

struct tracefs {
    int root;
    char group[24];
    uint32_t probe_count;
    pid_t remover;
    int channel; /* to the remover: the line that undoes each definition */
};

static int open_mounted(const char *path)
{
    struct statfs system;
    errno = ENOENT;
    if (statfs(path, &system) != 0 || system.f_type != TRACEFS_MAGIC)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int mount_unseen(void)
{
    cleanup_close int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

struct error *tracefs_open(const char *event, struct tracefs **result)
{
    if (*result)
        return NULL;
    cleanup_close int root = open_mounted("/sys/kernel/tracing");
    if (root < 0)
        root = mount_unseen();
    int number = errno;
    if (root < 0 && kernel_is_locked_down())
        return lockdown_refusal(TRACING);
    if (root < 0 && number == ENODEV)
        return error_create(ERROR_UNSUPPORTED,
                            "cannot record %s: this kernel has no tracefs (CONFIG_FTRACE)", event);
    if (root < 0)
        return error_because(
            cause_of_refusal(CAP_SYS_ADMIN, CAUSE_NOT_ROOT),
            error_create(ERROR_PERMISSION,
                         "no permission to record %s, which needs the kernel's tracefs", event));
    struct tracefs *tracefs = *result = calloc(1, sizeof(*tracefs));
    TRY_ALLOC(tracefs);
    *tracefs = (struct tracefs){.root = take_fd(&root), .channel = -1};
    /* A pid alone may be another container's too. */
    snprintf(tracefs->group, sizeof(tracefs->group), "wick_%d_%08x", getpid(),
             (uint32_t)hash_integer(clock_now()));
    return NULL;
}

void tracefs_destroy(struct tracefs *tracefs)
{
    if (!tracefs)
        return;
    if (tracefs->remover > 0) {
        shutdown(tracefs->channel, SHUT_WR);
        while (waitpid(tracefs->remover, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_pointer(&tracefs->channel);
    close_pointer(&tracefs->root);
    free(tracefs);
}

struct error *tracefs_read(const struct tracefs *tracefs, const char *path, struct buffer *contents)
{
    cleanup_close int fd = openat(tracefs->root, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return read_all(fd, path, INT_MAX, contents);
    int number = errno;
    /* After a boot in lockdown, tracefs is empty. */
    if (kernel_is_locked_down())
        return lockdown_refusal(TRACING);
    struct error *error = error_from_errno(number, "cannot read %s in tracefs", path);
    bool refused = number == EACCES || number == EPERM;
    return refused ? error_because(cause_of_refusal(CAP_DAC_OVERRIDE, CAUSE_NOT_ROOT), error)
                   : error;
}

uint32_t tracefs_event_id(const struct tracefs *tracefs, const char *event)
{
    cleanup_buffer struct buffer path = {0}, id = {0};
    buffer_printf(&path, "events/%s/id", event);
    error_destroy(tracefs_read(tracefs, buffer_string(&path), &id));
    return (uint32_t)strtoul(buffer_string(&id), NULL, 10);
}

static void close_all_but_two(int first, int second)
{
    int low = MIN(first, second), high = MAX(first, second);
    bool done = syscall(SYS_close_range, high + 1, ~0U, 0) == 0;
    for (int fd = 0, end = done ? high : (int)sysconf(_SC_OPEN_MAX); fd < end; fd++)
        if (fd != low && fd != high)
            close(fd);
}

/* Only async-signal-safe calls: another thread may have held any lock. */
static _Noreturn void run_remover(int channel, int events)
{
    char lines[MOST_PROBES + 1][LINE_SIZE];
    size_t count = 0;
    setsid();
    close_all_but_two(channel, events);
    while (count <= MOST_PROBES && recv(channel, lines[count], LINE_SIZE, 0) > 0)
        count++;
    int tries = 0;
    for (size_t i = 0; i < count; i++)
        while (write(events, lines[i], strlen(lines[i])) < 0 && errno == EBUSY &&
               tries++ < REMOVAL_TRIES)
            poll(NULL, 0, REMOVAL_PAUSE_MILLISECONDS);
    _exit(0);
}

/* Never with O_TRUNC, which would remove everyone's probes. */
static int open_definitions(const struct tracefs *tracefs, const char *name)
{
    return openat(tracefs->root, name, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static struct error *start_remover(struct tracefs *tracefs)
{
    int ends[2];
    cleanup_close int events = open_definitions(tracefs, "dynamic_events");
    if (events < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot prepare the removal of probes");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    tracefs->remover = fork();
    if (tracefs->remover == 0)
        run_remover(ends[1], events);
    int number = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    tracefs->channel = ends[0];
    close(ends[1]);
    return tracefs->remover < 0 ? error_from_errno(number, "cannot start a process") : NULL;
}

static struct error *add_probe(struct tracefs *tracefs, struct probe *probe)
{
    if (tracefs->probe_count == MOST_PROBES)
        return error_create(ERROR_FAILED, "a recording can have at most %d probes", MOST_PROBES);
    if (tracefs->remover <= 0)
        TRY(start_remover(tracefs));
    probe->number = ++tracefs->probe_count;
    char line[LINE_SIZE] = "";
    snprintf(line, sizeof(line), "-:%s/p%u\n", tracefs->group, probe->number);
    if (send(tracefs->channel, line, sizeof(line), MSG_NOSIGNAL) < 0)
        return error_from_errno(errno, "cannot prepare the removal of probes");
    return NULL;
}

struct error *tracefs_add_location(struct tracefs *tracefs, enum probe_kind kind,
                                   const char *location, struct probe *probe)
{
    bool kernel = kind == PROBE_KERNEL;
    cleanup_close int fd = open_definitions(tracefs, kernel ? "kprobe_events" : "uprobe_events");
    int number = errno;
    if (fd < 0 && kernel_is_locked_down())
        return lockdown_refusal(TRACING);
    if (fd < 0 && number == ENOENT)
        return error_create(ERROR_UNSUPPORTED, "this kernel was built without %s",
                            kernel ? "kprobes (CONFIG_KPROBE_EVENTS); a tracepoint may do instead"
                                   : "uprobes (CONFIG_UPROBE_EVENTS)");
    if (fd < 0)
        return error_because(cause_of_refusal(CAP_DAC_OVERRIDE, CAUSE_NOT_ROOT),
                             error_create(ERROR_PERMISSION,
                                          "no permission to define a probe in tracefs (%s)",
                                          strerror(number)));
    if (!probe->number)
        TRY(add_probe(tracefs, probe));
    char event[LINE_SIZE];
    snprintf(event, sizeof(event), "%s/p%u", tracefs->group, probe->number);
    cleanup_free char *line =
        string_printf("%c:%s %s\n", kind == PROBE_USER_RETURN ? 'r' : 'p', event, location);
    TRY_ALLOC(line);
    /* The same location twice is refused, and is no harm. */
    if (write(fd, line, strlen(line)) < 0 && errno != EEXIST)
        return error_from_errno(errno, "the kernel refuses the probe");
    if (!probe->id && !(probe->id = tracefs_event_id(tracefs, event)))
        return error_create(ERROR_FAILED, "the kernel does not list the probe");
    return NULL;
}
