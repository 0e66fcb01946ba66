/*
 * libbpf-tools' futexctn and biostacks print a row, a stack and a histogram of latencies.
 * futexctn's row has the time. biostacks has only the histogram, so its stack weighs the number of
 * requests.
 *
 *     kiln[41] lock 0x7f10 contended 3 times, 120 avg usecs [max: 200 usecs, min 60 usecs]
 *         -
 *         serve
 *         -
 *          usecs               : count    distribution
 *             32 -> 63         : 1        |********************                    |
 */
#include "base/clock.h"
#include "format/bcc/bcc_tools.h"

static bool is_histogram_heading(struct span line)
{
    return span_search(line, " : count ") && span_ends(line, " distribution");
}

static bool read_bucket(struct span line, uint64_t *count)
{
    uint64_t bound;
    return span_decimal(span_take_word(&line), &bound) && span_is(span_take_word(&line), "->") &&
           span_decimal(span_take_word(&line), &bound) && span_is(span_take_word(&line), ":") &&
           span_decimal(span_take_word(&line), count) && span_ends(line, "|");
}

static bool is_histogram(struct span line)
{
    uint64_t count;
    return is_histogram_heading(line) || read_bucket(line, &count);
}

struct futex {
    struct span task;
    uint64_t tid, count, nanoseconds;
};

static bool read_futex(struct span line, struct futex *futex)
{
    const char *lock = span_search(line, "] lock 0x");
    const char *id = lock ? span_find_last((struct span){line.start, lock}, '[') : NULL;
    if (!id || !span_decimal((struct span){id + 1, lock}, &futex->tid))
        return false;
    futex->task = (struct span){line.start, id};
    line.start = lock + strlen("] lock ");
    span_take_word(&line);
    uint64_t average;
    if (!span_drop_start(&line, " contended ") ||
        !span_decimal(span_take_word(&line), &futex->count) || !span_drop_start(&line, " times,") ||
        !span_decimal(span_take_word(&line), &average) || !span_drop_start(&line, " avg "))
        return false;
    uint64_t unit = span_starts(line, "msecs") ? MILLISECOND : MILLISECOND / 1000;
    return span_ends(line, "secs]") && !__builtin_mul_overflow(average, unit, &average) &&
           !__builtin_mul_overflow(average, futex->count, &futex->nanoseconds);
}

static bool is_futex(struct span line)
{
    struct futex futex;
    return read_futex(line, &futex);
}

static bool is_futex_decoration(struct span line)
{
    return span_is(span_trim(line), "-") || is_histogram(line) || bcc_is_time_of_day(line);
}

static struct error *read_futexctn(struct printed_stack *stack, struct span line)
{
    stack->lines.expected = "futexctn prints a lock's row, its frames, and then a histogram";
    size_t time_event, count_event;
    TRY(printed_stack_event(stack, "lock", UNIT_NANOSECONDS, &time_event));
    TRY(printed_stack_event(stack, "lock-count", UNIT_EVENTS, &count_event));
    struct futex futex = {0}, next;
    bool open = false;
    do {
        if (read_futex(line, &next)) {
            printed_stack_discard(stack);
            printed_stack_claim(stack, line);
            futex = next;
            bcc_set_task(stack, futex.task, 0);
            stack->tid = (uint32_t)futex.tid;
            open = true;
        } else if (open && is_histogram_heading(line)) {
            open = false;
            TRY(printed_stack_add_sample(stack, stack->locations.count, time_event,
                                         futex.nanoseconds));
            TRY(printed_stack_commit(stack, count_event, futex.count));
        } else if (bcc_is_chatter(line) || is_futex_decoration(line)) {
            continue;
        } else if (open && is_blank(*line.start)) {
            printed_stack_claim(stack, line);
            TRY(bcc_add_frame(stack, span_trim(line)));
        } else {
            line_skip(&stack->lines, line);
        }
    } while (line_next(&stack->lines, &line));
    return NULL;
}

const struct bcc_tool bcc_futexctn = {is_futex, is_futex_decoration, read_futexctn};

static bool is_biostacks_banner(struct span line)
{
    return span_starts(line, "Tracing block I/O with init stacks.");
}

/* "jbd2/sda1-8    310    sda" */
static bool read_requester(struct span line, struct span *task, uint64_t *pid, struct span *disk)
{
    *disk = span_take_last_word(&line);
    bool has_pid = span_decimal(span_take_last_word(&line), pid);
    *task = line;
    return has_pid && !span_empty(line) && !is_blank(*line.start);
}

/* Its frames are bare names. bpftrace's tool of this name has the same banner, but indents them. */
static bool is_kernel_symbol(struct span line)
{
    for (const char *at = line.start; at < line.end; at++)
        if (!is_letter(*at) && !is_digit(*at) && *at != '_' && *at != '.')
            return false;
    return true;
}

static bool is_biostacks_row(struct span line)
{
    struct span task, disk;
    uint64_t pid;
    return is_kernel_symbol(line) || is_histogram(line) || read_requester(line, &task, &pid, &disk);
}

struct biostacks {
    struct printed_stack *stack;
    size_t event;
    struct buffer disk; /* empty until a row opens a stack */
    uint64_t requests;
};

static void biostacks_deinit(struct biostacks *self)
{
    buffer_deinit(&self->disk);
}

static struct error *close_requests(struct biostacks *self)
{
    struct printed_stack *stack = self->stack;
    if (self->requests) {
        TRY(printed_stack_mark_kernel(stack, 0, stack->locations.count));
        TRY(printed_stack_add_marker(stack, span_of(buffer_string(&self->disk))));
        TRY(printed_stack_commit(stack, self->event, self->requests));
    }
    self->requests = 0;
    buffer_clear(&self->disk);
    return NULL;
}

static struct error *take_biostacks_line(struct biostacks *self, struct span line)
{
    struct printed_stack *stack = self->stack;
    struct span task, disk;
    uint64_t number;
    if (bcc_is_chatter(line))
        return self->requests ? close_requests(self) : NULL;
    if (self->disk.length && is_histogram_heading(line))
        return NULL;
    if (self->disk.length && read_bucket(line, &number))
        return __builtin_add_overflow(self->requests, number, &self->requests)
                   ? line_too_heavy(&stack->lines)
                   : NULL;
    if (!stack->lines.unterminated && read_requester(line, &task, &number, &disk)) {
        TRY(close_requests(self));
        printed_stack_discard(stack);
        printed_stack_claim(stack, line);
        bcc_set_task(stack, task, (uint32_t)number);
        buffer_printf(&self->disk, "[%.*s]", (int)span_length(disk), disk.start);
        return buffer_check(&self->disk);
    }
    if (self->disk.length && !self->requests && is_kernel_symbol(line)) {
        printed_stack_claim(stack, line);
        return bcc_add_frame(stack, span_is(line, "Unknown") ? span_of("[unknown]") : line);
    }
    line_skip(&stack->lines, line);
    return NULL;
}

static struct error *read_biostacks(struct printed_stack *stack, struct span line)
{
    cleanup(biostacks_deinit) struct biostacks self = {stack};
    stack->lines.expected = "biostacks prints a task and a disk, their frames, and a histogram";
    TRY(printed_stack_event(stack, "requests", UNIT_EVENTS, &self.event));
    while (line_next(&stack->lines, &line))
        TRY(take_biostacks_line(&self, line));
    stack->lines.may_be_cut |= self.requests && stack->lines.unterminated;
    return close_requests(&self);
}

const struct bcc_tool bcc_biostacks = {is_biostacks_banner, is_biostacks_row, read_biostacks};
