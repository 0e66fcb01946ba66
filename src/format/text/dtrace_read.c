/* An aggregation of DTrace's stack() and ustack(): indented frames, leaf first, then the value. */
#include "format/text/printed_stack.h"

/* DTrace indents a key such as execname by 2, and frames by 14. */
enum { KEY_INDENT = 2 };

static bool is_heading(struct span line)
{
    return span_is(span_take_word(&line), "CPU") && span_is(span_take_word(&line), "ID") &&
           span_is(span_take_word(&line), "FUNCTION:NAME");
}

/* "  0  64091   :tick-60s", under the heading */
static bool is_probe(struct span line)
{
    uint64_t cpu, id;
    return span_decimal(span_take_word(&line), &cpu) && span_decimal(span_take_word(&line), &id) &&
           span_find(line, ':');
}

static bool is_chatter(struct span line)
{
    return span_empty(line) || is_heading(line) || is_probe(line) ||
           span_starts(line, "dtrace: description ") || span_starts(line, "dtrace: script ") ||
           span_is(line, "^C") || line_is_comment(line);
}

static bool is_frame(struct span text)
{
    return span_find(text, '`') || span_starts(text, "0x");
}

static struct error *take_line(struct printed_stack *stack, struct span line, size_t event)
{
    struct span text = span_trim(line), rest = text;
    uint64_t weight;
    if (printed_weight(&stack->lines, text, &weight)) {
        TRY(printed_stack_find_kernel(stack));
        return printed_stack_commit(stack, event, weight);
    }
    if (text.start == line.start && !is_frame(text)) {
        line_skip(&stack->lines, line);
        return NULL;
    }
    printed_stack_claim(stack, line);
    /* A key that is no stack shares its line with the value, far to its right. */
    bool valued = span_decimal(span_take_last_word(&rest), &weight) &&
                  span_starts((struct span){rest.end, text.end}, "  ");
    text = valued ? rest : text;
    if (text.start - line.start == KEY_INDENT && !is_frame(text) && !stack->task.length)
        printed_stack_set_task(stack, text, 0);
    else
        TRY(printed_stack_add_frame(stack, text));
    return valued ? printed_stack_commit(stack, event, weight) : NULL;
}

static struct error *read_dtrace(struct import *import)
{
    cleanup_printed_stack struct printed_stack stack;
    TRY(printed_stack_init(
        &stack, import, "a stack from DTrace is indented frames, one a line, and then a number"));
    size_t event;
    TRY(printed_stack_event(&stack, "samples", UNIT_SAMPLES, &event));
    for (struct span line; line_next(&stack.lines, &line);)
        if (!is_chatter(line))
            TRY(take_line(&stack, line, event));
    return printed_stack_finish(&stack);
}

/* "module`function", and not the `code` of Markdown or of a shell script. */
static bool has_module(struct span line)
{
    struct span rest = line, word = span_take_word(&rest);
    const char *quote = span_find(word, '`');
    return quote && quote > word.start && quote == span_find_last(line, '`') &&
           quote + 1 < word.end && !span_find((struct span){word.start, quote}, '=');
}

static enum confidence detect_dtrace(const struct input_head *head)
{
    size_t frames = 0, weights = 0, others = 0;
    bool heading = false;
    for (struct span text = head_lines(head); !span_empty(text);) {
        struct span line = span_take_line(&text), trimmed = span_trim(line);
        uint64_t weight;
        heading |= is_heading(line);
        if (is_chatter(line))
            continue;
        if (span_decimal(trimmed, &weight))
            weights++;
        else if (is_blank(*line.start) && (has_module(line) || (heading && is_frame(trimmed))))
            frames++;
        else
            others += !is_blank(*line.start) || frame_likeness_of(line) != LIKE_A_FRAME;
    }
    if (frames && (weights || heading) && frames + weights > others)
        return heading ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    return heading && !others ? CONFIDENCE_WEAK : CONFIDENCE_NONE;
}

const struct importer dtrace_importer = {
    .name = "dtrace",
    .title = "DTrace stacks",
    .detect = detect_dtrace,
    .read = read_dtrace,
};
