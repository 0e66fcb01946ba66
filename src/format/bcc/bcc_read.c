/*
 * The stacks that bcc's and libbpf-tools' profile, offcputime, offwaketime, wakeuptime and
 * stackcount print: indented frames, leaf first, perhaps the task, then the value. The other tools
 * start with a heading of their own, and their readers take over there.
 */
#include "format/bcc/bcc_tools.h"
#include "format/text/stack_tally.h"

static const struct bcc_tool *const other_tools[] = {&bcc_memleak,   &bcc_klockstat, &bcc_futexctn,
                                                     &bcc_biostacks, &bcc_deadlock,  &bcc_events};

struct bcc {
    struct printed_stack *stack;
    /* What the tool's first line said. */
    const char *event, *unit;
    uint32_t frequency;
    bool kernel_only, has_banner;
    uint64_t stacks, stacks_asleep;

    size_t kernel_end; /* where the delimiter stood */
    bool two_tasks;    /* a sleeper's stack and its waker's */
    bool target_first; /* as wakeuptime has it, which prints no pids */
    bool has_task;
};

static bool is_banner(struct span line)
{
    return (span_starts(line, "Sampling at ") && span_search(line, " by ")) ||
           (span_starts(line, "Tracing ") &&
            (span_search(line, " time (us)") || span_search(line, " functions for ")));
}

static void read_banner(struct bcc *self, struct span line)
{
    self->has_banner = true;
    self->kernel_only = span_search(line, " by kernel") != NULL;
    uint64_t rate;
    if (span_drop_start(&line, "Sampling at ")) {
        self->event = "cpu";
        self->unit = UNIT_SAMPLES;
        if (span_decimal(span_take_word(&line), &rate) && rate <= UINT32_MAX)
            self->frequency = (uint32_t)rate;
    } else if (span_search(line, " time (us)")) {
        self->event = "off-cpu";
        self->unit = "microseconds";
    } else {
        self->event = "calls";
        self->unit = UNIT_EVENTS;
    }
}

/* Removes "(123)" or "[123]" from the end of a task's name. */
static bool take_pid(struct span *task, const char *open, const char *close, uint32_t *pid)
{
    struct span rest = *task, word = span_take_last_word(&rest);
    uint64_t value;
    if (!span_drop_start(&word, open) || !span_drop_end(&word, close) ||
        !span_decimal(word, &value) || value > UINT32_MAX)
        return false;
    *task = span_trim(rest);
    *pid = (uint32_t)value;
    return true;
}

static void set_task(struct bcc *self, struct span name, uint32_t pid)
{
    bcc_set_task(self->stack, name, pid);
    self->has_task = true;
}

/* "waker: NAME PID" and "target: NAME PID" stand at the two ends of a stack. */
static struct error *take_waker_or_target(struct bcc *self, struct span role, struct span task)
{
    bool at_leaf = !self->two_tasks;
    self->two_tasks = true;
    self->target_first |= at_leaf && span_is(role, "target:");
    struct span rest = task;
    uint64_t pid = 0;
    if (!self->target_first && span_decimal(span_take_last_word(&rest), &pid) && !span_empty(rest))
        task = rest;
    else
        pid = 0;
    if (at_leaf) {
        drop_python_quotes(&task);
        return span_empty(task) ? NULL : printed_stack_add_marker(self->stack, task);
    }
    set_task(self, task, (uint32_t)pid);
    return NULL;
}

static struct error *take_stack_line(struct bcc *self, struct span line)
{
    struct printed_stack *stack = self->stack;
    struct span text = span_trim(line), rest = text, first = span_take_word(&rest);
    rest = span_trim(rest);
    bool dashes = span_is(first, "-") || span_is(first, "--");
    uint32_t pid = 0;
    printed_stack_claim(stack, line);
    if (span_is(first, "waker:") || span_is(first, "target:"))
        return take_waker_or_target(self, first, rest);
    if (dashes && span_empty(rest)) {
        self->kernel_end = stack->locations.count;
    } else if (dashes && (span_is(rest, "-") || span_is(rest, "--"))) {
        return printed_stack_add_marker(stack, span_of("--"));
    } else if (dashes) {
        take_pid(&rest, "(", ")", &pid);
        set_task(self, rest, pid);
    } else if (take_pid(&text, "[", "]", &pid)) {
        set_task(self, text, pid);
    } else {
        return bcc_add_frame(stack, text);
    }
    return NULL;
}

/* Whether the stack was taken as its task left the CPU. The tracer's own frames may come first. */
static bool is_asleep(const struct printed_stack *stack)
{
    enum { NEAR_LEAF = 8 };
    for (size_t i = 0; i < MIN(stack->locations.count, NEAR_LEAF); i++) {
        const char *name = printed_stack_name(stack, i);
        if (string_equal(name, "__schedule") || string_equal(name, "schedule"))
            return true;
    }
    return false;
}

