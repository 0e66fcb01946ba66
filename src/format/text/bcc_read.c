/*
 * The stacks that bcc's and libbpf-tools' profile, offcputime, offwaketime, wakeuptime and
 * stackcount print: indented frames, leaf first, perhaps the task, then the value.
 */
#include "format/text/printed_stack.h"

struct bcc {
    struct printed_stack *stack;
    /* What the tool's first line said. */
    const char *event, *unit;
    uint32_t frequency;
    bool kernel_only, has_banner;
    uint64_t stacks, stacks_asleep;

    size_t kernel_end; /* where the delimiter stood */
    bool two_tasks;    /* a sleeper's stack and its waker's */
};

static bool is_banner(struct span line)
{
    return (span_starts(line, "Sampling at ") && span_search(line, " stack")) ||
           (span_starts(line, "Tracing ") &&
            (span_search(line, " time (us)") || span_search(line, " functions for ")));
}

static void read_banner(struct bcc *self, struct span line)
{
    self->has_banner = true;
    self->kernel_only = span_search(line, " by kernel stack") != NULL;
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

/* "waker: NAME PID" and "target: NAME PID" stand at the two ends of a stack. */
static struct error *take_party(struct bcc *self, struct span task)
{
    struct span rest = task = span_trim(task);
    uint64_t pid = 0;
    if (span_decimal(span_take_last_word(&rest), &pid) && !span_empty(rest))
        task = rest;
    else
        pid = 0;
    self->two_tasks = true;
    if (self->stack->line_count == 1)
        return printed_stack_add_marker(self->stack, task);
    printed_stack_set_task(self->stack, task, (uint32_t)pid);
    return NULL;
}

static struct error *take_stack_line(struct bcc *self, struct span line)
{
    struct printed_stack *stack = self->stack;
    struct span text = span_trim(line), rest = text, first = span_take_word(&rest);
    rest = span_trim(rest);
    bool dashes = span_is(first, "-") || span_is(first, "--");
    uint32_t pid;
    printed_stack_claim(stack, line);
    if (span_is(first, "waker:") || span_is(first, "target:"))
        return take_party(self, rest);
    if (dashes && span_empty(rest)) {
        self->kernel_end = stack->locations.count;
    } else if (dashes && (span_is(rest, "-") || span_is(rest, "--"))) {
        return printed_stack_add_marker(stack, span_of("--"));
    } else if (dashes && take_pid(&rest, "(", ")", &pid)) {
        printed_stack_set_task(stack, rest, pid);
    } else if (take_pid(&text, "[", "]", &pid)) {
        printed_stack_set_task(stack, text, pid);
    } else if (span_starts(text, "[Missed ")) {
        return printed_stack_add_marker(stack, text);
    } else {
        return printed_stack_add_frame(stack, text);
    }
    return NULL;
}

/* Whether the stack was taken as its task left the CPU. The tracer's own frames may come first. */
static bool is_asleep(const struct printed_stack *stack)
{
    enum { NEAR_LEAF = 8 };
    const struct profile *profile = stack->profile;
    for (size_t i = 0; i < MIN(stack->locations.count, NEAR_LEAF); i++) {
        const struct location *location = &profile->locations.items[stack->locations.items[i]];
        const char *name =
            profile_string(profile, profile->frames.items[location->first_frame].name);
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
    size_t count = stack->locations.count, kernel_end = self->kernel_end, event;
    /* Early versions print the task's name like one more frame. */
    if (self->kernel_only)
        kernel_end = count - (count && !stack->task.length);
    else if (!kernel_end)
        kernel_end = printed_stack_kernel_end(stack, 0, count);
    if (self->kernel_only || !self->two_tasks)
        TRY(printed_stack_mark_kernel(stack, 0, MIN(kernel_end, count)));
    TRY(printed_stack_event(stack, self->event, self->unit, &event));
    stack->profile->events.items[event].frequency = self->frequency;
    self->stacks++;
    self->stacks_asleep += is_asleep(stack);
    self->kernel_end = 0;
    self->two_tasks = false;
    return printed_stack_commit(stack, event, weight);
}

static bool is_chatter(struct span text)
{
    return span_is(text, "^C") || span_is(text, "Detaching...") || line_is_comment(text);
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
        if (span_empty(line) || is_chatter(line))
            continue;
        if (is_banner(span_trim(line)))
            read_banner(&self, span_trim(line));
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

static enum confidence detect_bcc(const struct input_head *head)
{
    size_t stacks = 0, frames = 0, others = 0;
    bool banner = false, task = false, after_frame = false;
    for (struct span text = head_lines(head); !span_empty(text);) {
        struct span line = span_take_line(&text), trimmed = span_trim(line);
        if (span_empty(line) || is_chatter(line))
            continue;
        uint64_t weight;
        bool indented = is_blank(*line.start), number = span_decimal(trimmed, &weight);
        if (span_find(line, '`') || *line.start == '@')
            return banner ? CONFIDENCE_CERTAIN : CONFIDENCE_NONE;
        banner |= is_banner(trimmed);
        task |= span_starts(trimmed, "-      ") && span_ends(line, ")");
        stacks += indented && number && after_frame;
        after_frame = indented && !number;
        frames += after_frame;
        others += !indented;
    }
    if (banner || (task && stacks))
        return CONFIDENCE_CERTAIN;
    return stacks && stacks + frames > 2 * others ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer bcc_importer = {
    .name = "bcc",
    .title = "bcc stacks",
    .detect = detect_bcc,
    .read = read_bcc,
};
