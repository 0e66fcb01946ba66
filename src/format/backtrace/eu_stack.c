/*
 * elfutils' eu-stack. Its flags add the "- 1" of a return address, the module, and lines with the
 * build id and the file. With -i, a function that is inlined has the address of its caller's frame.
 *
 *     PID 4100 - process
 *     TID 4101:
 *     #0  0x0000000000401200 - 1 serve - /opt/kiln
 *         serve.c:41:10
 */
#include "format/backtrace/dump.h"

/* Removes the address, and what -a prints after it. */
static bool take_address(struct span *text, uint64_t *address)
{
    struct span word = span_take_word(text);
    if (!span_drop_start(&word, "0x") || (span_length(word) != 8 && span_length(word) != 16) ||
        !span_hex(word, address) || span_starts(*text, " in "))
        return false;
    span_drop_start(text, " - 1");
    return true;
}

/* What is pending is the frame's line from its address on, and perhaps a newline and its file. */
static struct error *add_pending(struct dump *dump, uint64_t caller_address)
{
    struct span position = dump_pending(dump), text = span_take_line(&position);
    struct printed_frame frame = {0};
    if (!take_address(&text, &frame.address))
        return NULL;
    const char *module = span_search(text, " - /") ?: span_search(text, " - [");
    if (module)
        frame.module = (struct span){module + strlen(" - "), text.end};
    frame.symbol = span_trim((struct span){text.start, module ? module : text.end});
    frame.inlined = frame.address && frame.address == caller_address;
    if (printed_frame_set_position(&frame, position))
        printed_frame_set_position(&frame, frame.file); /* the first number was a column */
    return printed_stack_add_parsed(&dump->stack, &frame);
}

static struct error *flush(struct dump *dump)
{
    return add_pending(dump, 0);
}

static bool read_id(struct span line, const char *label, uint64_t *id)
{
    bool labelled = span_drop_start(&line, label);
    bool ended = span_drop_end(&line, ":") || span_drop_end(&line, " - process") ||
                 span_drop_end(&line, " - core");
    return labelled && ended && span_decimal(line, id);
}

static enum dump_line classify(struct span line)
{
    uint64_t number;
    if (read_id(line, "PID ", &number) || read_id(line, "TID ", &number))
        return DUMP_HEADING;
    if (dump_take_index(&line, &number))
        return take_address(&line, &number) ? DUMP_FRAME : DUMP_OTHER;
    struct printed_frame frame;
    return span_starts(line, "eu-stack: ") ||
                   (is_blank(*line.start) && printed_frame_set_position(&frame, line))
               ? DUMP_MESSAGE
               : DUMP_OTHER;
}

static struct error *take_frame(struct dump *dump, struct span line)
{
    struct span text = line, last = dump_pending(dump);
    uint64_t index = 0, address = 0;
    dump_take_index(&text, &index);
    if (!dump_accept_index(dump, line, index))
        return NULL;
    struct span name = text, last_name = span_take_line(&last);
    take_address(&name, &address);
    /* A function that calls itself repeats its address too, but under one name. */
    bool recursion = span_length(text) == span_length(last_name) &&
                     !memcmp(text.start, last_name.start, span_length(text));
    TRY(add_pending(dump, recursion ? 0 : address));
    buffer_clear(&dump->pending);
    dump_append_pending(dump, text);
    return buffer_check(&dump->pending);
}

static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    uint64_t id;
    if (read_id(line, "PID ", &id)) {
        dump->pid = (uint32_t)id;
    } else if (read_id(line, "TID ", &id)) {
        dump_begin_thread(dump, (struct span){0}, id);
    } else if (kind == DUMP_FRAME) {
        return take_frame(dump, line);
    } else if (span_starts(line, "eu-stack: ") && span_search(line, "tid ")) {
        return dump_end_cut_thread(dump); /* it reached its limit, or could not unwind further */
    } else if (kind == DUMP_MESSAGE && dump->pending.length && span_starts(line, " ")) {
        buffer_append_byte(&dump->pending, '\n');
        dump_append_pending(dump, span_trim(line));
    } else if (span_starts_like(line, "#0")) {
        line_skip(&dump->stack.lines, line);
    }
    return NULL;
}

const struct dump_dialect eu_stack_dialect = {classify, take_line, flush};
