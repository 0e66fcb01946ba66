/* The functions of one process that samples have met, by their stamps. */
#pragma once

#include "base/hash.h"
#include "runtime/v8/heap.h"

struct v8_function {
    uint64_t stamp, shared, script; /* as in struct v8_description */
    uint32_t script_id, number;
    const char *path; /* points into `name` */
    char name[];      /* as a profile shows it */
};

/* A zeroed one is empty. Its functions last as long as it does. */
struct v8_functions {
    struct map by_stamp;
    size_t bytes;
};

void v8_functions_deinit(struct v8_functions *functions);

/* Takes the description that eBPF sent. */
void v8_functions_learn(struct v8_functions *functions, const void *bytes, size_t size);
/* The function whose shared part is at SHARED now; or NULL. */
const struct v8_function *v8_functions_read(struct v8_functions *functions, struct v8_heap *heap,
                                            uint64_t shared);
/* The function of a snapshot's frame; or NULL. */
const struct v8_function *v8_functions_find(struct v8_functions *functions, struct v8_heap *heap,
                                            const struct v8_frame *frame);

/*
 * One that was moved is known twice. Each worker numbers its scripts anew, so the numbers alone do
 * not settle it. Either may be NULL, which is like no other.
 */
static inline bool v8_same_function(const struct v8_function *one, const struct v8_function *other)
{
    return one && other &&
           (one == other || (one->script && other->script && one->script_id == other->script_id &&
                             one->number == other->number && string_equal(one->name, other->name) &&
                             string_equal(one->path, other->path)));
}
