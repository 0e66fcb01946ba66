/*
 * The stacks that a bpftrace script prints at each event, as with printf("%s%s", kstack, ustack).
 * Only blank lines part one stack from the next. A kernel and a user stack are taken for one event
 * if no more than one blank line, or else no line of other text, lies between them.
 */
#pragma once

#include "format/text/printed_stack.h"

/* Zeroed but for `stack`, it is ready. */
struct bpftrace_printed {
    struct printed_stack *stack;
    size_t blank_lines; /* since the last frame */
    size_t split;       /* where a second stack began, or 0 */
    /* What came before the first stack: a line of the script's own, or a clear gap. */
    bool after_text, after_gap;
};

bool bpftrace_is_printed_frame(struct span line);

/* Takes a line that is no part of a map. Text that no stack follows counts as skipped. */
must_check struct error *bpftrace_printed_take(struct bpftrace_printed *self, struct span line);
/* Says that the event is over. */
must_check struct error *bpftrace_printed_flush(struct bpftrace_printed *self);
/* bpftrace says how many of a script's printed events did not fit into its buffer. */
must_check struct error *bpftrace_printed_lose(struct bpftrace_printed *self, uint64_t count);
