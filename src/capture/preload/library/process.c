#include "capture/preload/library/process.h"

#include "capture/preload/library/blocks.h"
#include "capture/preload/library/symbols.h"

#include <elf.h>
#include <sys/resource.h>
#include <sys/stat.h>

#pragma weak environ

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"
#else
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

static _Atomic uint32_t zero;
struct process process = {&zero, &zero};
PER_THREAD bool is_first_thread;

/* The C library's may have been replaced, as libfaketime does. */
static int (*read_clock)(clockid_t, struct timespec *);
static PER_THREAD uint32_t own_pid, own_tid;

char **find_variable(char *const *environment, const char *prefix)
{
    for (; environment && *environment; environment++)
        if (bare_after(*environment, prefix))
            return (char **)environment;
    return NULL;
}

static struct channel *map_channel(const char *path)
{
    struct stat status;
    status.st_size = 0;
    status.st_dev = status.st_ino = 0;
    long fd = bare_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    bare_call(SYS_fstat, fd, &status);
    struct channel *channel =
        status.st_size == sizeof(*channel) ? bare_map(sizeof(*channel), fd) : NULL;
    bare_call(SYS_close, fd);
    process.channel_device = status.st_dev;
    process.channel_inode = status.st_ino;
    return channel;
}

static void open_channel(char **environment)
{
    char **variable = find_variable(environment, CHANNEL_VARIABLE);
    const char *path = variable ? bare_after(*variable, CHANNEL_VARIABLE) : "";
    process.tried = true;
    if (!*path || bare_length(path) >= LONGEST_PATH)
        return;
    bare_append(process.channel_path, path);
    bare_append(process.library_path, path)[-1] = '0' + KEEPER_LIBRARY;
    struct channel *channel = map_channel(path);
    if (!channel)
        return;
    channel->launches--;
    bare_call(SYS_madvise, channel, sizeof(*channel), MADV_DONTDUMP);
    _Atomic uint32_t *pid = bare_map(sizeof(*pid), -1);
    if (!pid || bare_call(SYS_madvise, pid, sizeof(*pid), MADV_WIPEONFORK) < 0) {
        channel->confined_processes++;
        return;
    }
    read_clock = find_in_vdso(VDSO_CLOCK);
    /* The kernel's array lies just above the first frame, unless a constructor has replaced it. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), top = (uintptr_t)environment;
    process.main_stack_top = top - here < LONGEST_FETCH ? top : 0;
    process.stands = true;
    process.pid = pid;
    process.tick = &channel->tick;
    process.channel = channel;
}

void process_leave(void)
{
    struct channel *channel = TAKE(process.channel);
    if (channel)
        channel->confined_processes++;
}

/* In bytes. /proc has it in KiB, after lines whose length varies but little. */
static uint64_t address_space(void)
{
    char text[1024];
    long fd = bare_call(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    long length = bare_call(SYS_read, fd, text, sizeof(text) - 1);
    bare_call(SYS_close, fd);
    text[MAX(length, 0)] = '\0';
    const char *rest = NULL;
    for (const char *at = text; *at && !rest; at++)
        rest = bare_after(at, "\nVmSize:");
    uint64_t size = 0;
    for (; rest && *rest && *rest != 'k'; rest++)
        size = *rest >= '0' ? size * 10 + (uint64_t)(*rest - '0') : size;
    return size << 10;
}

void process_make_room_to_lock(void)
{
    enum { LINKS_WITH_ONE_THREAD = 3 };
    struct channel *channel = process.channel;
    if (!channel)
        return;
    struct rlimit limit = {0};
    struct stat tasks;
    tasks.st_nlink = 0;
    bare_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, &limit);
    bare_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks);
    /* Another thread could be using what is unmapped. */
    if (tasks.st_nlink != LINKS_WITH_ONE_THREAD ||
        address_space() - sizeof(*channel) - blocks_mapped_size() > limit.rlim_cur)
        return;
    process_leave();
    process.tick = &zero;
    bare_unmap(channel, sizeof(*channel));
    blocks_unmap();
}

struct channel *process_channel(void)
{
    if (!process.tried && &environ && environ)
        open_channel(environ);
    struct channel *channel = process.channel;
    if (!channel || channel->closed)
        return NULL;
    if (*process.pid)
        return channel;
    /* Its parent is in another pid namespace, so wick knows it by other numbers. */
    if (!bare_call(SYS_getppid)) {
        process_leave();
        return NULL;
    }
    uint32_t pid = (uint32_t)bare_call(SYS_getpid);
    channel->need_not_stand[pid % PROCESS_SLOTS] = process.stands ? 0 : pid;
    *process.pid = pid;
    return channel;
}

uint32_t process_tid(void)
{
    if (own_pid != *process.pid) {
        own_tid = (uint32_t)bare_call(SYS_gettid);
        own_pid = *process.pid;
    }
    return own_tid;
}

uint64_t process_time(void)
{
    struct timespec now = {0};
    if (!read_clock || read_clock(CLOCK_MONOTONIC, &now) != 0)
        bare_call(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return timespec_nanoseconds(now);
}

/* So that it does not show in /proc/PID/environ either. */
static void erase(char *text)
{
    while (*text)
        *text++ = '\0';
}

/* Gives the slot that has become free. */
static char **remove_variable(char **variable)
{
    erase(*variable);
    while ((variable[0] = variable[1]))
        variable++;
    return variable + 1;
}

static void restore_environment(char **environment)
{
    char **preload = find_variable(environment, PRELOAD_VARIABLE);
    char **users = find_variable(environment, PUT_ASIDE PRELOAD_VARIABLE);
    if (!preload || !find_variable(environment, CHANNEL_VARIABLE))
        return;
    if (users && bare_length(bare_after(*users, PUT_ASIDE)) <= bare_length(*preload)) {
        erase(*preload);
        bare_append(*preload, bare_after(*users, PUT_ASIDE));
    }
    remove_variable(users ?: preload);
    /* Some programs look for the auxiliary vector after the environment's end. It now starts here.
     */
    *remove_variable(find_variable(environment, CHANNEL_VARIABLE)) = as_pointer(AT_IGNORE);
}

/* glibc passes the environment, and has not yet set `environ`. musl has, and passes nothing. */
void process_start(char **environment)
{
    is_first_thread = true;
    if (!&environ)
        return;
    environment = environ ?: environment;
    if (!process.tried)
        open_channel(environment);
    restore_environment(environment);
    process_channel();
}
