/* Limits on input. Each lies above anything real; docs/limits.md states them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LIMIT_LINE_BYTES (UINT64_C(16) << 20)
#define LIMIT_STACK_DEPTH 100000U
/* The frames that inlining adds to a call tree: this many a node, beyond the free ones. */
#define LIMIT_INLINING 64U
#define LIMIT_INLINING_FREE_FRAMES 2000000U
#define LIMIT_NESTING 2048U
#define LIMIT_EVENTS 4096U
/* Of one sample or thread. */
#define LIMIT_LABELS 256U
/* Problems, and attributes, that one profile keeps. */
#define LIMIT_NOTES 256U
/* A format that is parsed whole (pprof, JSON), after decompression. */
#define LIMIT_DOCUMENT_BYTES (UINT64_C(1) << 30)
/* Compressed input may expand this many times, once it has given LIMIT_EXPANSION_FREE_BYTES. */
#define LIMIT_EXPANSION 1000U
#define LIMIT_EXPANSION_FREE_BYTES (UINT64_C(256) << 20)

static inline bool expands_past_limit(uint64_t compressed, uint64_t expanded)
{
    return expanded > LIMIT_EXPANSION_FREE_BYTES && expanded / LIMIT_EXPANSION > compressed;
}
