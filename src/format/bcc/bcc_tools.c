#include "format/bcc/bcc_tools.h"

enum confidence bcc_tool_confidence(const struct bcc_tool *tool, struct span text,
                                    size_t lines_before)
{
    size_t rows = 0, frames = 0, others = lines_before / 8;
    while (!span_empty(text)) {
        struct span line = span_take_line(&text);
        if (bcc_is_chatter(line))
            continue;
        if (tool->is_row(line) || tool->is_heading(line))
            rows++;
        else if (is_blank(*line.start) && frame_likeness_of(line) != NOT_LIKE_A_FRAME)
            frames++;
        else
            others++;
    }
    /* Many tools print a table of events, and only frames make it a profile. */
    bool has_stacks = tool == &bcc_events ? frames >= MAX(rows / 2, 1) : rows + frames > 0;
    return has_stacks && rows + frames > 4 * others ? CONFIDENCE_LIKELY : CONFIDENCE_NONE;
}

bool bcc_is_chatter(struct span line)
{
    span_drop_start(&line, "^C");
    return span_empty(line) || line_is_comment(line) || span_is(line, "Detaching...") ||
           span_search(line, "Ctrl+C to ") || span_search(line, "Ctrl-C to ") ||
           span_starts(line, "Executing '") || span_starts(line, "using default object: ") ||
           span_starts(line, "using page size: ") || span_starts(line, "tracing kernel: ") ||
           span_starts(line, "Finding critical section") || span_is(line, "done") ||
           span_starts(line, "=====") || span_is(line, "----------------");
}

void bcc_set_task(struct printed_stack *stack, struct span name, uint32_t pid)
{
    bool quoted = drop_python_quotes(&name);
    printed_stack_set_task(stack, name, pid);
    if (!quoted)
        return;
    buffer_clear(&stack->task);
    while (!span_empty(name)) {
        uint64_t byte;
        if (span_starts(name, "\\x") && span_length(name) >= 4 &&
            span_hex(span_over(name.start + 2, 2), &byte)) {
            buffer_append_byte(&stack->task, (int)byte);
            name.start += 4;
        } else {
            name.start += span_starts(name, "\\\\") || span_starts(name, "\\'");
            buffer_append_byte(&stack->task, *name.start++);
        }
    }
}

struct error *bcc_add_frame(struct printed_stack *stack, struct span text)
{
    if (span_starts(text, "[Missed "))
        return printed_stack_add_marker(stack, text);
    if (span_is(text, "stack information lost") || span_starts(text, "NO STACK FOUND") ||
        span_is(text, "Failed to capture stack trace"))
        return printed_stack_add_marker(stack, span_of("[Missed Stack]"));
    return printed_stack_add_frame(stack, text);
}

bool bcc_frame_is_cut(const struct printed_stack *stack, struct span line)
{
    return stack->lines.unterminated && (frame_likeness_of(line) != LIKE_A_FRAME ||
                                         span_starts(span_take_last_word(&line), "0x"));
}

bool bcc_is_time_of_day(struct span line)
{
    return span_starts_like(line, "00:00:00") && !span_find(line, ' ');
}

bool bcc_read_scaled(struct span word, unsigned exponent, uint64_t *result)
{
    struct decimal value;
    return !span_empty(word) && decimal_parse(word.start, span_length(word), &value) &&
           value.scale <= exponent &&
           !__builtin_mul_overflow(value.digits, power_of_ten(exponent - value.scale), result);
}
