#include "format/backtrace/dump.h"

void dump_begin_thread(struct dump *dump, struct span name, uint64_t tid)
{
    printed_stack_set_task(&dump->stack, name, dump->pid);
    dump->stack.tid = (uint32_t)tid;
    dump->in_thread = true;
    dump->next_index = dump->split = 0;
}

static struct error *end_thread(struct dump *dump, bool cut)
{
    struct printed_stack *stack = &dump->stack;
    if (!dump->in_thread)
        return NULL;
    TRY(buffer_check(&dump->pending));
    if (dump->dialect->flush)
        TRY(dump->dialect->flush(dump));
    buffer_clear(&dump->pending);
    dump->in_thread = false;
    if (!stack->locations.count) {
        printed_stack_clear(stack);
        return NULL;
    }
    if (cut)
        TRY(printed_stack_add_marker(stack, span_of(TRUNCATED_NAME)));
    size_t event;
    TRY(printed_stack_unsummed_event(stack, "threads", UNIT_SAMPLES, &event));
    return printed_stack_commit(stack, event, 1);
}

struct error *dump_end_thread(struct dump *dump)
{
    return end_thread(dump, false);
}

struct error *dump_end_cut_thread(struct dump *dump)
{
    return end_thread(dump, true);
}

bool dump_take_index(struct span *line, uint64_t *index)
{
    struct span rest = *line;
    if (!span_drop_start(&rest, "#") || span_starts(rest, " ") ||
        !span_decimal(span_take_word(&rest), index))
        return false;
    *line = span_trim_start(rest);
    return true;
}

bool dump_accept_index(struct dump *dump, struct span line, uint64_t index)
{
    if (!dump->in_thread || index < dump->next_index) {
        line_skip(&dump->stack.lines, line);
        return false;
    }
    if (index > dump->next_index)
        profile_set_problem(dump->stack.profile, "missing-frames",
                            "the numbers of a thread's frames have a gap, so its stack lacks some",
                            "save the whole dump again, with nothing else written to the file");
    dump->next_index = index + 1;
    return true;
}
