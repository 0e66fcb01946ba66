/*
 * deadlock prints where each mutex of a cycle was taken, and where those threads were started.
 *
 *     Mutex M1 (0x10) acquired here while holding Mutex M0 (0x20) in Thread 41 (kiln):
 *     @ 00000000004024d0 pthread_mutex_lock
 *     @ 0000000000402e38 serve
 */
#include "format/bcc/bcc_tools.h"

static bool is_heading(struct span line)
{
    return span_is(line, "Potential Deadlock Detected!");
}

static bool is_stack_title(struct span line)
{
    return (span_starts(line, "Mutex M") || span_starts_like(line, "Thread 0")) &&
           span_search(line, " here") && span_ends(line, ":");
}

static bool is_remark(struct span line)
{
    return span_starts(line, "Cycle in lock order graph: ") ||
           span_starts(line, "Could not find stack trace ");
}

static bool is_row(struct span line)
{
    return is_stack_title(line) || is_remark(line) || span_starts_like(line, "@ 0");
}

/* The stack is that of the last thread that LINE names. */
static void read_task(struct printed_stack *stack, struct span line)
{
    const char *label =
        span_search(line, " in Thread ") ?: span_search(line, " same Thread ") ?: span_search(line, " by Thread ");
    line.start = label ?: line.end;
    span_take_word(&line);
    span_take_word(&line);
    uint64_t tid;
    if (!span_decimal(span_take_word(&line), &tid) || !span_drop_start(&line, " ("))
        return;
    bcc_set_task(stack, (struct span){line.start, span_find_last(line, ')') ?: line.end}, 0);
    stack->tid = (uint32_t)tid;
}

static struct error *close_stack(struct printed_stack *stack, const char *name)
{
    size_t event;
    if (!name)
        return NULL;
    TRY(printed_stack_unsummed_event(stack, name, UNIT_EVENTS, &event));
    return printed_stack_commit(stack, event, 1);
}

static struct error *read_deadlock(struct printed_stack *stack, struct span line)
{
    stack->lines.expected = "deadlock prints a mutex or a thread, and then frames after '@'";
    const char *event = NULL;
    while (line_next(&stack->lines, &line)) {
        if (is_stack_title(line)) {
            TRY(close_stack(stack, event));
            event = span_starts(line, "Mutex") ? "acquisitions" : "thread-starts";
            read_task(stack, line);
        } else if (event && !stack->lines.unterminated && span_drop_start(&line, "@ ")) {
            TRY(bcc_add_frame(stack, line));
        } else if (!bcc_is_chatter(line) && !is_remark(line)) {
            line_skip(&stack->lines, line);
        }
    }
    if (event)
        TRY(printed_stack_mark_if_cut(stack));
    return close_stack(stack, event);
}

const struct bcc_tool bcc_deadlock = {is_heading, is_row, read_deadlock};
