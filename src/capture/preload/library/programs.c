/*
 * Stands in for the C library's ways to start a program, to enter a sandbox, and to lock all
 * memory. That library calls its own execve directly, so each way needs a function here. The
 * library's constructor is here too.
 */
#include "capture/preload/library/allocators.h"
#include "capture/preload/library/launch.h"
#include "capture/preload/library/symbols.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>

#pragma weak environ

typedef char *const *strings;
typedef int exec_function(const char *, strings, strings);
typedef int spawn_function(pid_t *, const char *, const void *, const void *, strings, strings);
typedef long raw_function(long, long, long, long, long, long, long);

enum function {
    EXECVE,
    EXECVPE,
    EXECVEAT,
    FEXECVE,
    SPAWN,
    SPAWNP,
    SYSTEM,
    POPEN,
    PRCTL,
    SYSCALL,
    MLOCKALL,
    FUNCTION_COUNT
};
static const char names[FUNCTION_COUNT][16] = {"execve",      "execvpe",      "execveat", "fexecve",
                                               "posix_spawn", "posix_spawnp", "system",   "popen",
                                               "prctl",       "syscall",      "mlockall"};

/* The constructor finds them all, since the child of a fork must not take the loader's lock. */
static void *next(enum function function)
{
    static void *found[FUNCTION_COUNT];
    if (unlikely(!found[function]))
        found[function] = find_next(names[function]).address;
    return found[function];
}

struct call {
    enum function function;
    const char *path;
    strings words;
    int fd, flags;
    pid_t *pid;
    const void *actions, *attributes;
};

static int start(const void *context, strings environment)
{
    const struct call *call = context;
    void *function = next(call->function);
    if (call->function == EXECVEAT && !function)
        return (int)((raw_function *)next(SYSCALL))(SYS_execveat, call->fd, (long)call->path,
                                                    (long)call->words, (long)environment,
                                                    call->flags, 0);
    if (call->function == EXECVEAT)
        return ((int (*)(int, const char *, strings, strings, int))function)(
            call->fd, call->path, call->words, environment, call->flags);
    if (call->function == FEXECVE)
        return ((int (*)(int, strings, strings))function)(call->fd, call->words, environment);
    if (call->function == SPAWN || call->function == SPAWNP)
        return ((spawn_function *)function)(call->pid, call->path, call->actions, call->attributes,
                                            call->words, environment);
    return ((exec_function *)function)(call->path, call->words, environment);
}

static int run(const struct call *call, strings environment)
{
    bool searched = call->function == EXECVPE || call->function == SPAWNP;
    return launch((struct program){AT_FDCWD, call->path, searched}, environment, start, call);
}

static int run_at(const struct call *call, strings environment)
{
    if (!call->path || *call->path)
        return launch((struct program){call->fd, call->path}, environment, start, call);
    char path[LONGEST_PATH], *end = bare_append(path, "/proc/self/fd/");
    for (unsigned power = 1000000000; power; power /= 10)
        if ((unsigned)call->fd >= power || power == 1)
            *end++ = (char)('0' + (unsigned)call->fd / power % 10);
    *end = '\0';
    return launch((struct program){AT_FDCWD, path}, environment, start, call);
}

/* For execl and its kin. With HAS_ENVIRONMENT, one follows the words. */
static int run_listed(struct call call, char *first, va_list *rest, bool has_environment)
{
    va_list counted;
    size_t count = 1;
    va_copy(counted, *rest);
    for (const char *word = first; word; word = va_arg(counted, char *))
        count++;
    va_end(counted);
    char **words = __builtin_alloca(count * sizeof(*words));
    for (size_t i = 0; i < count; i++)
        words[i] = i ? va_arg(*rest, char *) : first;
    call.words = words;
    return run(&call, has_environment ? va_arg(*rest, strings) : environ);
}

