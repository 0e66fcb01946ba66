/*
 * A JVM's threads, from jstack, jcmd, jhsdb or SIGQUIT. The report of a deadlock repeats some
 * stacks, but under headings of another form, so they are not counted twice.
 *
 *     "main" #1 prio=5 tid=0x00007f4564018090 nid=0x71bb waiting on condition
 *        java.lang.Thread.State: TIMED_WAITING (sleeping)
 *             at java.lang.Thread.sleep(java.base@17.0.15/Native Method)
 *             at Kiln.main(Kiln.java:3)
 */
#include "format/backtrace/dump.h"

static bool is_thread(struct span line)
{
    uint64_t number;
    if (dump_take_index(&line, &number))
        return span_starts(line, "\"") && span_find_last(line, '"') > line.start;
    if (!span_starts(line, "\""))
        return false;
    line.start = span_find_last(line, '"');
    return span_search(line, " nid=") || span_search(line, " prio=") || span_search(line, " Id=") ||
           span_starts(line, "\" - Thread t@");
}

/* "java.base/java.lang.Thread.run" names a module, but "Kiln$$Lambda$7/0x0001.run" does not. */
static struct span without_module(struct span method)
{
    for (const char *at = method.start; at + 1 < method.end; at++)
        if (at[0] == '/' && !is_digit(at[1]))
            method.start = at + 1;
    return method;
}

static bool parse_frame(struct span line, struct printed_frame *frame)
{
    struct span text = span_trim(line);
    /* jhsdb prints "- Kiln.main(java.lang.String[]) @bci=4, line=3 (Interpreted frame)". */
    bool from_jhsdb = span_search(text, ") @bci=") && span_drop_start(&text, "- ");
    span_drop_start(&text, "at ");
    const char *open = span_find(text, '('), *close = span_find_last(text, ')');
    if (!is_blank(*line.start) || !open || !close || close < open)
        return false;
    struct span method = {text.start, open}, position = {open + 1, close};
    bool labelled = text.start > span_trim(line).start;
    if (!span_find(method, '.') || (!labelled && span_find(method, ' ')))
        return false;
    *frame = (struct printed_frame){
        .symbol = without_module(method), .kind = FRAME_JIT, .verbatim = true};
    if (!from_jhsdb)
        printed_frame_set_position(frame, without_module(position));
    return true;
}

static enum dump_line classify(struct span line)
{
    struct printed_frame frame;
    struct span text = span_trim(line);
    if (is_thread(line) || span_starts(line, "Full thread dump "))
        return DUMP_HEADING;
    if (parse_frame(line, &frame))
        return DUMP_FRAME;
    return span_starts(text, "- ") || span_starts(text, "java.lang.Thread.State: ") ||
                   span_starts(text, "Locked ownable") || span_starts(text, "0x")
               ? DUMP_MESSAGE
               : DUMP_OTHER;
}

/* The kernel's id for the thread, which is hexadecimal until JDK 19. */
static uint64_t native_id(struct span fields)
{
    const char *label = span_search(fields, " nid=");
    uint64_t id = 0;
    fields.start = label ? label + strlen(" nid=") : fields.end;
    struct span word = span_take_word(&fields);
    if (span_drop_start(&word, "0x"))
        span_hex(word, &id);
    else
        span_decimal(word, &id);
    return id;
}

/* A virtual thread's frames are printed after those of its carrier, which calls them. */
static struct error *flush(struct dump *dump)
{
    printed_stack_swap_parts(&dump->stack, dump->split);
    return NULL;
}

/* A lambda's class has an address after its name, which differs in each run and is left out. */
static struct error *add_frame(struct dump *dump, struct printed_frame *frame)
{
    struct span name = frame->symbol;
    const char *address = span_find(name, '/'), *method = span_find_last(name, '.');
    if (address && method && address < method) {
        buffer_clear(&dump->pending);
        dump_append_pending(dump, (struct span){name.start, address});
        dump_append_pending(dump, (struct span){method, name.end});
        frame->symbol = dump_pending(dump);
    }
    return printed_stack_add_parsed(&dump->stack, frame);
}

static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    struct printed_frame frame;
    if (is_thread(line)) {
        struct span name = {span_find(line, '"') + 1, span_find_last(line, '"')};
        name.start = MIN(name.start, name.end);
        dump_begin_thread(dump, name, native_id((struct span){name.end, line.end}));
    } else if (!dump->in_thread) {
        return NULL;
    } else if (kind == DUMP_FRAME && parse_frame(line, &frame)) {
        return add_frame(dump, &frame);
    } else if (span_starts(span_trim(line), "Mounted virtual thread")) {
        dump->split = dump->stack.locations.count;
    } else if (span_is(span_trim(line), "...")) {
        return dump_end_cut_thread(dump);
    } else if (span_empty(line) || span_starts(line, "Found ")) {
        return dump_end_thread(dump);
    } else if (span_starts(span_trim(line), "at ")) {
        line_skip(&dump->stack.lines, line);
    }
    return NULL;
}

const struct dump_dialect jstack_dialect = {classify, take_line, flush};
