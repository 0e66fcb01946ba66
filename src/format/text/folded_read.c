/*
 * Folded stacks: "root;caller;leaf 12", or "root;caller;leaf 12 15" before and after a change.
 *
 * "thread 7 12" could be either, so lines wait until the file shows which it is: one line with a
 * single number settles it, and otherwise the names are consulted at the end.
 */
#include "base/input_limits.h"
#include "format/text/folded_line.h"
#include "format/text/printed_names.h"
#include "format/text/text_cache.h"
#include "model/eviction.h"

#include <endian.h>
#include <inttypes.h>

enum { MOST_WAITING_BYTES = 64 << 20 };

struct step {
    size_t end; /* of the frame's name in the line */
    uint32_t stack;
};

struct waiting_line {
    size_t start, length;
    uint64_t number;
};

struct folded {
    struct line_reader lines;
    struct profile *profile;
    enum { UNDECIDED, ONE_COLUMN, TWO_COLUMNS } layout;
    struct buffer waiting_text;
    VECTOR(struct waiting_line) waiting;
    uint64_t rows, two_number_rows, first_two_numbers; /* one column, where there might be two */
    uint64_t title_number;
    bool past_title;

    struct text_cache locations;
    /* The last stack. In a sorted file, the next begins with most of it. */
    struct buffer previous;
    VECTOR(struct step) steps;
};

static uint32_t location_of(struct folded *self, struct span name)
{
    uint64_t hash = span_hash(name);
    uint32_t location = (uint32_t)text_cache_find(&self->locations, name, hash);
    if (location)
        return location;
    struct frame frame = {.name =
                              profile_intern_text(self->profile, name.start, span_length(name))};
    read_annotations(name, &frame);
    if (span_is(name, TRUNCATED_NAME) || span_is(name, "-") || span_is(name, "--"))
        frame.kind = FRAME_MARKER;
    if (span_starts(name, "[unknown]"))
        frame.flags |= FRAME_UNNAMED;
    location = profile_intern_named(self->profile, 0, &frame, 1);
    text_cache_add(&self->locations, name, hash, location);
    return location;
}

static size_t common_length(const char *a, const char *b, size_t most)
{
    enum { STRIDE = 32 };
    size_t length = 0;
    while (length + STRIDE <= most && !memcmp(a + length, b + length, STRIDE))
        length += STRIDE;
    for (uint64_t first, second; length + sizeof(first) <= most; length += sizeof(first)) {
        memcpy(&first, a + length, sizeof(first));
        memcpy(&second, b + length, sizeof(second));
        if (first != second)
            return length + (size_t)__builtin_ctzll(le64toh(first ^ second)) / 8;
    }
    while (length < most && a[length] == b[length])
        length++;
    return length;
}

static struct error *intern_stack(struct folded *self, struct span text, uint32_t *result)
{
    size_t length = span_length(text);
    size_t common =
        common_length(self->previous.data, text.start, MIN(self->previous.length, length));
    while (self->steps.count && vector_last(&self->steps)->end >= common)
        self->steps.count--;
    self->previous.length = common;
    buffer_append(&self->previous, text.start + common, length - common);

    uint32_t stack = self->steps.count ? vector_last(&self->steps)->stack : 0;
    for (size_t at = self->steps.count ? vector_last(&self->steps)->end + 1 : 0; at <= length;) {
        if (self->steps.count == LIMIT_STACK_DEPTH)
            return line_too_deep(&self->lines);
        const char *separator = span_find((struct span){text.start + at, text.end}, ';');
        struct span name = {text.start + at, separator ? separator : text.end};
        stack = profile_intern_stack(self->profile, stack, location_of(self, name));
        at += span_length(name);
        TRY_ALLOC(vector_push(&self->steps, (struct step){at++, stack}));
    }
    *result = stack;
    return buffer_check(&self->previous);
}

/* "Results of run 12" reads as a stack. It is suspect if it comes first and none is like it. */
static void watch_for_title(struct folded *self, struct span stack)
{
    if (self->past_title && !self->title_number)
        return;
    const char *separator = span_find(stack, ';');
    bool spaced_root =
        span_find((struct span){stack.start, separator ? separator : stack.end}, ' ');
    if (!self->past_title && spaced_root && !separator)
        self->title_number = self->lines.number;
    else if (spaced_root)
        self->title_number = 0;
    self->past_title = true;
}

