/*
 * Keeps the memory of a command's process readable until its last samples have been handled.
 *
 * A traced thread stops as it exits, however the process ends, and the memory goes only with the
 * last thread. So one thread is traced, and let go a few milliseconds after that stop. It is an
 * idle one: each signal that a traced thread gets must wait for wick to pass it on.
 *
 * Only the thread that began a trace can go on with it, so one thread makes all of these calls.
 */
#pragma once

#include "base/vector.h"

/* A zeroed one is empty. Times are the recording's. */
struct exit_holds {
    VECTOR(struct exit_hold) processes;
};

/*
 * One of PID's threads is to be traced, once there is one with any of NAMES, which end with NULL.
 * An empty one stands for the process's own name.
 */
void exit_holds_add(struct exit_holds *holds, uint32_t pid, const char *const *names, uint64_t now);
/* All samples until HANDLED have been. Gives whether it needs to be called again soon. */
bool exit_holds_update(struct exit_holds *holds, uint64_t now, uint64_t handled);
/* Lets all go. */
void exit_holds_deinit(struct exit_holds *holds);
