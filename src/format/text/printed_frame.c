#include "format/text/printed_frame.h"

#include "format/text/printed_names.h"

enum { SHORTEST_ADDRESS = 4, MOST_NAME_WORDS = 4 };

bool drop_python_quotes(struct span *text)
{
    struct span inside = *text;
    bool quoted = (span_drop_start(&inside, "b'") && span_drop_end(&inside, "'")) ||
                  (span_drop_start(&inside, "b\"") && span_drop_end(&inside, "\""));
    if (quoted)
        *text = inside;
    return quoted;
}

static bool read_address(struct span word, uint64_t *address)
{
    bool marked = span_drop_start(&word, "0x") ||
                  (span_drop_start(&word, "[<") && span_drop_end(&word, ">]"));
    bool has_digit = false;
    for (const char *at = word.start; at < word.end; at++)
        has_digit |= is_digit(*at);
    return (marked || (has_digit && span_length(word) >= SHORTEST_ADDRESS)) &&
           span_hex(word, address);
}

static bool is_offset(struct span digits)
{
    uint64_t offset;
    /* The kernel and SystemTap add the function's size: "+0x6/0x10". */
    const char *size = span_search(digits, "/0x");
    digits.end = size ? size : digits.end;
    return span_drop_start(&digits, "0x") ? span_hex(digits, &offset)
                                          : span_decimal(digits, &offset);
}

/* Where the "+OFFSET" begins that ends TEXT, or NULL. */
static const char *find_offset(struct span text)
{
    const char *plus = span_find_last(text, '+');
    return plus && plus > text.start && is_offset((struct span){plus + 1, text.end}) ? plus : NULL;
}

bool printed_frame_set_position(struct printed_frame *frame, struct span text)
{
    const char *colon = span_find_last(text, ':');
    uint64_t line;
    if (!colon || !span_decimal((struct span){colon + 1, text.end}, &line))
        return false;
    frame->file = (struct span){text.start, colon};
    frame->line = (uint32_t)MIN(line, UINT32_MAX);
    return true;
}

/* A file follows the offset: after '@' in bpftrace, and after a space in libbpf-tools. */
static void take_position(struct printed_frame *frame, struct span *text)
{
    for (struct span rest = *text; span_find(rest, '+');) {
        const char *digits = span_find(rest, '+') + 1, *end = digits;
        while (end < text->end && (is_hex_digit(*end) || *end == 'x'))
            end++;
        if (end < text->end && (*end == '@' || *end == ' ') &&
            is_offset((struct span){digits, end})) {
            if (printed_frame_set_position(frame, (struct span){end + 1, text->end}) || *end == '@')
                text->end = end;
            return;
        }
        rest.start = end;
    }
}

static void take_index_and_address(struct printed_frame *frame, struct span *text)
{
    struct span rest = *text, word = span_take_word(&rest);
    uint64_t index;
    if ((span_drop_start(&word, "#") || span_starts(rest, " [<")) && span_decimal(word, &index) &&
        !span_empty(rest)) {
        *text = rest = span_trim(rest);
        word = span_take_word(&rest);
    }
    if (read_address(word, &frame->address) && !span_empty(rest)) {
        *text = span_trim(rest);
        span_drop_start(text, ": ");
    }
}

static void take_module(struct printed_frame *frame, struct span *text)
{
    const char *quote = span_find(*text, '`');
    const char *path = span_starts(*text, "(/") ? text->start
                                                : span_search(*text, " (/") ?: span_search(*text, " ([");
    struct span rest = *text, bracketed = span_take_last_word(&rest);
    if (path && span_ends(*text, ")")) {
        frame->module = (struct span){path + (*path == ' ') + 1, text->end - 1};
        text->end = path;
    } else if (span_drop_start(&bracketed, "[") && span_drop_end(&bracketed, "]") &&
               (span_search(rest, "+0x") || span_is(rest, "[unknown]") ||
                span_is(bracketed, "kernel") || (frame->address && span_starts(bracketed, "/")))) {
        frame->module = span_is(bracketed, "kernel") ? span_of("[kernel]") : bracketed;
        *text = rest;
    } else if (quote && quote > text->start && quote + 1 < text->end) {
        frame->module = (struct span){text->start, quote};
        frame->module_in_name = true;
        text->start = quote + 1;
        return;
    }
    frame->module.end = find_offset(frame->module) ?: frame->module.end;
}

struct printed_frame printed_frame_parse(struct span text)
{
    struct printed_frame frame = {0};
    text = span_trim(text);
    drop_python_quotes(&text);
    take_index_and_address(&frame, &text);
    drop_python_quotes(&text);
    frame.inlined = span_drop_start(&text, "[inlined]") || span_drop_end(&text, " (inlined)");
    span_drop_end(&text, " (inexact)");
    text = span_trim(text);
    take_position(&frame, &text);
    take_module(&frame, &text);
    const char *offset = find_offset(text);
    frame.has_offset = offset != NULL;
    /* In "liblzma.so.5+0x15a20", the offset is all that tells one function from another. */
    if (offset && printed_module_kind((struct span){text.start, offset}) != FRAME_LIBRARY)
        text.end = offset;
    if (!span_is(text, "<null sym>"))
        frame.symbol = text;
    return frame;
}

enum frame_likeness frame_likeness_of(struct span text)
{
    struct printed_frame frame = printed_frame_parse(text);
    uint64_t address;
    if (span_empty(frame.symbol))
        return frame.address ? LIKE_A_FRAME : NOT_LIKE_A_FRAME;
    if (read_address(frame.symbol, &address))
        return address >> 16 && !span_decimal(frame.symbol, &address) ? LIKE_A_FRAME : LIKE_A_NAME;
    size_t words = count_name_words(frame.symbol);
    if (frame.has_offset || !span_empty(frame.module))
        return words <= MOST_NAME_WORDS ? LIKE_A_FRAME : NOT_LIKE_A_FRAME;
    bool is_code = span_search(frame.symbol, "::") || span_starts(frame.symbol, "operator ");
    return words <= (is_code ? MOST_NAME_WORDS : 1) && !span_ends(frame.symbol, ";")
               ? LIKE_A_NAME
               : NOT_LIKE_A_FRAME;
}
