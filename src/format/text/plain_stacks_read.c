/*
 * Stacks with one frame a line, leaf first, and then a count alone on its line. SystemTap prints
 * them so, and it is what FlameGraph's stackcollapse.pl takes from any tool.
 */
#include "format/text/printed_stack.h"
#include "format/text/stack_tally.h"

static struct error *take_line(struct printed_stack *stack, struct span line, size_t event)
{
    uint64_t weight;
    if (span_empty(line)) {
        printed_stack_discard(stack);
        return NULL;
    }
    if (printed_weight(&stack->lines, line, &weight)) {
        if (stack->locations.count)
            return printed_stack_commit(stack, event, weight);
        line_skip(&stack->lines, line);
        return NULL;
    }
    /* Only where a stack could begin is a line of prose taken for a title. */
    if (!stack->locations.count && !is_blank(*line.start) &&
        frame_likeness_of(line) == NOT_LIKE_A_FRAME) {
        line_skip(&stack->lines, line);
        return NULL;
    }
    printed_stack_claim(stack, line);
    return printed_stack_add_frame(stack, span_trim(line));
}

static bool is_comment(struct span line)
{
    return line_is_comment(line) && !span_starts_like(line, "#0");
}

static struct error *read_plain_stacks(struct import *import)
{
    cleanup_printed_stack struct printed_stack stack;
    TRY(printed_stack_init(&stack, import,
                           "a plain stack is frames, one a line, and then a line with a number"));
    size_t event;
    TRY(printed_stack_event(&stack, "samples", UNIT_SAMPLES, &event));
    for (struct span line; line_next(&stack.lines, &line);)
        if (!is_comment(line))
            TRY(take_line(&stack, line, event));
    return printed_stack_finish(&stack);
}

static enum confidence detect_plain_stacks(const struct input_head *head)
{
    enum { LONGEST_PREAMBLE = 100 };
    struct stack_tally tally = {0};
    for (struct span text = head_lines(head); !span_empty(text);) {
        if (!tally.stacks && tally.others > LONGEST_PREAMBLE)
            return CONFIDENCE_NONE;
        struct span line = span_take_line(&text);
        if (!is_comment(line))
            stack_tally_add(&tally, line);
    }
    return stack_tally_convinces(&tally) ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer plain_stacks_importer = {
    .name = "stacks",
    .title = "stacks with a count",
    .detect = detect_plain_stacks,
    .read = read_plain_stacks,
};
