/*
 * Tells whether a wait on a futex is a wait for a lock. The kernel can't know: a mutex, a condition
 * variable and a barrier make the same call. Where the waiter's nearest functions have names, those
 * say. Where they don't, it goes by whose code made the call, and by the words around the futex.
 */
#pragma once

#include "capture/message.h"
#include "capture/recording.h"

enum futex_use {
    FUTEX_IS_NO_LOCK,
    FUTEX_IS_LOCK,
    FUTEX_MAY_MOVE, /* to a mutex, while its waiter sleeps: a condition variable of musl */
};

struct futex_verdict {
    enum futex_use use;
    uint64_t lock;      /* its address */
    const char *family; /* static: stands for the lock, if the futex is only its waiter's */
    /* Whoever has had the lock wakes the futex, so two waits with no such call between are one. */
    bool always_wakes;
    bool polls;           /* its waiter's sleeps time out, only to look at the lock again */
    bool may_serve_locks; /* another wait on the same futex may be for one */
};

/* What is known of the stacks that have waited. It is zeroed, but for `recording`. */
struct futex_callers {
    struct recording *recording;
    struct map by_stack;
    uint64_t epoch;
    struct buffer name;
};

void futex_callers_deinit(struct futex_callers *callers);

/* STACK has no kernel frames. Where a runtime's own locks can't be seen, the profile is told. */
must_check struct error *judge_futex(struct futex_callers *callers, uint32_t stack,
                                     const struct futex_waits_message *wait,
                                     struct futex_verdict *verdict);

/* The address of the mutex of musl whose futex is at ADDRESS. */
static inline uint64_t musl_mutex_at(uint64_t address)
{
    return address - sizeof(uint32_t);
}