/* libbpf-tools' offcputime prints no first line, and its microseconds must not pass for samples. */
static void recognise_off_cpu(struct bcc *self)
{
    struct profile *profile = self->stack->profile;
    if (self->has_banner || !self->stacks || self->stacks_asleep * 10 < self->stacks * 9)
        return;
    struct event *event = &profile->events.items[0];
    snprintf(event->name, sizeof(event->name), "off-cpu");
    snprintf(event->unit, sizeof(event->unit), "microseconds");
    event->period = 0;
}

static struct error *commit(struct bcc *self, uint64_t weight)
{
    struct printed_stack *stack = self->stack;
    /* The first offcputime prints the task's name like one more frame. */
    if (self->kernel_only && !self->has_task && stack->locations.count) {
        set_task(self, span_of(printed_stack_name(stack, stack->locations.count - 1)), 0);
        stack->locations.count--;
    }
    size_t count = stack->locations.count, kernel_end = self->kernel_end, event;
    if (self->kernel_only)
        kernel_end = count;
    else if (!kernel_end)
        kernel_end = printed_stack_kernel_end(stack, 0, count);
    if (self->kernel_only || !self->two_tasks)
        TRY(printed_stack_mark_kernel(stack, 0, MIN(kernel_end, count)));
    TRY(printed_stack_event(stack, self->event, self->unit, &event));
    stack->profile->events.items[event].frequency = self->frequency;
    self->stacks++;
    self->stacks_asleep += is_asleep(stack);
    self->kernel_end = 0;
    self->two_tasks = self->has_task = false;
    return printed_stack_commit(stack, event, weight);
}

static bool is_chatter(struct span line)
{
    return bcc_is_chatter(line) || bcc_is_time_of_day(line);
}

static const struct bcc_tool *tool_of(struct span line)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_tools); i++)
        if (other_tools[i]->is_heading(line))
            return other_tools[i];
    return NULL;
}

static struct error *read_bcc(struct import *import)
{
    cleanup_printed_stack struct printed_stack stack;
    TRY(printed_stack_init(&stack, import,
                           "a stack from bcc is indented frames, one a line, and then a number"));
    struct bcc self = {.stack = &stack, .event = "samples", .unit = UNIT_SAMPLES};
    for (struct span line; line_next(&stack.lines, &line);) {
        span_drop_start(&line, "^C");
        uint64_t weight;
        const struct bcc_tool *tool = self.stacks ? NULL : tool_of(line);
        if (tool) {
            printed_stack_discard(&stack);
            TRY(tool->read(&stack, line));
            return printed_stack_finish(&stack);
        }
        if (is_banner(span_trim(line)))
            read_banner(&self, span_trim(line));
        else if (is_chatter(line))
            continue;
        else if (!is_blank(*line.start))
            line_skip(&stack.lines, line);
        else if (printed_weight(&stack.lines, line, &weight))
            TRY(commit(&self, weight));
        else
            TRY(take_stack_line(&self, line));
    }
    recognise_off_cpu(&self);
    return printed_stack_finish(&stack);
}

static bool is_task_line(struct span text)
{
    uint32_t pid;
    return span_starts(text, "-      ") || span_starts(text, "waker: ") ||
           span_starts(text, "target: ") || take_pid(&text, "[", "]", &pid);
}

static enum confidence detect_bcc(const struct input_head *head)
{
    struct stack_tally tally = {0};
    size_t tasks = 0, unindented = 0;
    bool banner = false;
    for (struct span text = head_lines(head); !span_empty(text);) {
        struct span line = span_take_line(&text);
        span_drop_start(&line, "^C");
        struct span trimmed = span_trim(line);
        const struct bcc_tool *tool = tally.stacks ? NULL : tool_of(line);
        if (tool)
            return bcc_tool_confidence(tool, text, unindented + tally.others);
        if (!banner && is_banner(trimmed)) {
            /* The compiler's warnings may come first. */
            banner = true;
            tally = (struct stack_tally){.others = (unindented + tally.others) / 8};
            unindented = 0;
        } else if (is_chatter(line)) {
            stack_tally_add(&tally, (struct span){0});
        } else if (!is_blank(*line.start) || span_find(line, '`') || span_search(line, " : ")) {
            unindented++; /* or DTrace's, or SystemTap's */
        } else if (is_task_line(trimmed) || *trimmed.start == '-' || *trimmed.start == '[') {
            tasks += is_task_line(trimmed);
            stack_tally_add_frame(&tally, LIKE_A_NAME);
        } else {
            stack_tally_add(&tally, line);
        }
    }
    tally.others += unindented;
    if (tally.stacks && (banner || tasks >= tally.stacks) &&
        tally.frames + tally.stacks > 2 * tally.others)
        return CONFIDENCE_CERTAIN;
    return (banner && tally.others <= 1) || stack_tally_convinces(&tally) ? CONFIDENCE_WEAK
                                                                          : CONFIDENCE_NONE;
}

const struct importer bcc_importer = {
    .name = "bcc",
    .title = "bcc stacks",
    .detect = detect_bcc,
    .read = read_bcc,
};
