#include "format/text/folded_line.h"

#include "format/text/printed_names.h"

enum { LONGEST_NUMBER = 64, TIMESTAMP_WITHIN = 40, MOST_ROOT_WORDS = 12 };

/* "1.5e+06", as awk and Python print large sums, with the point moved. */
static struct span without_exponent(struct span word, const char *letter, char *room)
{
    struct span digits = {word.start, letter}, exponent = {letter + 1, word.end};
    bool negative = span_drop_start(&exponent, "-");
    uint64_t shift;
    if (!negative)
        span_drop_start(&exponent, "+");
    if (exponent.start == letter + 1 || !span_decimal(exponent, &shift) ||
        shift >= LONGEST_NUMBER || span_length(digits) >= LONGEST_NUMBER)
        return word;
    const char *point = span_find(digits, '.');
    size_t whole = point ? (size_t)(point - digits.start) : span_length(digits);
    char *out = (char *)memset(room, '0', (size_t)4 * LONGEST_NUMBER) + LONGEST_NUMBER;
    char *new_point = negative ? out + whole - shift : out + whole + shift;
    *new_point = '.';
    out += new_point < out;
    for (const char *at = digits.start; at < digits.end; at++) {
        out += out == new_point;
        if (at != point)
            *out++ = *at;
    }
    return span_over(room, (size_t)4 * LONGEST_NUMBER);
}

static enum folded_number read_number(struct span word, struct decimal *value)
{
    value->scale = 0;
    if (span_decimal(word, &value->digits))
        return FOLDED_NUMBER;
    if (span_empty(word) || (!is_digit(*word.start) && *word.start != '.') || span_is(word, "."))
        return FOLDED_NO_NUMBER;
    char room[4 * LONGEST_NUMBER];
    const char *letter = span_find(word, 'e') ? span_find(word, 'e') : span_find(word, 'E');
    if (letter)
        word = without_exponent(word, letter, room);
    if (decimal_parse(word.start, span_length(word), value))
        return FOLDED_NUMBER;
    const char *point = span_find(word, '.');
    for (const char *at = word.start; at < word.end; at++)
        if (!is_digit(*at) && at != point)
            return FOLDED_NO_NUMBER;
    return FOLDED_NUMBER_TOO_LARGE;
}

enum folded_number folded_take_number(struct span *text, struct decimal *value)
{
    if (span_empty(*text) || (!is_digit(text->end[-1]) && text->end[-1] != '.'))
        return FOLDED_NO_NUMBER;
    struct span rest = *text, word = {text->end, text->end};
    while (word.start > rest.start && !is_blank(word.start[-1]) && word.start[-1] != ';')
        word.start--;
    rest = span_trim_end((struct span){rest.start, word.start});
    if (span_empty(rest) || rest.end == word.start)
        return FOLDED_NO_NUMBER;
    enum folded_number number = read_number(word, value);
    if (number != FOLDED_NO_NUMBER)
        *text = rest;
    return number;
}

int folded_count_numbers(struct span line, int most)
{
    int count = 0;
    for (struct decimal value;
         count < most && folded_take_number(&line, &value) != FOLDED_NO_NUMBER;)
        count++;
    return count;
}

bool folded_weight_is_set_apart(struct span line)
{
    struct span weight = span_take_last_word(&line);
    const char *name_end = line.end;
    struct span number = span_take_last_word(&line);
    return weight.start - name_end == 2 && number.start - line.end == 1;
}

bool folded_is_comment(struct span line)
{
    struct span text = span_trim_start(line);
    if (!span_starts(text, "#"))
        return span_empty(text);
    if (!folded_count_numbers(text, 1))
        return true;
    return !span_starts(line, " #") && (is_blank(text.start[1]) || !span_find(text, ';'));
}

/* A date or a time of day, as a log's lines start with. */
static bool has_timestamp(struct span text)
{
    static const char *const shapes[] = {"00:00:00", "0000-00-00", "00.00.0000", "00/00/00"};
    text.end = text.start + MIN(span_length(text), TIMESTAMP_WITHIN);
    for (; !span_empty(text); text.start++)
        for (size_t i = 0; i < ARRAY_SIZE(shapes) && is_digit(*text.start); i++)
            if (span_starts_like(text, shapes[i]))
                return true;
    return false;
}

