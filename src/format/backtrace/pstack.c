/*
 * The pstack that needs no gdb. It follows frame pointers, and shows the words above each frame as
 * if they were arguments.
 *
 *     4100: /opt/kiln --hot
 *     ----- Thread 4101 -----
 *     0x00401200: serve + 0x1c (50, 7ffd10) + 20
 */
#include "format/backtrace/dump.h"

static bool read_process(struct span line, uint64_t *pid)
{
    struct span word = span_take_word(&line);
    return span_drop_end(&word, ":") && span_decimal(word, pid) && span_starts(line, " ") &&
           !span_search(line, " = "); /* which gdb's `display` prints */
}

static bool read_thread(struct span line, uint64_t *tid)
{
    return span_drop_start(&line, "----- Thread ") && span_drop_end(&line, " -----") &&
           span_decimal(line, tid);
}

static bool parse_frame(struct span line, struct printed_frame *frame)
{
    struct span address = span_take_word(&line);
    if (!span_drop_start(&address, "0x") || !span_drop_end(&address, ":") ||
        span_length(address) < 8 || !span_hex(address, &frame->address))
        return false;
    struct span name = span_take_word(&line);
    if (!span_is(name, "????"))
        frame->symbol = name;
    frame->has_offset = span_starts(line, " + 0x");
    return !span_empty(name) && (span_empty(line) || frame->has_offset || span_starts(line, " ("));
}

/* An address and one word could as well be a dump of memory, so that is no evidence of pstack. */
static enum dump_line classify(struct span line)
{
    struct printed_frame frame = {0};
    uint64_t id;
    if (read_process(line, &id) || read_thread(line, &id))
        return DUMP_HEADING;
    if (parse_frame(line, &frame))
        return frame.has_offset || span_empty(frame.symbol) ? DUMP_FRAME : DUMP_MESSAGE;
    return span_starts(line, "(No symbols found") || span_starts(line, "Error tracing through ") ||
                   span_starts(line, "crawl: ")
               ? DUMP_MESSAGE
               : DUMP_OTHER;
}

static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    struct printed_frame frame = {0};
    uint64_t id;
    (void)kind;
    if (read_process(line, &id)) {
        dump->pid = (uint32_t)id;
        dump_begin_thread(dump, (struct span){0}, id);
    } else if (read_thread(line, &id)) {
        dump_begin_thread(dump, (struct span){0}, id);
    } else if (span_starts(line, "crawl: ")) {
        return dump_end_cut_thread(dump);
    } else if (dump->in_thread && !dump->stack.lines.unterminated && parse_frame(line, &frame)) {
        return printed_stack_add_parsed(&dump->stack, &frame);
    } else if (span_starts(line, "0x")) {
        line_skip(&dump->stack.lines, line);
    }
    return NULL;
}

const struct dump_dialect pstack_dialect = {classify, take_line, NULL};
