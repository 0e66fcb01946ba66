/*
 * large_frames MILLISECONDS: spends that time under one frame of 2 MB, in the main thread and then
 * in another, and then under three frames of 700 KB. None of the frames is ever written to.
 */
#include "own_frames.h"

#include <pthread.h>
#include <stdlib.h>

#define KEEP(array) __asm__ volatile("" : : "r"(array) : "memory")

static double milliseconds;

FRAME void spin(void)
{
    FOR_MILLISECONDS(milliseconds, 200000)
    STAY();
}

FRAME void huge(void)
{
    char frame[2 << 20];
    spin();
    KEEP(frame);
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes the stack that is tested */
FRAME void large(int count)
{
    char frame[700 << 10];
    if (count > 1)
        large(count - 1);
    else
        spin();
    KEEP(frame);
}

FRAME void *in_thread(void *unused)
{
    huge();
    STAY();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_attr_t attributes;
    milliseconds = argc > 1 ? atof(argv[1]) : 100;
    huge();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    if (pthread_create(&thread, &attributes, in_thread, NULL) || pthread_join(thread, NULL))
        return 1;
    milliseconds *= 4;
    large(3);
    STAY();
    return 0;
}
