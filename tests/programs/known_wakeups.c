/* known_wakeups COUNT: is woken 20 times from outside, and wakes its other thread COUNT times. */
#include "own_frames.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int word, count;

static void *sleeper(void *unused)
{
    for (;;)
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
    return unused;
}

FRAME static void waker(void)
{
    for (int woken = 0; woken < count; sched_yield())
        woken += (int)syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    count = argc > 1 ? atoi(argv[1]) : 0;
    /* The timer's interrupt, in whichever task runs then, wakes this one. */
    for (int i = 0; i < 20; i++)
        usleep(1000);
    pthread_create(&thread, NULL, sleeper, NULL);
    waker();
    return 0;
}
