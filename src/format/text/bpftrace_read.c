/*
 * The maps that bpftrace prints, each as an event. An entry is "@name[KEYS]: VALUE", where a key
 * that is a stack has a line for each frame, leaf first:
 *
 *     @[
 *         vfs_read+10
 *     ,
 *         read+16
 *     , bash]: 12
 */
#include "format/text/printed_stack.h"

struct bpftrace {
    struct printed_stack *stack;
    enum { BETWEEN_ENTRIES, IN_KEYS, IN_HISTOGRAM } state;
    char map[EVENT_TEXT_SIZE];
    size_t first_stack_end;   /* among the frames, once another key has followed it */
    bool has_empty_key;       /* which is how an empty stack is printed */
    struct buffer other_keys; /* each ends in a newline */
    uint64_t histogram_total;
};

/* Removes "@name[" and gives "@name". */
static bool take_map(struct span *line, struct span *map)
{
    const char *open = span_find(*line, '[');
    if (!span_starts(*line, "@") || !open || span_find((struct span){line->start, open}, ':'))
        return false;
    *map = (struct span){line->start, open};
    line->start = open + 1;
    return true;
}

/* Splits "KEYS]: VALUE". */
static bool take_value(struct span *keys, struct span *value)
{
    const char *close = span_find_last(*keys, ']');
    if (!close || !span_starts((struct span){close, keys->end}, "]:"))
        return false;
    *value = span_trim((struct span){close + 2, keys->end});
    keys->end = close;
    return true;
}

/* bpftrace does not print a unit, but by custom the map is named after it. */
static const char *unit_of(const char *map)
{
    static const char *const units[][2] = {
        {"ns", UNIT_NANOSECONDS},  {"nsecs", UNIT_NANOSECONDS}, {"us", "microseconds"},
        {"usecs", "microseconds"}, {"ms", "milliseconds"},      {"msecs", "milliseconds"},
        {"bytes", UNIT_BYTES},
    };
    const char *underscore = strrchr(map, '_');
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (string_equal(underscore ? underscore + 1 : map + 1, units[i][0]))
            return units[i][1];
    return UNIT_SAMPLES;
}

/* The first key that is a word names the task; the others become frames at the root. */
static void take_keys(struct bpftrace *self, struct span keys)
{
    if (!self->first_stack_end)
        self->first_stack_end = self->stack->locations.count;
    for (bool more = true; more;) {
        const char *comma = span_find(keys, ',');
        struct span key = span_trim((struct span){keys.start, comma ? comma : keys.end});
        uint64_t number;
        more = comma != NULL;
        keys.start = comma ? comma + 1 : keys.end;
        if (span_empty(key)) {
            self->has_empty_key = true;
        } else if (!self->stack->task.length && !span_decimal(key, &number)) {
            printed_stack_set_task(self->stack, key, 0);
        } else {
            buffer_append(&self->other_keys, key.start, span_length(key));
            buffer_append_byte(&self->other_keys, '\n');
        }
    }
}

static void reverse(uint32_t *items, size_t begin, size_t end)
{
    for (; begin + 1 < end; begin++, end--) {
        uint32_t first = items[begin];
        items[begin] = items[end - 1];
        items[end - 1] = first;
    }
}

/* The kernel's stack goes at the leaf's end, whichever of two keys it was. */
static struct error *arrange_stacks(struct bpftrace *self)
{
    struct printed_stack *stack = self->stack;
    size_t count = stack->locations.count, split = self->first_stack_end;
    if (printed_stack_kernel_end(stack, split, count) > split &&
        !printed_stack_kernel_end(stack, 0, split)) {
        reverse(stack->locations.items, 0, split);
        reverse(stack->locations.items, split, count);
        reverse(stack->locations.items, 0, count);
        split = count - split;
    }
    bool kernel = split < count || printed_stack_kernel_end(stack, 0, split);
    return printed_stack_mark_kernel(stack, 0, kernel ? split : 0);
}

