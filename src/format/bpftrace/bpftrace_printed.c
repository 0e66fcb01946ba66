#include "format/bpftrace/bpftrace_printed.h"

#include "format/bpftrace/bpftrace_entry.h"

bool bpftrace_is_printed_frame(struct span line)
{
    return !span_empty(line) && (is_blank(*line.start) || !span_find(line, ' ')) &&
           frame_likeness_of(line) == LIKE_A_FRAME;
}

/* Makes a sample of the first DEPTH frames, and leaves the rest. */
static struct error *commit(struct bpftrace_printed *self, size_t depth)
{
    struct printed_stack *stack = self->stack;
    size_t event, left = stack->locations.count - depth;
    TRY(printed_stack_mark_kernel(stack, 0, printed_stack_kernel_end(stack, 0, depth)));
    TRY(printed_stack_unsummed_event(stack, "events", UNIT_EVENTS, &event));
    TRY(printed_stack_add_sample(stack, depth, event, 1));
    memmove(stack->locations.items, stack->locations.items + depth, left * sizeof(uint32_t));
    printed_stack_clear(stack);
    stack->locations.count = left;
    self->split = 0;
    self->after_text = self->after_gap = false;
    return NULL;
}

/* Once a second stack is whole, it shows whether it belongs with the first. */
static struct error *settle_pair(struct bpftrace_printed *self)
{
    struct printed_stack *stack = self->stack;
    size_t split = self->split, count = stack->locations.count;
    if (!split)
        return NULL;
    bool first_in_kernel = printed_stack_kernel_end(stack, 0, split) > 0;
    bool second_in_kernel = printed_stack_kernel_end(stack, split, count) > split;
    /* A user stack that no gap sets apart may end an event whose kernel stack was empty. */
    if (first_in_kernel == second_in_kernel ||
        (second_in_kernel && !self->after_text && !self->after_gap))
        return commit(self, split);
    TRY(bpftrace_arrange_stacks(stack, split));
    return commit(self, count);
}

struct error *bpftrace_printed_flush(struct bpftrace_printed *self)
{
    TRY(settle_pair(self));
    if (self->stack->locations.count)
        TRY(commit(self, self->stack->locations.count));
    printed_stack_discard(self->stack);
    self->after_text = false;
    self->after_gap = true;
    return NULL;
}

struct error *bpftrace_printed_take(struct bpftrace_printed *self, struct span line)
{
    struct printed_stack *stack = self->stack;
    if (span_empty(line)) {
        self->blank_lines++;
        return NULL;
    }
    if (!bpftrace_is_printed_frame(line) || (stack->lines.unterminated && stack->locations.count)) {
        if (stack->lines.unterminated && is_blank(*line.start) && stack->locations.count) {
            line_skip(&stack->lines, line);
            return self->blank_lines ? NULL : printed_stack_mark_if_cut(stack);
        }
        TRY(bpftrace_printed_flush(self));
        printed_stack_claim(stack, line);
        self->after_text = true;
        return NULL;
    }
    if (self->blank_lines && stack->locations.count) {
        TRY(settle_pair(self));
        if (self->blank_lines > 1 && !self->after_text)
            TRY(bpftrace_printed_flush(self));
        self->split = stack->locations.count;
    }
    self->blank_lines = 0;
    return printed_stack_add_frame(stack, span_trim(line));
}

struct error *bpftrace_printed_lose(struct bpftrace_printed *self, uint64_t count)
{
    size_t event;
    TRY(printed_stack_unsummed_event(self->stack, "events", UNIT_EVENTS, &event));
    self->stack->profile->events.items[event].lost += count;
    return NULL;
}
