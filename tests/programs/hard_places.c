/*
 * hard_places MILLISECONDS [PLUGIN...]: spends that CPU time in each of the places that
 * exact_paths.py lists, and in each plugin, which is unloaded before the next is loaded.
 */
#include "own_frames.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef LOADS_PLUGINS
#include <dlfcn.h>
#endif

enum { DEPTH = 1100, FRAME_BYTES = 256 };

static double milliseconds;
static char *volatile text = "";
static volatile size_t sink = 1000;
static volatile sig_atomic_t handled;

FRAME void spin(const volatile void *memory)
{
    FOR_MILLISECONDS(milliseconds, 200000)
    __asm__ volatile("" ::"r"(memory));
}

FRAME void through_plt(void)
{
    FOR_MILLISECONDS(milliseconds, 20000)
    __asm__ volatile("" ::"r"(strlen(text)));
}

FRAME void in_vdso(void)
{
    struct timespec now;
    FOR_MILLISECONDS(milliseconds, 5000)
    clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void in_kernel(void)
{
    static char zeros[1 << 16];
    int fd = open("/dev/zero", O_RDONLY);
    FOR_MILLISECONDS(milliseconds, 20)
    __asm__ volatile("" ::"r"(read(fd, zeros, sizeof(zeros))));
}

FRAME void with_alloca(void)
{
    spin(alloca(sink));
    STAY();
}

FRAME void with_alignment(void)
{
    _Alignas(256) char aligned[256];
    __asm__ volatile("" ::"r"(aligned), "r"(alloca(sink)));
    with_alloca();
    STAY();
}

FRAME int compare(const void *first, const void *second)
{
    spin(first);
    return first == second;
}

FRAME void through_libc(void)
{
    int items[2] = {0};
    qsort(items, 2, sizeof(items[0]), compare);
    STAY();
}

FRAME void inner_handler(int signal)
{
    spin(&signal);
    STAY();
}

FRAME void outer_handler(int signal)
{
    (void)signal;
    raise(SIGUSR1);
    handled = 1;
}

/* The signal comes at some instruction of the loop, which is no call. */
FRAME void interrupted(timer_t timer)
{
    const struct itimerspec soon = {.it_value.tv_nsec = 20000000};
    timer_settime(timer, 0, &soon, NULL);
    while (!handled)
        continue;
}

FRAME void with_signals(void)
{
    timer_t timer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = inner_handler}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = outer_handler}, NULL);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0)
        interrupted(timer);
    STAY();
}

FRAME void deep(int depth)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    if (depth > 1)
        deep(depth - 1);
    else
        spin(frame);
    frame[1] = 0;
}

FRAME void *in_thread(void *argument)
{
    deep(DEPTH);
    return argument;
}

/* Its caller's last instruction is the call, so the return address lies in another function. */
FRAME _Noreturn void never_returns(char *program, char *time)
{
    spin(NULL);
    execl("/proc/self/exe", program, time, "--again", NULL);
    abort();
}

FRAME _Noreturn void in_child(char **argv)
{
    never_returns(argv[0], argv[1]);
}

FRAME void after_exec(void)
{
    spin(NULL);
    STAY();
}

#ifdef LOADS_PLUGINS
FRAME void with_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void (*const *enter)(double) = plugin ? dlsym(plugin, "enter") : NULL;
    if (!enter)
        abort();
    (*enter)(milliseconds);
    dlclose(plugin);
    STAY();
}
#endif

int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    milliseconds = atof(argv[1]);
    if (argc > 2 && strcmp(argv[2], "--again") == 0) {
        after_exec();
        return EXIT_SUCCESS;
    }
    through_plt();
    in_vdso();
    in_kernel();
    with_alignment();
    through_libc();
    with_signals();
    deep(DEPTH);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
#ifdef LOADS_PLUGINS
    for (int i = 2; i < argc; i++)
        with_plugin(argv[i]);
#endif
    int status = 1;
    if (fork() == 0)
        in_child(argv);
    wait(&status);
    return status != 0;
}
