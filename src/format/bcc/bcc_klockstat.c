/*
 * klockstat prints two tables: the time spent waiting for mutexes, and the time holding them. A row
 * starts with the function that took the lock. With -s, its callers follow, one a line.
 *
 *             Caller   Avg Spin  Count   Max spin Total spin
 *     pipe_wait+0xa9        685 811947      17376  556542328
 *
 * libbpf-tools' version says "Wait" for "Spin" and gives its times units, as in "556.5 ms". Each of
 * its reports includes those before, where bcc's starts afresh.
 */
#include "base/clock.h"
#include "format/bcc/bcc_tools.h"

struct klockstat {
    struct printed_stack *stack;
    size_t event;
    uint64_t total;
    bool in_hold_table;
};

static bool is_heading(struct span line)
{
    return span_starts(span_trim_start(line), "Caller ") &&
           (span_ends(line, " Total spin") || span_ends(line, " Total hold") ||
            span_ends(line, " Total Wait") || span_ends(line, " Total Hold"));
}

/* Removes the time that ends LINE. */
static bool take_time(struct span *line, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"us", MILLISECOND / 1000},
                 {"ms", MILLISECOND},
                 {"s", SECOND},
                 {"m", 60 * SECOND},
                 {"h", 3600 * SECOND}};
    struct span word = span_take_last_word(line);
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (span_is(word, units[i].name))
            return bcc_read_scaled(span_take_last_word(line), 1, nanoseconds) &&
                   !__builtin_mul_overflow(*nanoseconds, units[i].size / 10, nanoseconds);
    return span_decimal(span_is(word, "ns") ? span_take_last_word(line) : word, nanoseconds);
}

/* Leaves the caller in LINE. */
static bool take_total(struct span *line, uint64_t *total)
{
    uint64_t longest, count, average;
    return take_time(line, total) && take_time(line, &longest) &&
           span_decimal(span_take_last_word(line), &count) && take_time(line, &average) &&
           !span_empty(*line);
}

static bool is_decoration(struct span line)
{
    return span_starts(span_trim(line), "Max PID ") || span_starts(line, "Exiting trace of ") ||
           bcc_is_time_of_day(line);
}

static bool is_row(struct span line)
{
    uint64_t total;
    return is_decoration(line) || take_total(&line, &total);
}

static struct error *close_row(struct klockstat *self)
{
    struct printed_stack *stack = self->stack;
    if (!stack->locations.count)
        return NULL;
    TRY(printed_stack_mark_kernel(stack, 0, stack->locations.count));
    return printed_stack_commit(stack, self->event, self->total);
}

static struct error *begin_table(struct klockstat *self, struct span heading)
{
    struct profile *profile = self->stack->profile;
    TRY(close_row(self));
    if (self->in_hold_table && span_ends(heading, "Wait")) {
        vector_for_each (event, &profile->events)
            event_clear(event);
        profile_set_problem(profile, "klockstat-reports",
                            "only klockstat's last report is shown; it includes those before, "
                            "unless klockstat ran with -R",
                            "run klockstat without -i for one report");
    }
    self->in_hold_table = span_ends(heading, "old");
    return printed_stack_event(self->stack, self->in_hold_table ? "lock-hold" : "lock",
                               UNIT_NANOSECONDS, &self->event);
}

static struct error *read_klockstat(struct printed_stack *stack, struct span line)
{
    struct klockstat self = {stack};
    stack->lines.expected = "a row of klockstat is a function and four numbers";
    do {
        struct span caller = line;
        uint64_t total;
        if (is_heading(line)) {
            TRY(begin_table(&self, line));
        } else if (!stack->lines.unterminated && take_total(&caller, &total)) {
            TRY(close_row(&self));
            self.total = total;
            TRY(bcc_add_frame(stack, span_trim(caller)));
        } else if (bcc_is_chatter(line) || is_decoration(line)) {
            continue;
        } else if (stack->locations.count && !stack->lines.unterminated &&
                   (frame_likeness_of(line) == LIKE_A_FRAME ||
                    span_is(span_trim(line), "Unknown"))) {
            TRY(bcc_add_frame(stack, span_trim(line)));
        } else {
            line_skip(&stack->lines, line);
        }
    } while (line_next(&stack->lines, &line));
    return close_row(&self);
}

const struct bcc_tool bcc_klockstat = {is_heading, is_row, read_klockstat};
