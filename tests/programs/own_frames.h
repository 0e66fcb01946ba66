/* For programs whose call paths tests know exactly. */
#pragma once

#include <time.h>

/* A function that keeps its name and its frame. */
#if defined(__clang__)
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* After a last call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) double thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Repeats the next statement until this thread has used so much more CPU time. */
#define FOR_MILLISECONDS(milliseconds, rounds)                                                     \
    for (double end = thread_milliseconds() + (milliseconds); thread_milliseconds() < end;)        \
        for (int round = 0; round < (rounds); round++)
