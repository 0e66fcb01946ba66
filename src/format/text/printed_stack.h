/*
 * Tracers and debuggers print a stack with one frame a line, leaf first. Their readers gather its
 * frames and its task here, and commit it as a sample once they know its weight.
 */
#pragma once

#include "format/stream/lines.h"
#include "format/text/printed_frame.h"
#include "format/text/text_cache.h"

struct printed_stack {
    struct line_reader lines;
    struct profile *profile;
    u32_vector locations; /* held, since the profile may be compacted between lines */
    struct buffer task;   /* its name, or nothing */
    uint32_t pid, tid;
    /* These two stay from one stack to the next. */
    uint64_t time;
    bool has_time;

    /* The first line that went into it, to be shown if no weight follows. */
    struct buffer first_line;
    uint64_t first_number, line_count;

    struct text_cache known; /* the location of each frame's text */
    struct buffer name;
};

/* EXPECTED is the line reader's. Call printed_stack_deinit whatever this gives. */
must_check struct error *printed_stack_init(struct printed_stack *stack, struct import *import,
                                            const char *expected);
void printed_stack_deinit(struct printed_stack *stack);
#define cleanup_printed_stack cleanup(printed_stack_deinit)

/* Notes that LINE, the last one read, is part of the stack. */
void printed_stack_claim(struct printed_stack *stack, struct span line);

/* These add the next caller: by its text, by its parts, or as something that is not code. */
must_check struct error *printed_stack_add_frame(struct printed_stack *stack, struct span text);
must_check struct error *printed_stack_add_parsed(struct printed_stack *stack,
                                                  const struct printed_frame *frame);
must_check struct error *printed_stack_add_marker(struct printed_stack *stack, struct span name);
/* The name of the INDEXth frame from the leaf. */
const char *printed_stack_name(const struct printed_stack *stack, size_t index);
/* Puts the frames from SPLIT on at the leaf's end. */
void printed_stack_swap_parts(struct printed_stack *stack, size_t split);

/* Makes kernel frames of those from BEGIN up to END. */
must_check struct error *printed_stack_mark_kernel(struct printed_stack *stack, size_t begin,
                                                   size_t end);
/* Where the kernel's frames end, judging by the names of its entry points; BEGIN if it has none. */
size_t printed_stack_kernel_end(const struct printed_stack *stack, size_t begin, size_t end);
/* Marks the frames up to there. */
must_check struct error *printed_stack_find_kernel(struct printed_stack *stack);

/* Sets the tid too. */
void printed_stack_set_task(struct printed_stack *stack, struct span name, uint32_t pid);

/* These find or add an event: one whose rows are sums, or one with a row for each occurrence. */
must_check struct error *printed_stack_event(struct printed_stack *stack, const char *name,
                                             const char *unit, size_t *event);
must_check struct error *printed_stack_unsummed_event(struct printed_stack *stack, const char *name,
                                                      const char *unit, size_t *event);

/* Adds a sample of the first DEPTH frames, and keeps the stack. */
must_check struct error *printed_stack_add_sample(struct printed_stack *stack, size_t depth,
                                                  size_t event, uint64_t weight);
/* These leave the stack empty: as a sample, with its lines counted as skipped, or just so. */
must_check struct error *printed_stack_commit(struct printed_stack *stack, size_t event,
                                              uint64_t weight);
void printed_stack_discard(struct printed_stack *stack);
void printed_stack_clear(struct printed_stack *stack);

/* For a stack that only the next one ends: gives it the root [truncated] if the input is cut. */
must_check struct error *printed_stack_mark_if_cut(struct printed_stack *stack);
/* At the end of the input, where a stack that has no weight means that it was cut. */
must_check struct error *printed_stack_finish(struct printed_stack *stack);

/* Whether the line holds only a number. One past 64 bits sets the reader's error. */
bool printed_weight(struct line_reader *lines, struct span text, uint64_t *weight);
