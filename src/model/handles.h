/*
 * Lasting names for rows. Compaction renumbers a profile's rows and frees the unused ones, so
 * whoever remembers one for long keeps a handle: its rows are kept, and its ids are rewritten with
 * them.
 */
#pragma once

#include "model/eviction.h"

/* A handle is an index into the first four vectors. Handle 0 is never given out, and stays blank.
 */
struct handles {
    struct profile *profile;
    u32_vector stacks, threads, labels, modules;
    u32_vector unused;
};

/* HANDLES is zeroed and must not move. Call handles_deinit whatever the outcome. */
must_check struct error *handles_init(struct handles *handles, struct profile *profile);
void handles_deinit(struct handles *handles);

/* If *HANDLE is 0, makes it a blank handle. Its ids may then be assigned. */
must_check struct error *handles_take(struct handles *handles, uint32_t *handle);
/* Sets the stack and thread of *HANDLE, which is first taken if it is 0. */
must_check struct error *handles_set(struct handles *handles, uint32_t *handle, uint32_t stack,
                                     uint32_t thread);
/* Accepts 0, and leaves 0. */
void handles_release(struct handles *handles, uint32_t *handle);
