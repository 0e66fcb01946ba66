/* Made-up profiles for unit tests, and ways to look at them. */
#pragma once

#include "base/os/output.h"
#include "query/view.h"
#include "support/unit.h"

/* One timed event, "cpu", and no samples. */
struct profile *empty_profile(void);
/* Adds a sample on a random stack of the functions f0 to f7, some of them inlined, in 3 threads. */
void add_random_sample(struct profile *profile, uint64_t *seed, uint64_t time);
struct profile *random_profile(uint64_t seed, size_t samples);

/* An output that collects its bytes in `buffer`, as long as they are few. */
static inline struct output memory_output(void)
{
    return (struct output){.name = "memory", .fd = -1, .directory = -1};
}

/* Folded text, to free. */
char *folded_text(const struct profile *profile, struct view_options options);
/* Asserts that the two fold to the same text. */
void assert_same_stacks(const struct profile *a, struct view_options a_options,
                        const struct profile *b, struct view_options b_options);

/* Reads bytes in any format. *RESULT is to be destroyed, even after an error. */
must_check struct error *import_bytes(const void *bytes, size_t size, struct profile **result);
