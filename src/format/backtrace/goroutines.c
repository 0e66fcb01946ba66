/*
 * Go's goroutines, from a panic, SIGQUIT, runtime.Stack or pprof's debug=2. A frame takes two
 * lines, and "(...)" marks one that is inlined. A goroutine's number stands in for a thread's id.
 *
 *     goroutine 4 [chan receive]:
 *     main.(*oven).wait(...)
 *             /src/kiln.go:4
 *     created by main.main in goroutine 1
 *             /src/kiln.go:6 +0x98
 */
#include "format/backtrace/dump.h"

static bool read_goroutine(struct span line, uint64_t *number)
{
    return span_drop_start(&line, "goroutine ") && span_decimal(span_take_word(&line), number) &&
           span_search(line, " [") && span_ends(line, ":");
}

static bool is_call(struct span line)
{
    const char *open = span_find_last(line, '(');
    return open && open > line.start && !is_blank(*line.start) && !is_blank(open[-1]) &&
           span_ends(line, ")");
}

static bool read_position(struct span line, struct printed_frame *frame)
{
    if (span_empty(line) || !is_blank(*line.start))
        return false;
    line = span_trim(line);
    line.end = span_search(line, " +0x") ?: span_search(line, " fp=0x") ?: line.end;
    line.end = span_search(line, " pc=0x") ?: line.end;
    return printed_frame_set_position(frame, line);
}

static enum dump_line classify(struct span line)
{
    struct printed_frame frame;
    uint64_t number;
    if (read_goroutine(line, &number))
        return DUMP_HEADING;
    if (read_position(line, &frame))
        return DUMP_FRAME;
    return is_call(line) || span_starts(line, "created by ") || span_starts(line, "...") ||
                   span_starts(line, "exit status ")
               ? DUMP_MESSAGE
               : DUMP_OTHER;
}

/* A call whose second line never came. */
static struct error *flush(struct dump *dump)
{
    if (!dump->pending.length)
        return NULL;
    line_skip(&dump->stack.lines, dump_pending(dump));
    buffer_clear(&dump->pending);
    return NULL;
}

static struct error *add_frame(struct dump *dump, struct span position)
{
    struct span call = dump_pending(dump);
    struct printed_frame frame = {
        .symbol = {call.start, span_find_last(call, '(')},
        .inlined = span_ends(call, "(...)"),
        .verbatim = true,
    };
    read_position(position, &frame);
    buffer_clear(&dump->pending);
    return printed_stack_add_parsed(&dump->stack, &frame);
}

static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    uint64_t number;
    if (read_goroutine(line, &number)) {
        dump_begin_thread(dump, (struct span){0}, number);
    } else if (!dump->in_thread) {
        return NULL;
    } else if (kind == DUMP_FRAME) {
        return dump->pending.length ? add_frame(dump, line) : NULL;
    } else if (span_empty(line) || span_starts(line, "created by ")) {
        return dump_end_thread(dump);
    } else if (span_is(line, "...additional frames elided...")) {
        return dump_end_cut_thread(dump);
    } else if (span_starts(line, "...") && span_ends(line, " frames elided...")) {
        return printed_stack_add_marker(&dump->stack, span_of("[frames elided]"));
    } else if (is_call(line)) {
        TRY(flush(dump));
        dump_append_pending(dump, line);
    }
    return buffer_check(&dump->pending);
}

const struct dump_dialect goroutine_dialect = {classify, take_line, flush};
