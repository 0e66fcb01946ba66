/*
 * Lasting names for stacks and threads. Compaction renumbers a profile's rows, so whoever remembers
 * one from poll to poll keeps a handle, whose ids are rewritten along with the rows.
 */
#pragma once

#include "model/eviction.h"

/* A handle is an index into both vectors. Handle 0 is never given out, and stays blank. */
struct handles {
    struct profile *profile;
    u32_vector stacks, threads;
    u32_vector unused;
};

/* HANDLES is zeroed and must not move. Call handles_deinit whatever the outcome. */
must_check struct error *handles_init(struct handles *handles, struct profile *profile);
void handles_deinit(struct handles *handles);

/* Sets the handle *HANDLE, which is first taken if it is 0. */
must_check struct error *handles_set(struct handles *handles, uint32_t *handle, uint32_t stack,
                                     uint32_t thread);
/* Accepts 0, and leaves 0. */
void handles_release(struct handles *handles, uint32_t *handle);
