/* Names for one process's JIT code: finds its perf map or jitdump, and follows it as it grows. */
#pragma once

#include "symbol/symbolizer.h"

struct jit_names;

/*
 * OWN_PID is the process as it knows itself, and OWNER the profile's. OPTIONS and REPORTER must
 * outlive it.
 */
must_check struct error *jit_names_create(uint32_t own_pid, uid_t owner, bool live,
                                          const struct symbol_options *options,
                                          const struct reporter *reporter,
                                          struct jit_names **result);
void jit_names_destroy(struct jit_names *names);

/* As symbolizer_add_jit. Until this is called, only the user's own places are searched. */
must_check struct error *jit_names_add_process(struct jit_names *names, uint32_t pid,
                                               const char *jitdump);
/* Takes names from this perf map or jitdump, and no other. An unreadable one is an error. */
must_check struct error *jit_names_use_file(struct jit_names *names, const char *path);

/* Reads what the files have gained. */
void jit_names_read(struct jit_names *names);
/* Reads them for the last time, and lets go of the process's root. */
void jit_names_end(struct jit_names *names);
/* How many pieces of code are known. */
size_t jit_names_count(const struct jit_names *names);

/* These are as the symbolizer's functions of the same names. */
void jit_names_set_mapped_time(struct jit_names *names, uint64_t time);
bool jit_names_has_dump(struct jit_names *names);
bool jit_names_frame_data(struct jit_names *names, uint64_t address, uint64_t time,
                          struct jit_frame_data *data);
uint32_t jit_names_generation(struct jit_names *names, uint64_t address, uint64_t time);
/* NULL if there is none, or none yet. */
const char *jit_names_find(const struct jit_names *names, uint64_t address, uint32_t generation);
/* Whether code of another name may have been there, since the map does not say when each came. */
bool jit_names_is_ambiguous(const struct jit_names *names, uint64_t address, uint32_t generation);
