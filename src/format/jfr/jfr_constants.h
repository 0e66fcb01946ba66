/* Turns a chunk's constants into the profile's strings, threads and stacks, each on its first use.
 */
#pragma once

#include "format/jfr/jfr_chunk.h"
#include "model/profile.h"

struct jfr_method {
    uint32_t name, module;
    uint8_t kind; /* enum frame_kind */
};

/* A frame as the file has it, and what was made of it. */
struct jfr_frame {
    uint64_t method, type;
    int32_t line;
    uint32_t location;
};

/* Zeroed but for `profile`, it is ready for jfr_constants_begin. */
struct jfr_constants {
    struct profile *profile;
    struct jfr_chunk *chunk;
    uint32_t pid;
    bool from_async_profiler; /* of this chunk */
    uint64_t name_bytes;      /* that were put together so far */
    struct error *error;      /* the first limit that was passed */

    VECTOR(struct jfr_method) methods;
    VECTOR(struct jfr_frame) recent; /* by a hash; a power of two of them */
    u32_vector path;
    struct buffer text;
};

must_check struct error *jfr_constants_begin(struct jfr_constants *constants,
                                             struct jfr_chunk *chunk);
/* The functions below remember a failure for this. */
must_check struct error *jfr_constants_check(struct jfr_constants *constants);
void jfr_constants_deinit(struct jfr_constants *constants);

/* A field's text, as a string of the profile: a string, a symbol, or a thread's state. */
uint32_t jfr_text(struct jfr_constants *constants, const struct jfr_record *record,
                  enum jfr_name name);
/* Of an event. */
uint32_t jfr_thread(struct jfr_constants *constants, const struct jfr_record *event);
uint32_t jfr_stack(struct jfr_constants *constants, const struct jfr_record *event,
                   bool *truncated);