static struct error *add_line(struct folded *self, struct span line)
{
    size_t columns = self->layout == TWO_COLUMNS ? 2 : 1;
    struct decimal values[2];
    struct span text = line;
    for (size_t column = columns; column--;) {
        enum folded_number number = folded_take_number(&text, &values[column]);
        if (number == FOLDED_NUMBER_TOO_LARGE)
            return line_too_heavy(&self->lines);
        if (number == FOLDED_NO_NUMBER) {
            line_skip(&self->lines, line);
            return NULL;
        }
    }
    self->rows += values[0].digits != 0;
    if (columns == 1)
        watch_for_title(self, text);
    if (columns == 1 && values[0].digits && folded_count_numbers(text, 1) &&
        !self->two_number_rows++)
        self->first_two_numbers = self->lines.number;
    struct sample sample = {.cpu = CPU_UNKNOWN};
    TRY(intern_stack(self, text, &sample.stack));
    for (size_t column = 0; column < columns; column++) {
        sample.weight = values[column].digits;
        profile_add_scaled_sample(self->profile, column, &sample, values[column].scale);
    }
    if (self->profile->failure)
        return error_wrap(profile_check(self->profile), "line %" PRIu64, self->lines.number);
    return NULL;
}

static struct span waiting_span(const struct folded *self, const struct waiting_line *line)
{
    return span_over(self->waiting_text.data + line->start, line->length);
}

static struct error *settle_layout(struct folded *self, bool two_columns)
{
    static const char *const names[][2] = {{"samples"}, {"before", "after"}};
    self->layout = two_columns ? TWO_COLUMNS : ONE_COLUMN;
    self->profile->differential = two_columns;
    for (size_t column = 0, event; column <= two_columns; column++) {
        TRY(profile_add_event(self->profile, names[two_columns][column], UNIT_SAMPLES, &event));
        self->profile->events.items[event].flags = EVENT_AGGREGATED;
        self->profile->events.items[event].period = 1;
    }
    uint64_t number = self->lines.number;
    bool unterminated = self->lines.unterminated;
    vector_for_each (line, &self->waiting) {
        self->lines.number = line->number;
        self->lines.unterminated = unterminated && line->number == number;
        TRY(add_line(self, waiting_span(self, line)));
    }
    self->lines.number = number;
    self->lines.unterminated = unterminated;
    vector_deinit(&self->waiting);
    buffer_deinit(&self->waiting_text);
    return NULL;
}

/* What the waiting lines, which all end in two numbers, say about the first of the two. */
struct evidence {
    struct text_cache callers, stacks;
    size_t rows, plain_callers, numbered_callers, three_numbers;
    bool repeats;      /* a stack comes twice, which no diff writes */
    bool leaf_is_name; /* a leaf with its number is also a caller */
};

/* Adds TEXT, and says whether it was there already. */
static bool remember(struct text_cache *set, struct span text)
{
    uint64_t hash = span_hash(text);
    if (text_cache_find(set, text, hash))
        return true;
    text_cache_add(set, text, hash, 1);
    return false;
}

static void weigh_callers(struct evidence *evidence, struct span line)
{
    struct decimal value;
    if (folded_count_numbers(line, 2) < 2)
        return;
    evidence->rows++;
    evidence->three_numbers += folded_count_numbers(line, 3) == 3;
    folded_take_number(&line, &value);
    folded_take_number(&line, &value);
    evidence->repeats |= remember(&evidence->stacks, line);
    for (const char *end; (end = span_find(line, ';')); line.start = end + 1) {
        struct span caller = {line.start, end};
        if (!folded_count_numbers(caller, 1))
            evidence->plain_callers++;
        else if (!remember(&evidence->callers, caller))
            evidence->numbered_callers++;
    }
}

static void weigh_leaf(struct evidence *evidence, struct span line)
{
    struct decimal value;
    folded_take_number(&line, &value);
    const char *separator = span_find_last(line, ';');
    line.start = separator ? separator + 1 : line.start;
    evidence->leaf_is_name |= text_cache_find(&evidence->callers, line, span_hash(line)) != 0;
}

static struct error *decide_by_names(struct folded *self)
{
    struct evidence evidence = {0};
    vector_for_each (line, &self->waiting)
        weigh_callers(&evidence, waiting_span(self, line));
    vector_for_each (line, &self->waiting)
        weigh_leaf(&evidence, waiting_span(self, line));
    text_cache_deinit(&evidence.callers);
    text_cache_deinit(&evidence.stacks);
    bool all_numbered = evidence.numbered_callers > 1 && !evidence.plain_callers &&
                        evidence.three_numbers < evidence.rows;
    bool two_columns = evidence.rows && !evidence.leaf_is_name && !all_numbered;
    if (two_columns && (evidence.repeats || !evidence.plain_callers))
        profile_set_problem(self->profile, "folded-columns",
                            "every line ends in two numbers, which were read as the weights "
                            "before and after a change",
                            "if the first is part of a name, add the line \"none 0\" to the file");
    TRY(settle_layout(self, two_columns));
    self->two_number_rows = 0;
    return NULL;
}

