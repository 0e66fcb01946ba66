/*
 * Gives locations their frames. All functions are called by the thread that writes the profile;
 * slow work (DWARF, debuginfod) runs on workers, which never touch the profile. The profile
 * may be compacted between any two calls; the symbolizer then forgets the modules that were
 * dropped.
 */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"
#include "object/object.h"

struct code_file;
struct jit_frame_data;

/* Appends the name of a kernel address, or nothing if it has none. False: read kallsyms instead. */
typedef bool kernel_asker(void *context, uint64_t address, struct buffer *name);

/* Where names come from, beyond the files themselves. NULL means not given. */
struct symbol_options {
    const char *const *directories; /* --symbols */
    size_t directory_count;
    const char *sysroot;
    const char *kallsyms;
    const char *perf_map;
    bool no_inline;      /* nobody will see inline frames, files or lines: skip DWARF */
    bool bounded_memory; /* for a live view: very large DWARF waits for symbolizer_finish */
    /* No code is kept for annotating, and DWARF that is too large for the budget is never read. */
    bool for_server;
    kernel_asker *ask_kernel;
    void *asker_context;
};

struct symbolizer;

/*
 * LIVE says that the samples come from this kernel, now: /proc/kallsyms applies. Otherwise it
 * applies only to a "[kernel]" module that has the running kernel's build id, and whose `identity`
 * says where _text lay, so that the symbols of another boot can be moved to fit.
 * OPTIONS, PROFILE and REPORTER must outlive the symbolizer.
 */
must_check struct error *symbolizer_create(struct profile *profile,
                                           const struct symbol_options *options, bool live,
                                           const struct reporter *reporter,
                                           struct symbolizer **result);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_DESTROY_POINTER(symbolizer)

/*
 * Hands over a module's file, opened while it was mapped; a reference is kept. Repeating this is
 * cheap. A module that gets no file is looked for by its path and build id.
 */
must_check struct error *symbolizer_add_file(struct symbolizer *symbolizer, uint32_t module,
                                             struct object *object);

/*
 * A program's or library's file with its symbols loaded, for names that can't wait for an update;
 * or NULL if it can't be read. It lasts until the next update.
 */
must_check struct error *symbolizer_code_file(struct symbolizer *symbolizer, uint32_t module,
                                              struct code_file **file);

/*
 * Says which process a FRAME_JIT module belongs to, by wick's numbering, as early as is known: its
 * root and user are noted while it lives. JITDUMP is a jit-PID.dump that it mapped, or NULL. The
 * module's locations hold the process's own addresses.
 */
must_check struct error *symbolizer_add_jit(struct symbolizer *symbolizer, uint32_t module,
                                            uint32_t pid, const char *jitdump);
/* When the process mapped its jitdump, or 0: in a stored recording, that tells the dump's clock. */
void symbolizer_set_jit_mapped_time(struct symbolizer *symbolizer, uint32_t module, uint64_t time);
bool symbolizer_has_jitdump(struct symbolizer *symbolizer, uint32_t module);
/* The unwind data that the jitdump has for the code at ADDRESS, until the next call. */
bool symbolizer_jit_frame_data(struct symbolizer *symbolizer, uint32_t module, uint64_t address,
                               uint64_t time, struct jit_frame_data *data);
/* The process has gone, so its map is complete. */
void symbolizer_end_jit(struct symbolizer *symbolizer, uint32_t module);
/* The `generation` for a location at this address and time. */
uint32_t symbolizer_jit_generation(struct symbolizer *symbolizer, uint32_t module, uint64_t address,
                                   uint64_t time);

/*
 * Kernel code lies in modules of kind FRAME_KERNEL, and its locations hold the kernel's own
 * addresses. This adds a symbol that kallsyms may lack, such as a short-lived eBPF program's.
 */
must_check struct error *symbolizer_add_kernel_symbol(struct symbolizer *symbolizer,
                                                      uint64_t address, uint64_t size,
                                                      const char *name);
/* The kernel function at ADDRESS, or NULL. It lasts until the next call. */
must_check struct error *symbolizer_kernel_name(struct symbolizer *symbolizer, uint64_t address,
                                                const char **name);

/* Gives every new location at least one frame, and merges what workers have finished. */
must_check struct error *symbolizer_update(struct symbolizer *symbolizer);
/* Has the next update renew the problems of names, however recently that was done. */
void symbolizer_expire_problems(struct symbolizer *symbolizer);
/* Waits for the workers, settles every location, and sets the profile's problems about names. */
must_check struct error *symbolizer_finish(struct symbolizer *symbolizer);

/* Names a stored profile again with OPTIONS. A location never loses a name that it has. */
must_check struct error *symbolize_again(struct profile *profile,
                                         const struct symbol_options *options,
                                         const struct reporter *reporter);