/*
 * Code and prose put a blank after a semicolon, and so does Rust's tracing-flame, but between plain
 * names. Colour codes and HTML entities hold a semicolon too.
 */
static bool separates_frames(struct span before, struct span after)
{
    if (span_empty(after))
        return false;
    if (is_blank(*after.start)) {
        after.end = span_find(after, ';') ?: after.end;
        return count_name_words(span_trim(before)) == 1 && count_name_words(span_trim(after)) == 1;
    }
    while (!span_empty(before) && (is_digit(before.end[-1]) || is_letter(before.end[-1])))
        before.end--;
    return !span_ends(before, "\033[") && !span_ends(before, "&") && !span_ends(before, "&#");
}

static bool looks_like_stack(struct span text)
{
    struct span root = {text.start, span_find(text, ';')};
    if (has_timestamp(root) || span_starts(root, "\"") || span_starts(root, "{\""))
        return false;
    size_t words = 0, separators = 0, others = 0;
    while (!span_empty(root))
        words += !span_empty(span_take_word(&root));
    bool has_letter = false;
    for (const char *at = text.start; at < text.end && !has_letter; at++)
        has_letter = is_letter(*at) || (uint8_t)*at >= 0x80;
    for (const char *end; (end = span_find(text, ';')); text.start = end + 1) {
        if (separates_frames((struct span){text.start, end}, (struct span){end + 1, text.end}))
            separators++;
        else
            others++;
    }
    /* py-spy puts a whole command line at the root. */
    return has_letter && (words <= MOST_ROOT_WORDS || separators > 1) && separators > others;
}

/* V8 follows a function's name with its script and position: "JS:*parse /app/a.js:12:3". */
static bool is_script_function(struct span text)
{
    struct span script = span_take_last_word(&text);
    const char *colon = span_find(text, ':');
    return colon && count_name_words((struct span){text.start, colon}) == 1 &&
           !span_find((struct span){text.start, colon}, ' ') && is_digit(script.end[-1]) &&
           span_search(script, "js:");
}

/* Any odd word may be a name, but for a key of YAML, a row of CSV, and a metric with its labels. */
static bool looks_like_name(struct span text)
{
    if (span_find(text, ' '))
        return count_name_words(text) == 1 || is_script_function(text);
    bool data = span_ends(text, ":") || span_find(text, ',') || span_search(text, "=\"") ||
                span_search(text, "\":");
    return count_name_words(text) == 1 || (!data && (is_letter(*text.start) || *text.start == '<'));
}

enum folded_line_kind folded_line_classify(struct span line)
{
    if (folded_is_comment(line))
        return FOLDED_COMMENT;
    struct span text = span_trim_start(line);
    struct decimal value;
    if (folded_take_number(&text, &value) == FOLDED_NO_NUMBER)
        return FOLDED_NO_WEIGHT;
    if (span_find(text, ';'))
        return looks_like_stack(text) ? FOLDED_STACK : FOLDED_UNLIKELY;
    folded_take_number(&text, &value);
    /* A table aligns its columns, with tabs or with several spaces. */
    bool aligned = span_find(line, '\t') || span_search(line, "  ");
    return !aligned && !has_timestamp(text) && looks_like_name(text) ? FOLDED_ONE_FRAME
                                                                     : FOLDED_UNLIKELY;
}

struct folded_tally folded_tally_of(const struct input_head *head)
{
    struct folded_tally tally = {0};
    for (struct span text = head_lines(head); !span_empty(text);) {
        enum folded_line_kind kind = folded_line_classify(span_take_line(&text));
        tally.lines += kind != FOLDED_COMMENT;
        tally.weighted += kind != FOLDED_COMMENT && kind != FOLDED_NO_WEIGHT;
        tally.one_frame += kind == FOLDED_ONE_FRAME;
        tally.stacks += kind == FOLDED_STACK;
    }
    return tally;
}