static struct error *take_line(struct folded *self, struct span line)
{
    if (self->layout != UNDECIDED)
        return add_line(self, line);
    int numbers = folded_count_numbers(line, folded_weight_is_set_apart(line) ? 1 : 2);
    if (numbers == 0) {
        line_skip(&self->lines, line);
        return NULL;
    }
    struct waiting_line waiting = {self->waiting_text.length, span_length(line),
                                   self->lines.number};
    buffer_append(&self->waiting_text, line.start, span_length(line));
    TRY_ALLOC(!self->waiting_text.failed && vector_push(&self->waiting, waiting));
    /* A line that is cut may have lost its second number. */
    if (numbers == 1 && !self->lines.unterminated)
        return settle_layout(self, false);
    return self->waiting_text.length > MOST_WAITING_BYTES ? decide_by_names(self) : NULL;
}

static void report_title(struct folded *self)
{
    if (!self->title_number || self->rows < 3)
        return;
    char what[128];
    snprintf(what, sizeof(what),
             "line %" PRIu64 " looks like a title, but ends in a number and was read as a stack",
             self->title_number);
    profile_set_problem(self->profile, "folded-title", what,
                        "if it is a title, put \"# \" before it");
}

static void report_two_numbers(struct folded *self)
{
    if (self->two_number_rows < 2 || self->two_number_rows * 4 < self->rows * 3 ||
        self->two_number_rows == self->rows)
        return;
    char what[256];
    snprintf(what, sizeof(what),
             "%s of %s lines end in two numbers, from line %" PRIu64
             " on; the first number was read as part of a name",
             format_count(self->two_number_rows).text, format_count(self->rows).text,
             self->first_two_numbers);
    profile_set_problem(self->profile, "folded-columns", what,
                        "if the file is a diff, give every line both weights");
}

static struct error *forget_ids(void *context)
{
    struct folded *self = context;
    text_cache_deinit(&self->locations);
    buffer_clear(&self->previous);
    return NULL;
}

static void folded_deinit(struct folded *self)
{
    profile_release(self->profile, self);
    line_reader_deinit(&self->lines);
    buffer_deinit(&self->waiting_text);
    vector_deinit(&self->waiting);
    text_cache_deinit(&self->locations);
    buffer_deinit(&self->previous);
    vector_deinit(&self->steps);
}

/* "#worker 12" could be a comment, or the samples of a task that have no frames. */
static bool may_be_task(struct span comment)
{
    struct decimal value;
    return folded_take_number(&comment, &value) == FOLDED_NUMBER && span_length(comment) > 1 &&
           !span_find(comment, ' ');
}

static struct error *read_folded(struct import *import)
{
    cleanup(folded_deinit) struct folded self = {
        .lines = {import, "a line of folded stacks is names joined by ';', a space and a weight, "
                          "such as \"main;parse 1234.5\""},
        .profile = import->profile,
    };
    TRY(profile_watch(self.profile, forget_ids, &self));
    for (struct span line; line_next(&self.lines, &line);) {
        if (!folded_is_comment(line))
            TRY(take_line(&self, span_trim_start(line)));
        else if (may_be_task(line))
            line_skip(&self.lines, line);
    }
    if (self.layout == UNDECIDED && !self.lines.error)
        TRY(decide_by_names(&self));
    report_title(&self);
    report_two_numbers(&self);
    return line_reader_finish(&self.lines);
}

static size_t count_separators(struct span line)
{
    size_t count = 0;
    for (const char *at = line.start; at < line.end; at++)
        count += *at == ';';
    return count;
}

/* A CSV file with semicolons: a heading without a weight, and as many fields in every row. */
static bool is_table(struct span text)
{
    struct span heading = span_take_line(&text);
    size_t separators = count_separators(heading);
    if (!separators || folded_line_classify(heading) != FOLDED_NO_WEIGHT)
        return false;
    while (!span_empty(text)) {
        struct span row = span_take_line(&text);
        if (!span_empty(row) && count_separators(row) != separators)
            return false;
    }
    return true;
}

static enum confidence detect_folded(const struct input_head *head)
{
    struct span text = head_lines(head);
    /* One very deep stack may fill the head. */
    if (span_empty(text) && !head->whole && head->size && !memchr(head->bytes, 0, head->size)) {
        struct span start = span_over(head->bytes, head->size);
        return span_find(start, ';') ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
    }
    struct folded_tally tally = folded_tally_of(head);
    size_t others = tally.lines - tally.stacks - tally.one_frame;
    if (is_table(text))
        return CONFIDENCE_NONE;
    if (tally.stacks > others)
        return CONFIDENCE_LIKELY;
    /* Without a stack, only the look of every line tells a flat profile from other text. */
    bool flat = tally.weighted == tally.lines && tally.one_frame > 3 * others;
    return flat || (tally.stacks && others <= tally.stacks + 1) ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer folded_importer = {
    .name = "folded",
    .title = "folded stacks",
    .detect = detect_folded,
    .read = read_folded,
};
