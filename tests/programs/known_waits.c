/*
 * known_waits MODE AMOUNT: waits in known places, and prints for how many nanoseconds, by its own
 * clock, as "FUNCTION AMOUNT" lines.
 */
#include "own_frames.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int there[2], back[2], amount;
static atomic_int waits_begun;

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void pass(int fd, int writes)
{
    char byte = 0;
    if ((writes ? write(fd, &byte, 1) : read(fd, &byte, 1)) != 1)
        exit(1);
    STAY();
}

FRAME void on_lock(void)
{
    pthread_mutex_lock(&lock);
    STAY();
}

FRAME void in_sleeps(void)
{
    for (int i = 0; i < 10; i++)
        usleep(amount * 200);
}

FRAME void in_naps(void)
{
    for (int i = 0; i < amount; i++)
        usleep(1000);
}

FRAME void on_pipe(void)
{
    pass(there[0], 0);
}

FRAME void computing(void)
{
    FOR_MILLISECONDS(amount, 200000)
    STAY();
}

#define TIMED(function)                                                                            \
    do {                                                                                           \
        long long started = now();                                                                 \
        function();                                                                                \
        printf(#function " %lld\n", now() - started);                                              \
    } while (0)

/* So that a wait lasts its time, however late the main thread comes to it. */
static void let_wait(int number, int microseconds)
{
    while (waits_begun < number)
        usleep(1000);
    usleep(microseconds);
}

static void *hold_then_write(void *argument)
{
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&barrier);
    let_wait(1, amount * 1500);
    pthread_mutex_unlock(&lock);
    let_wait(2, amount * 1000);
    prctl(PR_SET_NAME, "writer");
    pass(there[1], 1);
    return argument;
}

FRAME void ping(void)
{
    for (int i = 0; i < amount; i++) {
        pass(there[1], 1);
        pass(back[0], 0);
    }
}

static void *pong(void *argument)
{
    for (int i = 0; i < amount; i++) {
        pass(there[0], 0);
        pass(back[1], 1);
    }
    return argument;
}

static void *compete(void *argument)
{
    prctl(PR_SET_NAME, "rival");
    computing();
    return argument;
}

FRAME void *asleep_already(void *argument)
{
    pause();
    STAY();
    return argument;
}

static void *become_sleep(void *seconds)
{
    execlp("sleep", "sleep", seconds, NULL);
    exit(1);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv)
{
    long long started = now();
    pthread_t other;
    if (argc != 3 || pipe(there) || pipe(back))
        return 2;
    amount = atoi(argv[2]);
    if (!strcmp(argv[1], "mixed")) {
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&other, NULL, hold_then_write, NULL);
        pthread_barrier_wait(&barrier);
        waits_begun++;
        TIMED(on_lock);
        waits_begun++;
        TIMED(on_pipe);
        TIMED(in_sleeps);
        TIMED(in_naps);
        TIMED(computing);
    } else if (!strcmp(argv[1], "storm")) {
        keep_to_one_cpu();
        pthread_create(&other, NULL, pong, NULL);
        TIMED(ping);
    } else if (!strcmp(argv[1], "crowded")) {
        keep_to_one_cpu();
        pthread_create(&other, NULL, compete, NULL);
        TIMED(computing);
    } else if (!strcmp(argv[1], "replaced")) {
        pthread_create(&other, NULL, become_sleep, argv[2]);
    } else {
        pthread_create(&other, NULL, asleep_already, NULL);
        on_pipe();
    }
    pthread_join(other, NULL);
    printf("main %lld\n", now() - started);
    return 0;
}