static struct error *commit(struct bpftrace *self, uint64_t weight)
{
    struct printed_stack *stack = self->stack;
    bool histogram = self->state == IN_HISTOGRAM;
    self->state = BETWEEN_ENTRIES;
    /* A map without stacks, such as the start times that a script leaves behind, is no profile. */
    if (!stack->locations.count && !self->has_empty_key &&
        profile_find_event(stack->profile, self->map) < 0) {
        printed_stack_discard(stack);
        return NULL;
    }
    TRY(arrange_stacks(self));
    TRY(buffer_check(&self->other_keys));
    for (struct span keys = span_over(self->other_keys.data, self->other_keys.length);
         span_drop_end(&keys, "\n");) {
        const char *newline = span_find_last(keys, '\n');
        struct span key = {newline ? newline + 1 : keys.start, keys.end};
        TRY(printed_stack_add_marker(stack, key));
        keys.end = key.start;
    }
    if (histogram)
        profile_set_problem(stack->profile, "histograms",
                            "a stack whose value is a histogram weighs as many events as that "
                            "holds, whatever their size",
                            "use sum() in place of hist() to weigh stacks by the amount");
    size_t event;
    TRY(printed_stack_event(stack, self->map, histogram ? UNIT_EVENTS : unit_of(self->map),
                            &event));
    return printed_stack_commit(stack, event, weight);
}

/* "[8K, 16K)   560 |@@@@  |" */
static bool read_bucket(struct span line, uint64_t *count)
{
    const char *bar = span_find(line, '|');
    struct span before = span_trim_end((struct span){line.start, bar ? bar : line.start});
    return span_decimal(span_take_last_word(&before), count);
}

static struct error *take_key_line(struct bpftrace *self, struct span text)
{
    struct span value;
    bool last = take_value(&text, &value);
    take_keys(self, text);
    if (!last)
        return NULL;
    /* stats() prints "count 3, average 5, total 15". */
    struct span figures = value;
    if (span_starts(value, "count "))
        value = span_take_last_word(&figures);
    uint64_t weight;
    if (printed_weight(&self->stack->lines, value, &weight))
        return commit(self, weight);
    self->state = span_empty(value) ? IN_HISTOGRAM : BETWEEN_ENTRIES;
    self->histogram_total = 0;
    if (self->state == BETWEEN_ENTRIES)
        printed_stack_discard(self->stack);
    return NULL;
}

static bool is_banner(struct span line)
{
    return (span_starts(line, "Attaching ") || span_starts(line, "Attached ")) &&
           span_search(line, " probe");
}

static struct error *take_line(struct bpftrace *self, struct span line)
{
    struct span text = span_trim(line), map;
    uint64_t count;
    if (self->state == IN_HISTOGRAM) {
        if (read_bucket(text, &count) &&
            !__builtin_add_overflow(self->histogram_total, count, &self->histogram_total))
            return NULL;
        TRY(commit(self, self->histogram_total));
    }
    if (take_map(&text, &map)) {
        printed_stack_discard(self->stack);
        printed_stack_claim(self->stack, line);
        snprintf(self->map, sizeof(self->map), "%.*s", (int)span_length(map), map.start);
        self->state = IN_KEYS;
        self->first_stack_end = self->has_empty_key = false;
        buffer_clear(&self->other_keys);
        return take_key_line(self, text);
    }
    if (self->state == IN_KEYS) {
        printed_stack_claim(self->stack, line);
        return *text.start == ',' || *text.start == ']'
                   ? take_key_line(self, text)
                   : printed_stack_add_frame(self->stack, text);
    }
    if (!is_banner(text) && !span_search(text, "Ctrl-C"))
        line_skip(&self->stack->lines, line);
    return NULL;
}

static struct error *read_lines(struct bpftrace *self)
{
    for (struct span line; line_next(&self->stack->lines, &line);) {
        span_drop_start(&line, "^C");
        if (!span_empty(line) && !line_is_comment(line))
            TRY(take_line(self, line));
    }
    if (self->state == IN_HISTOGRAM && self->histogram_total)
        TRY(commit(self, self->histogram_total));
    return printed_stack_finish(self->stack);
}

static struct error *read_bpftrace(struct import *import)
{
    cleanup_printed_stack struct printed_stack stack;
    TRY(printed_stack_init(&stack, import,
                           "wick reads bpftrace's maps that have a stack as a key and a number as "
                           "the value, as in @[kstack, ustack, comm] = count()"));
    struct bpftrace self = {.stack = &stack};
    struct error *error = read_lines(&self);
    buffer_deinit(&self.other_keys);
    return error;
}

static enum confidence detect_bpftrace(const struct input_head *head)
{
    for (struct span text = head_lines(head); !span_empty(text);) {
        struct span line = span_trim(span_take_line(&text)), map;
        if (is_banner(line) ||
            (take_map(&line, &map) && (span_empty(line) || span_ends(line, ","))))
            return CONFIDENCE_CERTAIN;
    }
    return CONFIDENCE_NONE;
}

const struct importer bpftrace_importer = {
    .name = "bpftrace",
    .title = "bpftrace maps",
    .detect = detect_bpftrace,
    .read = read_bpftrace,
};
