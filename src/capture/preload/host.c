#include "capture/preload/host.h"

#include "base/os/environment.h"
#include "base/os/file.h"
#include "base/os/thread.h"
#include "capture/preload/bare.h"
#include "capture/preload/loadable.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define LIBRARY_NAME "wick-heap.so"

enum { EXECUTABLE_MEMFD = 0x10, KEEPER_PATIENCE = 3000 /* milliseconds */ };
#define HEARTBEAT (200 * MILLISECOND)

static const uint8_t library_image[] = {
#include "wick-heap.so.inc"
};

static struct error *create_library(int *fd)
{
    /* Since Linux 6.3 it must say that it will be run. Older kernels refuse that flag. */
    *fd = memfd_create(LIBRARY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING | EXECUTABLE_MEMFD);
    if (*fd < 0 && errno == EINVAL)
        *fd = memfd_create(LIBRARY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int number = *fd < 0 ? errno : write_all(*fd, library_image, sizeof(library_image));
    if (number || fcntl(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return error_from_errno(number ?: errno, "cannot put the library in memory");
    return NULL;
}

/* Its size is sealed, or the target could make wick's reads of it fault. */
static struct error *create_channel(struct host *host, int *fd)
{
    *fd = memfd_create("wick-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, sizeof(struct channel)) != 0 ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return error_from_errno(errno, "cannot make memory to share");
    void *memory = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    TRY_ALLOC(memory != MAP_FAILED);
    host->channel = memory;
    host->lifeline = host->ready = -1;
    return NULL;
}

/* Only async-signal-safe calls. Exec leaves nothing of wick's memory for USER to read. */
static _Noreturn void become_keeper(const struct identity *user, int lifeline, int library,
                                    int channel)
{
    int fds[] = {lifeline, library, channel};
    const int wanted[] = {KEEPER_LIFELINE, KEEPER_LIBRARY, KEEPER_CHANNEL};
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, KEEPER_CHANNEL + 1);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        if (dup2(fds[i], wanted[i]) < 0)
            _exit(1);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    bare_call(SYS_close_range, KEEPER_CHANNEL + 1, UINT32_MAX);
    setsid();
    if (!user->differs || (!bare_call(SYS_setgroups, 0) && !bare_call(SYS_setgid, user->gid) &&
                           !bare_call(SYS_setuid, user->uid))) {
        const char *words[] = {"wick-keeper", NULL};
        bare_call(SYS_execveat, KEEPER_LIBRARY, "", words, words + 1, AT_EMPTY_PATH);
    }
    _exit(1);
}

static struct error *start_keeper(struct host *host, const struct identity *user, int library,
                                  int channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start the library's keeper");
    host->lifeline = ends[0];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_keeper(user, ends[1], library, channel);
    int number = errno;
    close(ends[1]);
    char byte;
    bool is_ready = pid > 0 && read(host->lifeline, &byte, 1) == 1;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    host->keeper = MAX(pid, 0);
    return is_ready ? NULL
                    : error_from_errno(pid < 0 ? number : EACCES, "cannot run a file in memory");
}

static struct short_text kept_path(const struct host *host, int fd)
{
    struct short_text path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/fd/%d", host->keeper, fd);
    return path;
}

static bool limit_allows(int resource, uint64_t size)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur >= size;
}

struct error *host_open(struct host *host, const struct identity *user)
{
    if (!limit_allows(RLIMIT_FSIZE, sizeof(struct channel)) ||
        !limit_allows(RLIMIT_AS, LEAST_ADDRESS_SPACE))
        return error_create(ERROR_UNSUPPORTED, "`ulimit -f` or `ulimit -v` leaves no room for it");
    cleanup_close int library = -1, channel = -1;
    TRY(create_library(&library));
    TRY(create_channel(host, &channel));
    TRY(start_keeper(host, user, library, channel));
    struct stat own, kept;
    if (fstat(library, &own) != 0 || stat(kept_path(host, KEEPER_LIBRARY).text, &kept) != 0 ||
        own.st_ino != kept.st_ino || own.st_dev != kept.st_dev)
        return error_create(ERROR_UNSUPPORTED, "/proc does not show its keeper's files");
    host->library_inode = own.st_ino;
    return NULL;
}

bool host_suits_command(const struct child *child)
{
    const char *users = command_variable("LD_PRELOAD") ?: "";
    cleanup_free struct inspection *room = malloc(sizeof(*room));
    return room && !names_sanitizer(users, strlen(users)) &&
           is_loadable(AT_FDCWD, child->path, room);
}

struct error *host_give_library(struct host *host, struct recording *recording)
{
    struct child *child = &recording->target.child;
    const char *users = command_variable("LD_PRELOAD");
    child_set_variable(child, PRELOAD_VARIABLE "%s%s%s", kept_path(host, KEEPER_LIBRARY).text,
                       users ? ":" : "", users ?: "");
    if (users)
        child_set_variable(child, PUT_ASIDE PRELOAD_VARIABLE "%s", users);
    child_set_variable(child, CHANNEL_VARIABLE "%s", kept_path(host, KEEPER_CHANNEL).text);
    host->channel->launches = 1;
    return ingest_add_own_file(recording->ingest, host->library_inode, library_image,
                               sizeof(library_image));
}

bool host_is_library(const struct host *host, const struct map_record *map)
{
    return map->inode == host->library_inode && map->path &&
           starts_with(map->path, "/memfd:" LIBRARY_NAME);
}

/* Since Linux 6.12, a thread with a short time slice runs at once when it wakes on a busy CPU. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice = 100 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *listen_to_bell(void *argument)
{
    struct host *host = argument;
    struct channel *channel = host->channel;
    for (uint32_t heard = 0; !host->stopping; channel->heartbeat++) {
        futex_wait(&channel->bells[0], heard, HEARTBEAT);
        uint32_t rung = channel->bells[0];
        if (rung != heard)
            wakeup_send(host->ready);
        heard = rung;
    }
    return NULL;
}

struct error *host_listen(struct host *host, int ready)
{
    if (host->listens)
        return NULL;
    /* A copy, since the back end closes its own first. */
    host->ready = fcntl(ready, F_DUPFD_CLOEXEC, 0);
    if (host->ready < 0)
        return error_from_errno(errno, "cannot wait for samples");
    ask_for_short_slices(); /* the listener inherits that */
    TRY(thread_start("wick-heap", listen_to_bell, host, &host->listener));
    host->listens = true;
    return NULL;
}

void host_close(struct host *host)
{
    host->channel->closed = true;
    host->channel->tick++;
}

void host_deinit(struct host *host)
{
    struct channel *channel = host->channel;
    if (!channel)
        return;
    host_close(host);
    if (host->listens) {
        host->stopping = true;
        channel->bells[0]++;
        futex_wake(&channel->bells[0]);
        pthread_join(host->listener, NULL);
    } else {
        channel->launches = 0; /* the command never ran */
    }
    if (host->keeper) {
        /* The command's user can stop it, so it is not waited for without a limit. */
        shutdown(host->lifeline, SHUT_WR);
        if (poll(&(struct pollfd){host->lifeline, POLLRDHUP, 0}, 1, KEEPER_PATIENCE) <= 0)
            kill(host->keeper, SIGKILL);
        while (waitpid(host->keeper, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_pointer(&host->lifeline);
    close_pointer(&host->ready);
    munmap(TAKE(host->channel), sizeof(*channel));
}
