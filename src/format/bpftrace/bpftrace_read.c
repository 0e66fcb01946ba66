/*
 * What bpftrace prints: its maps, each as an event, and stacks that a script prints itself. A map's
 * entry is "@name[KEYS]: VALUE":
 *
 *     @[
 *         vfs_read+10
 *     ,
 *         read+16
 *     , bash]: 12
 */
#include "format/bpftrace/bpftrace_json.h"

struct bpftrace {
    struct printed_stack *stack;
    struct bpftrace_entry entry;
    struct bpftrace_printed printed;
    enum { BETWEEN_ENTRIES, IN_KEYS, IN_HISTOGRAM } state;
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

/* "[8K, 16K)   560 |@@@@  |" */
static bool read_bucket(struct span line, uint64_t *count)
{
    const char *bar = span_find(line, '|');
    struct span before = span_trim_end((struct span){line.start, bar ? bar : line.start});
    return span_decimal(span_take_last_word(&before), count);
}

static struct error *commit(struct bpftrace *self, uint64_t weight)
{
    bool histogram = self->state == IN_HISTOGRAM;
    self->state = BETWEEN_ENTRIES;
    return bpftrace_entry_commit(&self->entry, weight, histogram);
}

/* stats() prints "count 3, average 5, total 15", or "{ .count = 3, .average = 5, .total = 15 }". */
static struct span total_of(struct span value)
{
    struct span figures = value;
    if (span_starts(value, "count ") && span_search(value, ", total "))
        return span_take_last_word(&figures);
    if (span_starts(value, "{ .count = ") && span_search(value, ".total = ") &&
        span_drop_end(&figures, " }"))
        return span_take_last_word(&figures);
    return value;
}

static struct error *take_key_line(struct bpftrace *self, struct span text)
{
    struct span value;
    bool last = take_value(&text, &value);
    bpftrace_entry_add_keys(&self->entry, text);
    if (!last)
        return NULL;
    uint64_t weight;
    if (printed_weight(&self->stack->lines, total_of(value), &weight))
        return commit(self, weight);
    self->state = span_empty(value) ? IN_HISTOGRAM : BETWEEN_ENTRIES;
    self->histogram_total = 0;
    if (self->state == BETWEEN_ENTRIES)
        printed_stack_discard(self->stack);
    return NULL;
}

static bool is_banner(struct span line)
{
    return (span_starts_like(line, "Attaching 0") || span_starts_like(line, "Attached 0")) &&
           span_search(line, " probe");
}

static struct error *take_other_line(struct bpftrace *self, struct span line)
{
    struct span rest = line;
    uint64_t lost;
    if (bpftrace_is_json(line))
        return bpftrace_take_json(&self->entry, &self->printed, line);
    if (span_drop_start(&rest, "Lost ") && span_drop_end(&rest, " events") &&
        span_decimal(rest, &lost))
        return bpftrace_printed_lose(&self->printed, lost);
    if (is_banner(line) || span_search(line, "Ctrl-C"))
        return bpftrace_printed_flush(&self->printed);
    return bpftrace_printed_take(&self->printed, line);
}

static struct error *take_line(struct bpftrace *self, struct span line)
{
    struct span text = span_trim(line), map;
    uint64_t count;
    if (self->state == IN_HISTOGRAM) {
        if (span_empty(text) ||
            (read_bucket(text, &count) &&
             !__builtin_add_overflow(self->histogram_total, count, &self->histogram_total)))
            return NULL;
        TRY(commit(self, self->histogram_total));
    }
    if (take_map(&text, &map)) {
        if (self->state == IN_KEYS)
            printed_stack_discard(self->stack);
        TRY(bpftrace_printed_flush(&self->printed));
        printed_stack_claim(self->stack, line);
        bpftrace_entry_begin(&self->entry, map);
        self->state = IN_KEYS;
        return take_key_line(self, text);
    }
    if (self->state != IN_KEYS)
        return take_other_line(self, line);
    if (span_empty(text))
        return NULL;
    printed_stack_claim(self->stack, line);
    return *text.start == ',' || *text.start == ']' ? take_key_line(self, text)
                                                    : bpftrace_entry_add_frame(&self->entry, text);
}

static struct error *read_lines(struct bpftrace *self)
{
    for (struct span line; line_next(&self->stack->lines, &line);) {
        span_drop_start(&line, "^C");
        if (!line_is_comment(line))
            TRY(take_line(self, line));
    }
    if (self->state == IN_HISTOGRAM && self->histogram_total)
        TRY(commit(self, self->histogram_total));
    else if (self->state == BETWEEN_ENTRIES)
        TRY(bpftrace_printed_flush(&self->printed));
    return printed_stack_finish(self->stack);
}

static struct error *read_bpftrace(struct import *import)
{
    cleanup_printed_stack struct printed_stack stack;
    TRY(printed_stack_init(&stack, import,
                           "wick reads the stacks that a script prints, and maps that have a stack "
                           "as a key, as in @[kstack, ustack, comm] = count()"));
    struct bpftrace self = {&stack, {&stack}, {&stack}};
    struct error *error = read_lines(&self);
    bpftrace_entry_deinit(&self.entry);
    return error;
}

/* A script may print anything, but only after the banner, which few lines come before. */
static enum confidence detect_bpftrace(const struct input_head *head)
{
    enum { BANNER_WITHIN = 4 };
    size_t entries = 0, in_stacks = 0, printed = 0, others = 0;
    bool in_keys = false;
    struct span text = head_lines(head);
    if (span_empty(text) && bpftrace_is_json(span_over(head->bytes, head->size)))
        return CONFIDENCE_WEAK;
    while (!span_empty(text)) {
        struct span line = span_take_line(&text), keys = span_trim(line), map, value;
        uint64_t count;
        if (span_empty(line) || line_is_comment(line))
            continue;
        bool json = bpftrace_is_json(line) && span_search(line, ", \"data\": ");
        if (others < BANNER_WITHIN && (is_banner(line) || json))
            return CONFIDENCE_CERTAIN;
        if (take_map(&keys, &map)) {
            in_keys = span_empty(keys) || span_ends(keys, ",");
        } else if (in_keys && take_value(&keys, &value)) {
            in_keys = false;
            entries++;
        } else if (!read_bucket(line, &count)) {
            bool frame = in_keys ? *keys.start == ',' || frame_likeness_of(line) != NOT_LIKE_A_FRAME
                                 : bpftrace_is_printed_frame(line);
            in_stacks += frame;
            printed += frame && !in_keys && is_blank(*line.start) && !span_search(line, "0x") &&
                       span_find(line, '+');
            others += !frame;
        }
    }
    if (entries && entries + in_stacks > 2 * others)
        return CONFIDENCE_CERTAIN;
    /* Without the banner, as with -q, only its decimal offsets mark a frame as bpftrace's. */
    return printed > MAX(others, 1) ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer bpftrace_importer = {
    .name = "bpftrace",
    .title = "bpftrace's stacks",
    .detect = detect_bpftrace,
    .read = read_bpftrace,
};
