/* For the walks through a runtime's memory that are compiled both as eBPF and into wick. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define WALK_STEP static inline __attribute__((always_inline))

/* Or the compiler keeps the addresses of a walk's members on the stack, of which eBPF has little.
 */
#define FORGET(value) __asm__ volatile("" : "+r"(value))

/* VALUE, but at most LIMIT, in a way that the verifier follows. */
WALK_STEP __u64 at_most(__u64 value, const __u64 limit)
{
    FORGET(value);
    return value < limit ? value : limit;
}

WALK_STEP __u64 walk_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}
