/* Heaps of a known shape, by the first argument. Large blocks are always sampled, so are exact. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1 << 20)

typedef void *pointer;

/* The barrier keeps the call from becoming a jump, which would leave no frame. */
#define ALLOCATES(name)                                                                            \
    __attribute__((noipa)) static pointer name(void *old, size_t size)                             \
    {                                                                                              \
        void *block = old ? realloc(old, size) : malloc(size);                                     \
        __asm__ volatile("" : "+r"(block)::"memory");                                              \
        return block;                                                                              \
    }

ALLOCATES(base)
ALLOCATES(spike)
ALLOCATES(seed)
ALLOCATES(grown)
ALLOCATES(refused)
ALLOCATES(small)
ALLOCATES(churn)
ALLOCATES(in_child)
ALLOCATES(in_thread)

static void *worker(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "worker");
    return in_thread(NULL, 4 * MIB);
}

/* 8 MiB throughout; 32 more for an instant; later 4 in a thread, and 16 that grow to 20. */
static void phases(void)
{
    base(NULL, 8 * MIB);
    usleep(100000);
    free(spike(NULL, 32 * MIB));
    usleep(100000);
    pthread_t thread;
    void *block;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, &block);
    void *growing = grown(seed(NULL, 16 * MIB), 20 * MIB);
    refused(growing, (size_t)1 << 62);
    usleep(100000);
    free(growing);
    free(block);
    usleep(100000);
}

/* Of two blocks, the child frees one and the parent the other. */
static void forks(void)
{
    void *first = base(NULL, 8 * MIB), *second = seed(NULL, 16 * MIB);
    if (fork() == 0) {
        in_child(NULL, 2 * MIB);
        free(first);
        grown(NULL, 32 * MIB);
        _exit(0);
    }
    wait(NULL);
    free(second);
    spike(NULL, 4 * MIB);
}

/* A line of input starts each step: a spike, then a lasting block. */
static void steps(void)
{
    char line[16];
    base(NULL, 8 * MIB);
    if (fgets(line, sizeof(line), stdin))
        free(spike(NULL, 32 * MIB));
    if (fgets(line, sizeof(line), stdin))
        grown(NULL, 4 * MIB);
    while (fgets(line, sizeof(line), stdin))
        continue;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "phases")) {
        phases();
    } else if (!strcmp(mode, "forks")) {
        forks();
    } else if (!strcmp(mode, "steps")) {
        steps();
    } else if (!strcmp(mode, "counts")) {
        base(NULL, 256 * MIB);
        for (int i = atoi(arguments[2]); i--;) {
            small(NULL, 64);
            free(churn(NULL, 200));
        }
    } else if (!strcmp(mode, "execs")) {
        base(NULL, 8 * MIB);
        if (fork() == 0)
            execl(arguments[0], arguments[0], "nothing", NULL);
        wait(NULL);
        execl(arguments[0], arguments[0], "last", NULL);
    } else if (!strcmp(mode, "last")) {
        grown(NULL, 4 * MIB);
    }
    return 0;
}
