/* The manual's program: it computes, leaks, writes and waits. As "server", it goes on for ever. */
#include "own_frames.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef WORK
#define WORK 10
#endif

void *volatile forgotten;
pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void parse(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds, 20000)
    STAY();
}

FRAME void remember(void)
{
    forgotten = malloc(4 << 20);
}

FRAME void on_timeout(int milliseconds)
{
    usleep(milliseconds * 1000);
    STAY();
}

FRAME void *want_lock(void *unused)
{
    pthread_mutex_lock(&queue_lock);
    pthread_mutex_unlock(&queue_lock);
    return unused;
}

FRAME void hold_mutex(void)
{
    enum { HAS_WAITER = 2 };
    pthread_t waiter;
    pthread_mutex_lock(&queue_lock);
    pthread_create(&waiter, NULL, want_lock, NULL);
    while (__atomic_load_n(&queue_lock.__data.__lock, __ATOMIC_RELAXED) != HAS_WAITER)
        usleep(200);
    on_timeout(WORK / 2);
    pthread_mutex_unlock(&queue_lock);
    pthread_join(waiter, NULL);
}

int main(int argc, char **argv)
{
    int server = argc && strstr(argv[0], "server"), sink = open("/dev/null", O_WRONLY);
    do {
        parse(server ? 3 : WORK);
        remember();
        if (server) {
            free(forgotten);
            on_timeout(100);
        } else {
            hold_mutex();
        }
    } while (write(sink, "done", 4) == 4 && server);
    return 0;
}
