/* Reads dumps of any dialect. A heading says which one the following lines are in. */
#include "base/clock.h"
#include "format/backtrace/dump.h"

#include <time.h>

static const struct dump_dialect *const dialects[] = {
    &gdb_dialect, &eu_stack_dialect, &jstack_dialect, &goroutine_dialect, &pstack_dialect};

/* Changes *DIALECT at a heading. */
static enum dump_line classify(const struct dump_dialect **dialect, struct span line,
                               bool in_thread)
{
    if (span_empty(line))
        return DUMP_MESSAGE;
    enum dump_line kind = (*dialect)->classify(line);
    for (size_t i = 0; i < ARRAY_SIZE(dialects) && kind == DUMP_OTHER; i++) {
        if (dialects[i] == &pstack_dialect && in_thread)
            continue; /* its heading is much like a line of a log */
        if (dialects[i] != *dialect && dialects[i]->classify(line) == DUMP_HEADING) {
            *dialect = dialects[i];
            kind = DUMP_HEADING;
        }
    }
    return kind;
}

/*
 * jstack puts a line with the date before each dump. Its zone is not given, and does not matter.
 * Thread.dump_to_file writes it as "2000-01-01T00:00:00.123Z".
 */
static bool read_date(struct span line, uint64_t *time)
{
    char text[sizeof("2000-01-01 00:00:00")];
    bool plain =
        span_length(line) == sizeof(text) - 1 && span_starts_like(line, "0000-00-00 00:00:00");
    bool iso = span_starts_like(line, "0000-00-00T00:00:00") && span_ends(line, "Z") &&
               !span_find(line, ' ');
    if (!plain && !iso)
        return false;
    snprintf(text, sizeof(text), "%.10s %.8s", line.start, line.start + strlen("2000-01-01T"));
    struct tm date = {0};
    time_t seconds = strptime(text, "%Y-%m-%d %H:%M:%S", &date) ? timegm(&date) : -1;
    if (seconds < 0 || (uint64_t)seconds >= INT64_MAX / SECOND)
        return false;
    *time = (uint64_t)seconds * SECOND;
    return true;
}

/* jcmd starts with "1234:", and Thread.dump_to_file with the bare number. */
static uint32_t read_pid(struct span line)
{
    uint64_t number;
    span_drop_end(&line, ":");
    return span_decimal(line, &number) && number <= INT32_MAX ? (uint32_t)number : 0;
}

static struct error *take_line(struct dump *dump, struct span line)
{
    const struct dump_dialect *dialect = dump->dialect;
    enum dump_line kind = classify(&dialect, line, dump->in_thread);
    uint64_t time;
    if (read_date(line, &time)) {
        TRY(dump_end_thread(dump));
        dump->stack.time = time;
        dump->stack.has_time = true;
        dump->pid = dump->pid_before ?: dump->pid;
        return NULL;
    }
    dump->pid_before = read_pid(line);
    /* What is left of a frame's line looks like nothing else. */
    if (dump->stack.lines.unterminated && dump->in_thread && kind == DUMP_OTHER) {
        line_skip(&dump->stack.lines, line);
        return NULL;
    }
    /* gdb's first frame is a heading only where its thread has none. */
    if (kind == DUMP_HEADING && !(dialect == dump->dialect && dump->in_thread &&
                                  !dump->next_index && span_starts(line, "#0 ")))
        TRY(dump_end_thread(dump));
    dump->dialect = dialect;
    return dialect->take_line(dump, line, kind);
}

static void dump_deinit(struct dump *dump)
{
    printed_stack_deinit(&dump->stack);
    buffer_deinit(&dump->pending);
}

static struct error *read_backtraces(struct import *import)
{
    cleanup(dump_deinit) struct dump dump = {.dialect = dialects[0]};
    TRY(printed_stack_init(&dump.stack, import,
                           "save the dump as gdb, eu-stack, jstack or Go printed it"));
    for (struct span line; line_next(&dump.stack.lines, &line);)
        TRY(take_line(&dump, line));
    bool cut = import->profile->truncated || input_was_cut(import->input);
    TRY(cut ? dump_end_cut_thread(&dump) : dump_end_thread(&dump));
    return printed_stack_finish(&dump.stack);
}

static enum confidence detect_backtraces(const struct input_head *head)
{
    enum { LONGEST_PREAMBLE = 40 }; /* gdb's greeting, or the last words of a program */
    const struct dump_dialect *dialect = dialects[0];
    size_t headings = 0, frames = 0, others = 0;
    bool after_frame = false;
    for (struct span text = head_lines(head); !span_empty(text);) {
        struct span line = span_take_line(&text);
        enum dump_line kind = classify(&dialect, line, after_frame);
        headings += kind == DUMP_HEADING;
        frames +=
            (kind == DUMP_FRAME && headings) || (kind == DUMP_HEADING && span_starts(line, "#0 "));
        /* A frame's variables are indented under it. */
        bool detail = after_frame && !span_empty(line) && is_blank(*line.start);
        others += kind == DUMP_OTHER && !detail;
        after_frame = detail || kind == DUMP_FRAME || kind == DUMP_HEADING;
    }
    if (frames > others && frames > 1)
        return CONFIDENCE_LIKELY;
    return frames && others <= 2 * frames + LONGEST_PREAMBLE ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer backtraces_importer = {
    .name = "backtraces",
    .title = "backtrace dumps",
    .detect = detect_backtraces,
    .read = read_backtraces,
};
