/*
 * The tools that print a row for each event, and its stack under it: trace, capable, funcslower,
 * tcpdrop and compactsnoop, whose heading names the columns; and criticalstat and oomkill.
 *
 *     TIME      PID    COMM    FUNC
 *     15:32:21  9557   a.out   do_sys_open
 *             do_sys_open+0x1 [kernel]
 */
#include "base/clock.h"
#include "format/bcc/bcc_tools.h"

#define DAY (24 * 3600 * SECOND)

enum { MOST_COLUMNS = 16, LONGEST_TASK_NAME = 15 };

enum column { OTHER, TIME, PID, TID, COMM, MILLISECONDS, MICROSECONDS };

struct events {
    struct printed_stack *stack;
    enum column columns[MOST_COLUMNS];
    size_t column_count;
    size_t name_width; /* from the start of COMM to that of the next column */
    uint64_t midnight; /* rows give only the time of day */

    bool open, has_latency;
    uint64_t latency;
};

static bool is_column_heading(struct span line)
{
    bool has_pid = false;
    size_t count = 0;
    for (; !span_empty(line); count++) {
        struct span word = span_take_word(&line);
        if (*word.start >= 'a' && *word.start <= 'z')
            return false;
        has_pid |= span_is(word, "PID");
    }
    return has_pid && count >= 3;
}

static bool is_critical_section(struct span line)
{
    return span_starts(line, "TASK: ") && span_search(line, " (pid ");
}

static bool is_heading(struct span line)
{
    if (span_empty(line) || is_blank(*line.start))
        return false;
    return is_column_heading(line) || is_critical_section(line) ||
           span_starts(line, "Tracing OOM kills") || span_starts(line, "Finding critical section");
}

static bool is_decoration(struct span line)
{
    struct span text = span_trim(line);
    return span_starts(text, "Section ") || span_is(text, "Stack trace:");
}

static bool is_row(struct span line)
{
    return !is_blank(*line.start) || is_decoration(line);
}

static void read_columns(struct events *self, struct span line)
{
    static const char *const titles[] = {
        [TIME] = "TIME",
        [PID] = "PID",
        [TID] = "TID",
        [COMM] = "COMM",
        [MILLISECONDS] = "LAT(ms)",
        [MICROSECONDS] = "LAT(us)",
    };
    for (self->column_count = 0; !span_empty(line) && self->column_count < MOST_COLUMNS;) {
        struct span word = span_take_word(&line);
        enum column column = span_starts(word, "TIME(") ? TIME : OTHER;
        for (size_t i = TIME; i < ARRAY_SIZE(titles); i++)
            column = span_is(word, titles[i]) ? (enum column)i : column;
        if (column == COMM)
            self->name_width = span_empty(line)
                                   ? LONGEST_TASK_NAME + 1
                                   : (size_t)(span_trim_start(line).start - word.start);
        self->columns[self->column_count++] = column;
    }
}

static void read_time(struct events *self, struct span word)
{
    struct printed_stack *stack = self->stack;
    if (!span_starts_like(word, "00:00:00")) {
        uint64_t time;
        if (bcc_read_scaled(word, DECIMAL_MAX_SCALE, &time) && time < INT64_MAX / 2) {
            stack->time = time;
            stack->has_time = true;
        }
        return;
    }
    uint64_t seconds = 0, part = 0;
    for (size_t i = 0; i < 3 && span_decimal(span_over(word.start + 3 * i, 2), &part); i++)
        seconds = seconds * 60 + part;
    if (self->midnight + seconds * SECOND + DAY / 2 < stack->time && self->midnight < INT64_MAX / 2)
        self->midnight += DAY;
    stack->time = self->midnight + seconds * SECOND;
    stack->has_time = true;
}

/* A name may hold spaces, so it is all the words that start within its column. */
static struct span take_name(const struct events *self, struct span *row)
{
    struct span name = span_take_word(row);
    while (span_starts(*row, " ") && !span_starts(*row, "  ") &&
           (size_t)(row->start + 1 - name.start) < MIN(self->name_width, LONGEST_TASK_NAME))
        name.end = span_take_word(row).end;
    return name;
}

