/*
 * klockstat prints two tables: the time spent waiting for mutexes, and the time holding them. A row
 * starts with the function that took the lock. With -s, its callers follow, one a line.
 *
 *             Caller   Avg Spin  Count   Max spin Total spin
 *     pipe_wait+0xa9        685 811947      17376  556542328
 */
#include "format/bcc/bcc_tools.h"

enum { NUMBER_COLUMNS = 4 };

static bool is_heading(struct span line)
{
    return span_starts(span_trim_start(line), "Caller ") &&
           (span_ends(line, " Total spin") || span_ends(line, " Total hold"));
}

/* Leaves the caller in LINE. */
static bool take_total(struct span *line, uint64_t *total)
{
    uint64_t other;
    for (int column = 0; column < NUMBER_COLUMNS; column++)
        if (!span_decimal(span_take_last_word(line), column ? &other : total))
            return false;
    return !span_empty(*line);
}

static bool is_row(struct span line)
{
    uint64_t total;
    return take_total(&line, &total);
}

static struct error *close_row(struct printed_stack *stack, size_t event, uint64_t total)
{
    if (!stack->locations.count)
        return NULL;
    TRY(printed_stack_mark_kernel(stack, 0, stack->locations.count));
    return printed_stack_commit(stack, event, total);
}

static struct error *read_klockstat(struct printed_stack *stack, struct span line)
{
    stack->lines.expected = "a row of klockstat is a function and four numbers";
    size_t event = 0;
    uint64_t total = 0;
    do {
        struct span caller = line;
        uint64_t next_total;
        if (is_heading(line)) {
            TRY(close_row(stack, event, total));
            TRY(printed_stack_event(stack, span_ends(line, "spin") ? "lock" : "lock-hold",
                                    UNIT_NANOSECONDS, &event));
        } else if (take_total(&caller, &next_total)) {
            TRY(close_row(stack, event, total));
            total = next_total;
            TRY(bcc_add_frame(stack, span_trim(caller)));
        } else if (stack->locations.count && !stack->lines.unterminated &&
                   frame_likeness_of(line) == LIKE_A_FRAME) {
            TRY(bcc_add_frame(stack, span_trim(line)));
        } else if (!bcc_is_chatter(line)) {
            line_skip(&stack->lines, line);
        }
    } while (line_next(&stack->lines, &line));
    return close_row(stack, event, total);
}

const struct bcc_tool bcc_klockstat = {is_heading, is_row, read_klockstat};
