/*
 * The code that samples have met, by address. The collector moves and frees code, so what is read
 * after a sample may be something else. Code counts for a sample if it is of the function that the
 * frame held, or if it was seen in its place both before the sample and about that time or later.
 */
#pragma once

#include "runtime/v8/tables.h"

struct v8_cached_code {
    struct v8_code code;
    uint64_t serial;     /* no other has it */
    uint64_t since;      /* it was there for a sample of this time */
    uint64_t checked;    /* and still at this time */
    uint64_t tid;        /* of the thread that runs it */
    bool is_replacement; /* for other code that samples had met */
    uint64_t read;       /* when it was last found in the process, by the samples' clock */
    struct memory_trail trail;
};

/* A zeroed one is empty. */
struct v8_code_cache {
    struct v8_functions functions;
    struct v8_lines lines;
    VECTOR(struct v8_code_range {
        uint64_t start; /* in order, and apart */
        uint64_t end;
        struct v8_cached_code *cached;
    }) ranges;
    struct map foreign;  /* by stretch of memory, until when it is not searched again */
    struct map builtins; /* functions, by a hash of a closure and the pc at which it was met */
    size_t bytes;
    uint64_t serials;
    uint64_t latest; /* the time of the newest sample; the present is no earlier */
    uint64_t now;    /* what is read for the sample at hand is no older */
};

/* What a sample says of one frame. */
struct v8_sighting {
    uint64_t time;
    uint64_t closure;                   /* in the frame, or 0; it may have moved since */
    const struct v8_function *function; /* as read at the sample itself, or NULL */
};

void v8_code_cache_deinit(struct v8_code_cache *cache);
/* Before each sample. If the cache has grown too large, it is emptied. */
void v8_code_cache_begin(struct v8_code_cache *cache, uint64_t time);

/* *RESULT, like the next function's, lasts until the next call. */
enum v8_search v8_find_machine_code(struct v8_code_cache *cache, struct v8_heap *heap,
                                    const struct v8_sighting *sighting, uint64_t pc,
                                    const struct v8_cached_code **result);
/* NULL if it is not known. */
const struct v8_cached_code *v8_find_bytecode(struct v8_code_cache *cache, struct v8_heap *heap,
                                              const struct v8_sighting *sighting,
                                              uint64_t bytecode);
/* The sighting's function if it has one, or else what its closure leads to now; or NULL. */
const struct v8_function *v8_sighted_function(struct v8_code_cache *cache, struct v8_heap *heap,
                                              const struct v8_sighting *sighting);
/* The same, for a frame at PC in built-in code. A built-in function is read only once. */
const struct v8_function *v8_function_in_builtin(struct v8_code_cache *cache, struct v8_heap *heap,
                                                 const struct v8_sighting *sighting, uint64_t pc);