// NOLINTBEGIN(bugprone-macro-parentheses): they define functions
#define STAND_IN(type, name, ...)                                                                  \
    type followed_##name(__VA_ARGS__) EXPORTED_AS(#name);                                          \
    type followed_##name(__VA_ARGS__)

#define STAND_IN_LISTED(name, function, has_environment)                                           \
    STAND_IN(int, name, const char *path, char *first, ...)                                        \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = run_listed((struct call){function, path}, first, &rest, has_environment);     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

STAND_IN_LISTED(execl, EXECVE, false)
STAND_IN_LISTED(execle, EXECVE, true)
STAND_IN_LISTED(execlp, EXECVPE, false)

STAND_IN(int, execve, const char *path, strings words, strings environment)
{
    return run(&(struct call){EXECVE, path, words}, environment);
}

STAND_IN(int, execv, const char *path, strings words)
{
    return run(&(struct call){EXECVE, path, words}, environ);
}

STAND_IN(int, execvpe, const char *name, strings words, strings environment)
{
    return run(&(struct call){EXECVPE, name, words}, environment);
}

STAND_IN(int, execvp, const char *name, strings words)
{
    return run(&(struct call){EXECVPE, name, words}, environ);
}

STAND_IN(int, execveat, int folder, const char *path, strings words, strings environment, int flags)
{
    return run_at(&(struct call){EXECVEAT, path, words, folder, flags}, environment);
}

STAND_IN(int, fexecve, int fd, strings words, strings environment)
{
    return run_at(&(struct call){FEXECVE, "", words, fd}, environment);
}

STAND_IN(int, posix_spawn, pid_t *pid, const char *path, const void *actions,
         const void *attributes, strings words, strings environment)
{
    return run(&(struct call){SPAWN, path, words, 0, 0, pid, actions, attributes}, environment);
}

STAND_IN(int, posix_spawnp, pid_t *pid, const char *name, const void *actions,
         const void *attributes, strings words, strings environment)
{
    return run(&(struct call){SPAWNP, name, words, 0, 0, pid, actions, attributes}, environment);
}

STAND_IN(int, system, const char *command)
{
    char *followed = launch_shell_command(command);
    int status = ((int (*)(const char *))next(SYSTEM))(followed ?: command);
    if (followed)
        launch_free_command(followed, status != -1);
    return status;
}

STAND_IN(FILE *, popen, const char *command, const char *mode)
{
    char *followed = launch_shell_command(command);
    FILE *stream =
        ((FILE * (*)(const char *, const char *)) next(POPEN))(followed ?: command, mode);
    if (followed)
        launch_free_command(followed, stream);
    return stream;
}

/* Under a filter of the program's own, any system call of this library might kill it. */
STAND_IN(long, prctl, long option, long a, long b, long c, long d)
{
    if ((int)option == PR_SET_SECCOMP && ((int)a == SECCOMP_MODE_STRICT || b))
        process_leave();
    return ((raw_function *)next(PRCTL))(option, a, b, c, d, 0, 0);
}

STAND_IN(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    /* libseccomp first tries what the kernel can do, with calls that must fail. */
    if (unlikely(number == SYS_seccomp) && (((int)a == SECCOMP_SET_MODE_STRICT && !(int)b) ||
                                            ((int)a == SECCOMP_SET_MODE_FILTER && c)))
        process_leave();
    return ((raw_function *)next(SYSCALL))(number, a, b, c, d, e, f);
}

/* The library's memory alone is more than the usual `ulimit -l`. */
STAND_IN(int, mlockall, int flags)
{
    if (bare_call(SYS_mlockall, flags) == -ENOMEM)
        process_make_room_to_lock();
    return ((int (*)(int))next(MLOCKALL))(flags);
}

/* It is linked to run before all others, which then see the environment that the user gave. */
__attribute__((constructor)) static void start_library(int count, char **words, char **environment)
{
    (void)count, (void)words;
    find_allocator_functions();
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        if (!next(function))
            withdraw(names[function]);
    process_start(environment);
}