static bool read_row(struct events *self, struct span row)
{
    struct span name = {0};
    uint64_t pid = 0, tid = 0;
    for (size_t i = 0; i < self->column_count; i++) {
        enum column column = self->columns[i];
        struct span word = column == COMM ? take_name(self, &row) : span_take_word(&row);
        if (column == PID && !span_decimal(word, &pid))
            return false;
        if (column == TID && !span_decimal(word, &tid))
            return false;
        if (column == COMM)
            name = word;
        if (column == TIME)
            read_time(self, word);
        if (column == MILLISECONDS || column == MICROSECONDS)
            self->has_latency =
                bcc_read_scaled(word, column == MILLISECONDS ? 6 : 3, &self->latency);
    }
    bcc_set_task(self->stack, name, (uint32_t)pid);
    self->stack->tid = (uint32_t)(tid ? tid : pid);
    return true;
}

/* "TASK: bash (pid  1234 tid  1234) Total Time: 120.500  us" */
static bool read_critical_section(struct events *self, struct span row)
{
    const char *ids = span_search(row, " (pid "), *time = span_search(row, ") Total Time: ");
    if (!time || time < ids + strlen(" (pid ") || !span_drop_end(&row, "us"))
        return false;
    struct span rest = {ids + strlen(" (pid "), time};
    uint64_t pid, tid;
    if (!span_decimal(span_take_word(&rest), &pid) ||
        !span_decimal(span_take_last_word(&rest), &tid))
        return false;
    row.start += strlen("TASK:");
    bcc_set_task(self->stack, span_trim((struct span){row.start, ids}), (uint32_t)pid);
    self->stack->tid = (uint32_t)tid;
    row.start = time + strlen(") Total Time: ");
    return self->has_latency = bcc_read_scaled(span_trim(row), 3, &self->latency);
}

static struct error *close_event(struct events *self)
{
    struct printed_stack *stack = self->stack;
    size_t event;
    if (!self->open)
        return NULL;
    TRY(printed_stack_find_kernel(stack));
    if (self->has_latency) {
        TRY(printed_stack_unsummed_event(stack, "latency", UNIT_NANOSECONDS, &event));
        TRY(printed_stack_add_sample(stack, stack->locations.count, event, self->latency));
    }
    self->open = self->has_latency = false;
    TRY(printed_stack_unsummed_event(stack, "events", UNIT_EVENTS, &event));
    return printed_stack_commit(stack, event, 1);
}

static struct error *take_frame(struct events *self, struct span line)
{
    struct span text = span_trim(line);
    /* trace prints the kernel's error in place of a stack. -14 means that there was none. */
    if (span_starts_like(text, "-0"))
        return span_is(text, "-14") ? NULL : bcc_add_frame(self->stack, span_of("[Missed Stack]"));
    return span_is(text, "--") ? NULL : bcc_add_frame(self->stack, text);
}

static struct error *take_line(struct events *self, struct span line)
{
    struct line_reader *lines = &self->stack->lines;
    if (bcc_is_chatter(line) || is_decoration(line))
        return NULL;
    if (is_blank(*line.start) || span_starts(line, "NO STACK")) {
        if (self->open && !bcc_frame_is_cut(self->stack, line))
            return take_frame(self, line);
        line_skip(lines, line);
        return NULL;
    }
    TRY(close_event(self));
    if (is_critical_section(line)) {
        self->open = read_critical_section(self, line);
    } else if (is_column_heading(line) && !span_starts_like(line, "0")) {
        read_columns(self, line);
        return NULL;
    } else if (self->column_count) {
        self->open = !lines->unterminated && read_row(self, line);
    } else {
        self->open = span_search(line, " Triggered by PID ") != NULL;
    }
    if (!self->open)
        line_skip(lines, line);
    return NULL;
}

static struct error *read_events(struct printed_stack *stack, struct span line)
{
    struct events self = {stack};
    stack->lines.expected = "each event is a row as the heading says, and then indented frames";
    do
        TRY(take_line(&self, line));
    while (line_next(&stack->lines, &line));
    if (self.open)
        TRY(printed_stack_mark_if_cut(stack));
    return close_event(&self);
}

const struct bcc_tool bcc_events = {is_heading, is_row, read_events};
