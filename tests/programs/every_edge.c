/* Passes once, in few instructions, through each kind of code that is hard to unwind. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile size_t size = 100;

static __attribute__((noinline)) void use(void *memory)
{
    memset(memory, 0, size);
    __asm__ volatile("" ::"r"(memory) : "memory");
}

static __attribute__((noinline)) void with_alloca(void)
{
    use(alloca(size));
}

/* With both, gcc keeps the caller's stack pointer in a register of its own. */
static __attribute__((noinline)) void with_alloca_and_alignment(void)
{
    _Alignas(128) char aligned[128];
    use(aligned);
    use(alloca(size));
}

static void on_signal(int signal)
{
    struct timespec resolution;
    (void)signal;
    clock_getres(CLOCK_MONOTONIC, &resolution);
}

static void *in_thread(void *argument)
{
    with_alloca();
    return argument;
}

int main(void)
{
    pthread_t thread;
    with_alloca_and_alignment();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    /* NOLINTNEXTLINE(bugprone-unsafe-functions,cert-msc24-c): vfork's own frame is under test */
    pid_t child = vfork();
    if (!child)
        _exit(0);
    return waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
}
