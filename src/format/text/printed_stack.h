/* A stack as tracers print it, one frame a line and leaf first, on its way into a profile. */
#pragma once

#include "format/stream/lines.h"
#include "format/text/text_cache.h"

struct printed_stack {
    struct line_reader lines;
    struct profile *profile;
    u32_vector locations; /* held, since the profile may be compacted between lines */
    struct buffer task;   /* its name, or nothing */
    uint32_t pid;

    /* The first line that went into it, to be shown if no weight follows. */
    struct buffer first_line;
    uint64_t first_number, line_count;

    uint64_t epoch;
    struct text_cache known;
    struct buffer name;
};

/* EXPECTED is the line reader's. Call printed_stack_deinit whatever this gives. */
must_check struct error *printed_stack_init(struct printed_stack *stack, struct import *import,
                                            const char *expected);
void printed_stack_deinit(struct printed_stack *stack);
#define cleanup_printed_stack cleanup(printed_stack_deinit)

/* Notes that LINE, the last one read, is part of the stack. */
void printed_stack_claim(struct printed_stack *stack, struct span line);

/* Adds the next caller: "[ADDRESS] [MODULE`]FUNCTION[+OFFSET] [MODULE in brackets]", or an address
 * alone. */
must_check struct error *printed_stack_add_frame(struct printed_stack *stack, struct span text);
/* The same for something that is not code. */
must_check struct error *printed_stack_add_marker(struct printed_stack *stack, struct span name);
/* Makes kernel frames of those from BEGIN up to END. */
must_check struct error *printed_stack_mark_kernel(struct printed_stack *stack, size_t begin,
                                                   size_t end);
/* Where the kernel's frames end, judging by the names of its entry points; BEGIN if it has none. */
size_t printed_stack_kernel_end(const struct printed_stack *stack, size_t begin, size_t end);
void printed_stack_set_task(struct printed_stack *stack, struct span name, uint32_t pid);

/* Finds or adds an event whose rows are sums. */
must_check struct error *printed_stack_event(struct printed_stack *stack, const char *name,
                                             const char *unit, size_t *event);

/* These leave the stack empty: as a sample, or with its lines counted as skipped. */
must_check struct error *printed_stack_commit(struct printed_stack *stack, size_t event,
                                              uint64_t weight);
void printed_stack_discard(struct printed_stack *stack);

/* At the end of the input, where a stack that has no weight means that it was cut. */
must_check struct error *printed_stack_finish(struct printed_stack *stack);

/* Whether the line holds only a number. One past 64 bits sets the reader's error. */
bool printed_weight(struct line_reader *lines, struct span text, uint64_t *weight);
