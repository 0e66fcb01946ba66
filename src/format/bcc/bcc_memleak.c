/*
 * memleak prints a report every few seconds. Each lists what is still allocated at that moment, so
 * the last one is the profile, and to add them up would count a block again and again.
 *
 *     [09:00:05] Top 10 stacks with outstanding allocations:
 *         96 bytes in 3 allocations from stack
 *             add_item+0x19 [shelf]
 */
#include "format/bcc/bcc_tools.h"

#include <inttypes.h>

struct memleak {
    struct printed_stack *stack;
    size_t bytes_event, count_event;
    uint64_t most_stacks, stacks; /* of this report */
    bool report_is_new;           /* the events still hold the one before */
    bool open;
    uint64_t bytes, count;
};

static bool is_report(struct span line)
{
    return span_starts(line, "[") && span_ends(line, " stacks with outstanding allocations:");
}

static bool is_entry(struct span line)
{
    return span_ends(line, " allocations from stack") && span_search(line, " bytes in ");
}

static bool is_heading(struct span line)
{
    return is_report(line) || is_entry(line);
}

/* With -a, each block is listed too. */
static bool is_block(struct span line)
{
    return span_starts(span_trim_start(line), "addr = ");
}

static void drop_last_report(struct memleak *self)
{
    if (!self->report_is_new)
        return;
    self->report_is_new = false;
    self->stacks = 0;
    event_clear(&self->stack->profile->events.items[self->bytes_event]);
    event_clear(&self->stack->profile->events.items[self->count_event]);
}

static struct error *close_entry(struct memleak *self)
{
    struct printed_stack *stack = self->stack;
    if (!self->open)
        return NULL;
    self->open = false;
    self->stacks++;
    TRY(printed_stack_find_kernel(stack));
    TRY(printed_stack_add_sample(stack, stack->locations.count, self->bytes_event, self->bytes));
    return printed_stack_commit(stack, self->count_event, self->count);
}

static struct error *take_line(struct memleak *self, struct span line)
{
    struct line_reader *lines = &self->stack->lines;
    struct span rest = line;
    if (is_report(line)) {
        TRY(close_entry(self));
        self->report_is_new = true;
        if (!span_decimal(span_word_after(line, " Top "), &self->most_stacks))
            self->most_stacks = 0;
    } else if (is_entry(line)) {
        TRY(close_entry(self));
        drop_last_report(self);
        self->open = printed_weight(lines, span_take_word(&rest), &self->bytes) &&
                     printed_weight(lines, span_word_after(line, " bytes in "), &self->count);
        if (!self->open)
            line_skip(lines, line);
    } else if (bcc_is_chatter(line) || is_block(line)) {
        return NULL;
    } else if (self->open && is_blank(*line.start) && !bcc_frame_is_cut(self->stack, line)) {
        return bcc_add_frame(self->stack, span_trim(line));
    } else {
        line_skip(lines, line);
    }
    return NULL;
}

static struct error *read_memleak(struct printed_stack *stack, struct span line)
{
    struct memleak self = {stack};
    stack->lines.expected = "memleak prints \"N bytes in N allocations from stack\", then frames";
    TRY(printed_stack_event(stack, "leaks", UNIT_BYTES, &self.bytes_event));
    TRY(printed_stack_event(stack, "leaks-count", UNIT_BLOCKS, &self.count_event));
    do
        TRY(take_line(&self, line));
    while (line_next(&stack->lines, &line));
    if (self.open)
        TRY(printed_stack_mark_if_cut(stack));
    TRY(close_entry(&self));
    if (!stack->profile->truncated)
        drop_last_report(&self);
    if (self.stacks && self.stacks == self.most_stacks) {
        char what[128];
        snprintf(what, sizeof(what),
                 "memleak printed only its top %" PRIu64 " stacks, so others may be missing",
                 self.stacks);
        profile_set_problem(stack->profile, "memleak-top", what, "run memleak with a larger -T");
    }
    return NULL;
}

const struct bcc_tool bcc_memleak = {is_heading, is_block, read_memleak};
