/*
 * gdb's `bt` and `thread apply all bt`, which pstack and gstack also print. A frame that has no
 * address is at that of the frame before it, which was inlined into it.
 *
 *     Thread 2 (Thread 0x7f0000001700 (LWP 4101) "kiln"):
 *     #0  0x00007f00000e1000 in poll () from /lib/libc.so.6
 *     #1  0x0000000000401200 in serve (port=80) at serve.c:41
 */
#include "format/backtrace/dump.h"

/* Removes "0x401200 in ". */
static bool take_address(struct span *text)
{
    struct span rest = *text, word = span_take_word(&rest);
    if (!span_starts(word, "0x") || !span_drop_start(&rest, " in "))
        return false;
    *text = rest;
    return true;
}

/* Whether the arguments start here, after " (". A C++ name can hold parentheses too. */
static bool starts_arguments(struct span text)
{
    if (span_drop_start(&text, ")") || span_drop_start(&text, "...)"))
        return span_empty(text) || span_starts(text, " at ") || span_starts(text, " from ");
    text = span_trim_start(text);
    const char *start = text.start;
    while (!span_empty(text) && (is_letter(*text.start) || is_digit(*text.start) ||
                                 (*text.start && strchr("_@$#.~", *text.start))))
        text.start++;
    return span_empty(text) ? text.start == start : *text.start == '=' && text.start > start;
}

/* TEXT follows the frame's address. Gives NULL if it has no arguments. */
static const char *find_arguments(struct span text)
{
    for (const char *open; (open = span_search(text, " (")); text.start = open + 2)
        if (starts_arguments((struct span){open + 2, text.end}))
            return open;
    return NULL;
}

static const char *search_last(struct span text, const char *wanted)
{
    const char *last = NULL;
    for (const char *found; (found = span_search(text, wanted)); text.start = found + 1)
        last = found;
    return last;
}

static struct error *add_pending(struct dump *dump, bool inlined)
{
    struct span text = dump_pending(dump);
    const char *arguments = find_arguments(text);
    if (!arguments)
        return span_empty(text) ? NULL : printed_stack_add_marker(&dump->stack, text);
    struct printed_frame frame = {.symbol = {text.start, arguments}, .inlined = inlined};
    if (span_is(frame.symbol, "??"))
        frame.symbol.end = frame.symbol.start;
    text.start = arguments;
    const char *at = search_last(text, ") at "), *from = search_last(text, ") from ");
    if (from && (!at || from > at) && !span_ends(text, ")"))
        frame.module = (struct span){from + strlen(") from "), text.end};
    else if (at)
        printed_frame_set_position(&frame, (struct span){at + strlen(") at "), text.end});
    return printed_stack_add_parsed(&dump->stack, &frame);
}

static struct error *flush(struct dump *dump)
{
    /* gdb shows the frame that it selects, and then again in the backtrace. */
    bool only_shown = dump->frame_selected && dump->next_index == 1 && !dump->stack.tid;
    dump->frame_selected = false;
    return only_shown ? NULL : add_pending(dump, false);
}

static bool is_thread(struct span line)
{
    return span_starts_like(line, "Thread 0") && span_search(line, " (") && span_ends(line, "):");
}

static bool is_stop(struct span line)
{
    return span_starts(line, "Backtrace stopped: ") || span_starts(line, "(More stack frames");
}

static enum dump_line classify(struct span line)
{
    static const char *const messages[] = {
        "[New ",     "[Thread ",   "[Inferior ",         "[Switching ",         "[Current thread ",
        "(gdb)",     "warning: ",  "Reading symbols ",   "Loaded symbols ",     "Using host ",
        "No locals", "No symbol ", "Core was generated", "Program terminated ",
    };
    uint64_t index;
    span_drop_start(&line, "(gdb) ");
    if (is_thread(line))
        return DUMP_HEADING;
    if (dump_take_index(&line, &index)) {
        if (span_starts(line, "0x") && !take_address(&line))
            return DUMP_OTHER;
        bool special = span_starts(line, "<") && span_ends(line, ">");
        return !special && !find_arguments(line) ? DUMP_OTHER : index ? DUMP_FRAME : DUMP_HEADING;
    }
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
        if (span_starts(line, messages[i]))
            return DUMP_MESSAGE;
    return is_stop(line) || span_starts(line, "    at ") || span_starts(line, "   from ")
               ? DUMP_MESSAGE
               : DUMP_OTHER;
}

static void begin_thread(struct dump *dump, struct span line)
{
    const char *open = span_find(line, '"'), *close = span_find_last(line, '"');
    struct span name = open != close ? (struct span){open + 1, close} : (struct span){0};
    line.end = open ? open : line.end;
    const char *id = span_search(line, "LWP ") ?: span_search(line, "process ");
    uint64_t tid = 0;
    if (id) {
        line.start = id;
        span_take_word(&line);
        struct span digits = span_take_word(&line);
        digits.end = span_find(digits, ')') ?: digits.end;
        span_decimal(digits, &tid);
    }
    dump->frame_selected = false;
    dump_begin_thread(dump, name, tid);
}

/* On a narrow terminal, gdb breaks a frame's line before an argument, its file or its library. */
static bool continues_frame(const struct dump *dump, struct span line)
{
    struct span pending = dump_pending(dump);
    return !span_empty(pending) && span_starts(line, "   ") &&
           (span_ends(pending, ",") || span_ends(pending, "(") || span_ends(pending, "=") ||
            span_starts(line, "    at ") || span_starts(line, "   from "));
}

static struct error *take_frame(struct dump *dump, struct span line)
{
    struct span text = line;
    uint64_t index = 0;
    dump_take_index(&text, &index);
    if (index && !dump->in_thread && dump->frame_selected) {
        dump->frame_selected = false;
        return NULL;
    }
    if (!index && !dump->in_thread)
        dump_begin_thread(dump, (struct span){0}, 0);
    if (!dump_accept_index(dump, line, index))
        return NULL;
    bool inlined = !take_address(&text) && !span_starts(text, "<");
    TRY(add_pending(dump, inlined));
    buffer_clear(&dump->pending);
    dump_append_pending(dump, text);
    return buffer_check(&dump->pending);
}

/* A message or a command after which gdb shows one frame. */
static bool selects_frame(struct span line)
{
    if (span_starts(line, "Core was generated") || span_starts(line, "Program terminated") ||
        span_starts(line, "[Switching to thread "))
        return true;
    if (!span_drop_start(&line, "(gdb) "))
        return false;
    struct span command = span_take_word(&line);
    return span_is(command, "frame") || span_is(command, "f") || span_is(command, "up") ||
           span_is(command, "down");
}

static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    bool selects = selects_frame(line);
    span_drop_start(&line, "(gdb) ");
    if (is_thread(line)) {
        begin_thread(dump, line);
    } else if (kind == DUMP_FRAME || kind == DUMP_HEADING) {
        return take_frame(dump, line);
    } else if (is_stop(line)) {
        return dump_end_cut_thread(dump);
    } else if (continues_frame(dump, line)) {
        buffer_append_byte(&dump->pending, ' ');
        dump_append_pending(dump, span_trim(line));
    } else if (selects) {
        TRY(dump_end_thread(dump));
        dump->frame_selected = true;
    } else if (span_starts_like(line, "#0")) {
        line_skip(&dump->stack.lines, line);
    } else if (span_empty(line) && dump->next_index) {
        return dump_end_thread(dump);
    }
    return NULL;
}

const struct dump_dialect gdb_dialect = {classify, take_line, flush};
