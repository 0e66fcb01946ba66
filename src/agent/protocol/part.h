/*
 * A part is what one request carries: some or all of the stacks that one series has in one
 * interval. It has tables of its own, with just what those stacks use. Its locations have names
 * and no addresses, since the server is not to look for symbols.
 */
#pragma once

#include "agent/protocol/profile_type.h"
#include "base/buffer.h"

struct series_label {
    const char *key, *value;
};

/* What all the parts of one series have in common in one interval. */
struct series {
    const struct profile_type *type;
    const char *service, *host;
    const struct series_label *labels; /* the user's */
    size_t label_count;
    uint64_t date, duration; /* in nanoseconds; the date since 1970 */
    uint64_t period;
};

struct part_sample {
    uint32_t stack;
    uint64_t weight;
};

struct part_function {
    uint32_t name, file;
};

struct part {
    struct series series;
    uint8_t id[16]; /* a random UUID */
    const struct profile *source;
    struct profile *tables; /* its strings, modules, locations and stacks */
    VECTOR(struct part_sample) samples;
    VECTOR(struct part_function) functions; /* the first has the id 1 */
    size_t bytes; /* at least what it takes in either protocol, uncompressed, less its labels */

    struct map function_ids;     /* by name and file */
    struct map location_ids;     /* by the source's */
    struct map sample_positions; /* by stack: one more than the index */
    u32_vector path;
    VECTOR(struct frame) frames;
    struct buffer text;
};

/* PART is zeroed. Call part_deinit whatever this gives. */
must_check struct error *part_init(struct part *part, const struct series *series,
                                   const struct profile *source);
void part_deinit(struct part *part);

/* STACK is the source's. */
must_check struct error *part_add(struct part *part, uint32_t stack, uint64_t weight);
/* The id of TEXT among the part's strings. Protocol Buffers allow only UTF-8, so it is made so. */
uint32_t part_string(struct part *part, const char *text);
/* The id of the function of one of the part's own frames. */
uint32_t part_function_of(const struct part *part, const struct frame *frame);
/* Appends the ids of the locations of one of the part's own stacks, leaf first, as varints. */
void part_append_stack(const struct part *part, uint32_t stack, struct buffer *packed);
