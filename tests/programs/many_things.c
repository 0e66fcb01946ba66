/*
 * many_things samples|threads|modules COUNT: COUNT milliseconds in ever new call paths, or one
 * millisecond in each of COUNT threads, or in each of the libraries ./0.so, ./1.so and so on.
 */
#include "own_frames.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH = 24, THREAD_STACK = 128 << 10 };

FRAME void branch(unsigned path, int depth)
{
    if (!depth) {
        for (int round = 0; round < 1000; round++)
            STAY();
    } else if (path & 1) {
        branch(path >> 1, depth - 1);
        __asm__ volatile("nop"); /* keeps the two calls apart */
    } else {
        branch(path >> 1, depth - 1);
        STAY();
    }
}

FRAME void wander(double milliseconds)
{
    unsigned path = 1;
    FOR_MILLISECONDS(milliseconds, 50)
    branch((path = path * 1664525 + 1013904223) >> 8, DEPTH);
}

FRAME void *work(void *all_done)
{
    wander(1);
    pthread_barrier_wait(all_done);
    return NULL;
}

static int start_threads(unsigned count)
{
    static pthread_barrier_t all_done;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_barrier_init(&all_done, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&thread, &attributes, work, &all_done))
            return EXIT_FAILURE;
    pthread_barrier_wait(&all_done);
    return EXIT_SUCCESS;
}

static int load_modules(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof(path), "./%u.so", i);
        void *library = dlopen(path, RTLD_NOW);
        void (**enter)(double) = library ? dlsym(library, "enter") : NULL;
        if (!enter)
            return EXIT_FAILURE;
        (*enter)(1);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    unsigned count = (unsigned)atoi(argv[2]);
    if (strcmp(argv[1], "threads") == 0)
        return start_threads(count);
    if (strcmp(argv[1], "modules") == 0)
        return load_modules(count);
    wander(count);
    return EXIT_SUCCESS;
}
