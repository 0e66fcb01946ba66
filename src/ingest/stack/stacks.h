/* Turns a sample's registers, stack copy and call chains into a stack of the profile. */
#pragma once

#include "ingest/runtimes.h"
#include "ingest/stack/live_code.h"
#include "ingest/stack/shortfalls.h"
#include "ingest/stack/stack_hints.h"

struct kernel_mapping {
    uint64_t start, end;
    struct module module; /* but for its path */
    char *path;
};

/* The last stack of a thread, or of whichever thread last had its slot. All start at the root. */
struct last_stack {
    struct unwind_history unwound;
    VECTOR(struct interned_frame) interned;
    size_t lasting; /* how many of `interned` are frames of `unwound` whose location can't change */
    struct told_frames told;
};

struct stack_builder {
    struct profile *profile;
    struct symbolizer *symbolizer;
    const struct ingest_options *options;
    struct task_set *tasks;

    const struct architecture *architecture; /* NULL if stacks can't be unwound */
    struct shortfalls shortfalls;
    struct runtimes runtimes;
    VECTOR(struct kernel_mapping) kernel_mappings;

    /* What has been looked up lately. Compaction empties these of their ids. */
    struct cached_address *cache;
    struct id_index cache_index;
    struct last_stack last_stacks[256]; /* by tid */
    struct live_code live_code;

    /* For the sample at hand. */
    struct process *process;
    uint64_t time;
    size_t jit_record_bytes; /* of large unwinding records, that its walk has read */
    struct last_stack *last;
    size_t depth; /* how many of its `interned` frames are this sample's so far */
    struct unwind_result unwound;
    struct error *failure;
};

/* Sets up all but the first four members. Call stack_builder_deinit in any case. */
must_check struct error *stack_builder_init(struct stack_builder *builder);
void stack_builder_deinit(struct stack_builder *builder);

must_check struct error *stack_builder_map_kernel(struct stack_builder *builder,
                                                  const struct map_record *map);

/* Whether a sample's user code may be looked up: false in the middle of exec or exit. */
bool sample_has_user_stack(const struct stack_builder *builder, const struct task *task,
                           const struct sample_record *sample);
must_check struct error *stack_builder_build(struct stack_builder *builder, struct task *task,
                                             const struct record *record, uint32_t *stack);
/* Frees the thread's last stack. */
void stack_builder_end_thread(struct stack_builder *builder, uint32_t tid);
/* Lets the runtime of PROCESS, which may be NULL, read what a sample will need in its turn. */
must_check struct error *stack_builder_read_ahead(struct stack_builder *builder,
                                                  struct process *process,
                                                  const struct record *record);
