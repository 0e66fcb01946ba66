/* Worker threads. They block asynchronous signals, which belong to the program that hosts them. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* NAME, of at most 15 bytes, shows in profiles and in top. */
must_check struct error *thread_start(const char *name, void *(*run)(void *), void *argument,
                                      pthread_t *thread);

/* How many CPUs this process may run on. */
size_t usable_cpu_count(void);

/* Calls RUN for each index below COUNT, on as many threads as help, and waits for them all. */
void run_in_parallel(size_t count, void (*run)(void *context, size_t index), void *context);

/* Makes an eventfd readable, and no longer so. */
void wakeup_send(int eventfd);
void wakeup_clear(int eventfd);
