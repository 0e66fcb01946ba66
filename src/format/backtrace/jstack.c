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
#include "format/text/printed_names.h"

/* "Thread 4101: (state = BLOCKED)", as `jstack -F` and the jhsdb of JDK 9 have it. */
static bool read_nameless_thread(struct span line, uint64_t *tid)
{
    const char *state = span_search(line, ": (state = ");
    return state && span_drop_start(&line, "Thread ") &&
           span_decimal((struct span){line.start, state}, tid);
}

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

/* The decimal or hexadecimal number that follows LABEL, or 0. */
static uint64_t number_after(struct span text, const char *label)
{
    struct span word = span_word_after(text, label);
    uint64_t number = 0;
    span_drop_end(&word, "]");
    span_drop_end(&word, ",");
    if (span_drop_start(&word, "0x"))
        span_hex(word, &number);
    else
        span_decimal(word, &number);
    return number;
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
    if (from_jhsdb)
        frame->line = (uint32_t)MIN(number_after(text, ", line="), UINT32_MAX);
    else
        printed_frame_set_position(frame, without_module(position));
    return true;
}

static enum dump_line classify(struct span line)
{
    struct printed_frame frame;
    struct span text = span_trim(line);
    uint64_t tid;
    if (is_thread(line) || read_nameless_thread(line, &tid) ||
        span_starts(line, "Full thread dump "))
        return DUMP_HEADING;
    if (parse_frame(line, &frame))
        return DUMP_FRAME;
    return span_starts(text, "- ") || span_starts(text, "java.lang.Thread.State: ") ||
                   span_starts(text, "JavaThread state: ") || span_starts(text, "Locked ownable") ||
                   span_starts(text, "0x")
               ? DUMP_MESSAGE
               : DUMP_OTHER;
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
    const char *method = span_find_last(name, '.') ?: name.start;
    const char *address = java_class_without_address((struct span){name.start, method}).end;
    if (address < method) {
        buffer_clear(&dump->pending);
        dump_append_pending(dump, (struct span){name.start, address});
        dump_append_pending(dump, (struct span){method, name.end});
        frame->symbol = dump_pending(dump);
    }
    return printed_stack_add_parsed(&dump->stack, frame);
}

/*
 * The kernel's id is `nid`, but a carrier of a virtual thread has it only in brackets.
 * Thread.dump_to_file has Java's own number alone, which stands in for it.
 */
static void begin_thread(struct dump *dump, struct span line)
{
    struct span name = {span_find(line, '"') + 1, span_find_last(line, '"')};
    name.start = MIN(name.start, name.end);
    struct span fields = {name.end, line.end};
    uint64_t tid = number_after(fields, " nid=");
    if (!tid && !dump_take_index(&line, &tid) && !span_starts(span_word_after(fields, " ["), "0x"))
        tid = number_after(fields, " [");
    if (span_empty(name) && span_starts(fields, "\" virtual"))
        name = span_of("[virtual thread]");
    dump_begin_thread(dump, name, tid);
}

/* A blank line alone ends no thread: a copy from a mail or a log may have one after each line. */
static struct error *take_line(struct dump *dump, struct span line, enum dump_line kind)
{
    struct printed_frame frame;
    uint64_t tid;
    bool after_blank = dump->after_blank;
    dump->after_blank = span_empty(line);
    if (is_thread(line)) {
        begin_thread(dump, line);
    } else if (read_nameless_thread(line, &tid)) {
        dump_begin_thread(dump, (struct span){0}, tid);
    } else if (!dump->in_thread) {
        return NULL;
    } else if (kind == DUMP_FRAME && parse_frame(line, &frame)) {
        return add_frame(dump, &frame);
    } else if (span_starts(span_trim(line), "Mounted virtual thread")) {
        dump->split = dump->stack.locations.count;
    } else if (span_is(span_trim(line), "...")) {
        return dump_end_cut_thread(dump);
    } else if ((after_blank && kind == DUMP_OTHER && !is_blank(*line.start)) ||
               span_starts(line, "Found ")) {
        return dump_end_thread(dump);
    } else if (span_starts(span_trim(line), "at ")) {
        line_skip(&dump->stack.lines, line);
    }
    return NULL;
}

const struct dump_dialect jstack_dialect = {classify, take_line, flush};
