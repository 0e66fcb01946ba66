#include "format/perf_script/perf_script_line.h"

#include "base/clock.h"
#include "base/number.h"

enum {
    /* Widths of perf's fields, with the space that parts each from the one before. */
    ID_WIDTH = 6,
    PERIOD_WIDTH = 11,
    ADDRESS_WIDTH = 17,
    COLUMN_WIDTH = 16, /* of a name, a weight or an address, without such a space */
    HIGHEST_PID = 1 << 22,
    HEADER_WORDS = 16, /* a name has at most 8, and 7 fields can follow it */
    LONGEST_BARE_NAME = 32,
};

static bool all_of(struct span word, const char *letters)
{
    for (const char *at = word.start; at < word.end; at++)
        if (!*at || !strchr(letters, *at))
            return false;
    return !span_empty(word);
}

static bool read_time(struct span word, uint64_t *time)
{
    const char *point = span_find(word, '.');
    uint64_t seconds, fraction;
    if (!point || !span_drop_end(&word, ":") ||
        !span_decimal((struct span){word.start, point}, &seconds) ||
        !span_decimal((struct span){point + 1, word.end}, &fraction))
        return false;
    size_t decimals = (size_t)(word.end - point - 1);
    if (decimals > DECIMAL_MAX_SCALE || seconds >= INT64_MAX / SECOND)
        return false;
    *time = seconds * SECOND + fraction * power_of_ten(DECIMAL_MAX_SCALE - (unsigned)decimals);
    return true;
}

/* perf prints -1 for a task or CPU that it does not know. */
static bool read_id(struct span word, uint32_t *id)
{
    bool negative = span_drop_start(&word, "-");
    uint64_t value;
    if (!span_decimal(word, &value) || value > (negative ? 1 : INT32_MAX))
        return false;
    *id = negative ? UINT32_MAX : (uint32_t)value;
    return true;
}

static bool read_id_pair(struct span word, uint32_t *pid, uint32_t *tid)
{
    const char *slash = span_find(word, '/');
    return slash && read_id((struct span){word.start, slash}, pid) &&
           read_id((struct span){slash + 1, word.end}, tid);
}

static bool read_cpu(struct span word, uint32_t *cpu)
{
    return span_drop_start(&word, "[") && span_drop_end(&word, "]") && span_length(word) >= 3 &&
           read_id(word, cpu);
}

static bool is_numeric_field(struct span word)
{
    return all_of(word, "0123456789/[]-");
}

/* The fields to the left of the time or the event, which are read from the right. */
struct fields {
    struct span text; /* from the start of the line */
    struct span word, before;
    size_t width; /* of the word, with its padding */
};

static void fields_step(struct fields *fields, struct span text)
{
    fields->text = fields->before = text;
    fields->word = span_take_last_word(&fields->before);
    fields->width = (size_t)(text.end - fields->before.end) + span_empty(fields->before);
}

/* Without call chains perf pads a name, which tells one such as "1234" from an id or a period. */
static bool is_padded_name(const struct fields *fields)
{
    return span_empty(fields->before) && span_length(fields->text) == COLUMN_WIDTH;
}

static void read_period(struct fields *fields, struct script_header *header)
{
    struct span rest = fields->before, previous = span_take_last_word(&rest);
    uint32_t pid, tid;
    if (is_padded_name(fields) || !span_decimal(fields->word, &header->period))
        return;
    if (fields->width >= PERIOD_WIDTH || header->period > HIGHEST_PID ||
        read_id_pair(previous, &pid, &tid) || read_cpu(previous, &pid)) {
        header->fields |= PERF_FIELD_PERIOD;
        fields_step(fields, fields->before);
    }
}

/* Steps over the fields "tod" and "misc", such as "2024-05-01 12:00:00.000001" and "K". */
static void skip_decorations(struct fields *fields, const char *line_end)
{
    struct span rest = fields->before, previous = span_take_last_word(&rest);
    if (span_length(previous) == strlen("2024-05-01") && previous.start[4] == '-' &&
        all_of(fields->word, "0123456789:.") && span_find(fields->word, ':'))
        fields_step(fields, rest);
    if (span_length(fields->word) > 2 || !all_of(fields->word, "KUHGgMESp"))
        return;
    rest = fields->before;
    struct span after = {fields->word.end, line_end};
    bool padded = span_empty(after) || span_starts(after, "     ");
    if (is_numeric_field(span_take_last_word(&rest)) || (padded && all_of(fields->word, "KU")))
        fields_step(fields, fields->before);
}

static void read_task_fields(struct span text, const char *line_end, struct script_header *header)
{
    struct fields fields;
    fields_step(&fields, span_trim_end(text));
    if (!(header->fields & PERF_FIELD_TIME))
        read_period(&fields, header);
    skip_decorations(&fields, line_end);
    if (read_cpu(fields.word, &header->cpu)) {
        header->fields |= PERF_FIELD_CPU;
        fields_step(&fields, fields.before);
    }
    /* Other tools print these fields unpadded, but never without a time or an event. */
    bool padded = fields.width >= ID_WIDTH;
    bool may_be_unpadded = (header->fields & PERF_FIELD_TIME) ||
                           (header->fields & ~(unsigned)PERF_FIELD_CPU) == PERF_FIELD_EVENT;
    if (read_id_pair(fields.word, &header->pid, &header->tid))
        header->fields |= PERF_FIELD_PID | PERF_FIELD_TID;
    else if ((padded || may_be_unpadded) && !is_padded_name(&fields) &&
             read_id(fields.word, &header->tid))
        header->fields |= PERF_FIELD_TID;
    header->comm = span_trim(header->fields & PERF_FIELD_TID ? fields.before : fields.text);
}

static const char *first_of(struct span text, const char *const *marks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *found = span_search(text, marks[i]);
        text.end = found ? found : text.end;
    }
    return text.end;
}

/* Where the fields begin that follow a sample's frame. */
static const char *extra_fields(struct span text)
{
    static const char *const marks[] = {" ABI:", " ilen:", " insn:", " IPC:", " =>  "};
    text.end = first_of(text, marks, ARRAY_SIZE(marks));
    /* A branch: FROM/TO/P/-/-/0 */
    const char *branch = span_search(text, "/-/");
    if (branch) {
        text.end = branch;
        span_take_last_word(&text);
    }
    return text.end;
}

static bool is_page_size(struct span word)
{
    return span_is(word, "N/A") ||
           ((span_drop_end(&word, "K") || span_drop_end(&word, "M") || span_drop_end(&word, "G")) &&
            span_length(word) <= 3 && all_of(word, "0123456789"));
}

/* Drops the last fields of a line, which have no label: a physical address, then two page sizes. */
static struct span without_memory_fields(struct span text)
{
    text = span_trim_end(text);
    struct span before = text, word = span_take_last_word(&before);
    for (int sizes = 0; sizes < 2 && !span_empty(before) && is_page_size(word); sizes++) {
        text = before;
        word = span_take_last_word(&before);
    }
    uint64_t address;
    bool padded =
        !span_empty(before) && word.end - before.end == COLUMN_WIDTH && word.start - before.end > 1;
    return padded && span_hex(word, &address) ? before : text;
}

/* Drops what follows the module of a frame that shares its line with other fields. */
static struct span up_to_module(struct span frame)
{
    static const char *const marks[] = {" (/", " ([", " (./"};
    size_t depth = 0;
    for (const char *at = first_of(frame, marks, ARRAY_SIZE(marks)); at < frame.end; at++) {
        depth += *at == '(';
        if (*at == ')' && depth && --depth == 0 && (at + 1 == frame.end || at[1] != '/'))
            return (struct span){frame.start, at + 1};
    }
    return without_memory_fields(frame);
}

/*
 * The frame among the fields in TEXT, which starts right after another field. The data address is
 * padded likewise, and comes before it. Gives where the first of the two begins, or the end.
 */
static const char *find_frame(struct span text, struct span *frame)
{
    *frame = (struct span){text.end, text.end};
    if (span_empty(text))
        return text.end;
    text.end = extra_fields(text);
    const char *first = text.end;
    for (struct span rest = text; !span_empty(rest);) {
        const char *padding = rest.start;
        struct span word = span_take_word(&rest);
        uint64_t address;
        if (word.end - padding >= ADDRESS_WIDTH && span_hex(word, &address)) {
            first = MIN(first, padding);
            *frame = (struct span){word.start, text.end};
        }
    }
    if (!span_empty(*frame))
        *frame = up_to_module(*frame);
    return first;
}

static bool has_module(struct span text)
{
    struct script_frame frame;
    return span_ends(text, ")") && script_frame_parse(text, &frame) &&
           (!span_empty(frame.module) || frame.inlined);
}

static void read_frame_field(struct span rest, struct script_header *header)
{
    find_frame(rest, &header->frame);
    if (span_empty(header->frame) && has_module(rest))
        header->frame = span_trim(rest);
}

static enum perf_line_kind read_timed(struct span line, struct span time,
                                      struct script_header *header)
{
    header->fields = PERF_FIELD_TIME;
    read_task_fields((struct span){line.start, time.start}, line.end, header);
    struct span rest = {time.end, line.end}, after = rest, word = span_take_word(&after);
    if (span_starts(word, "PERF_RECORD_"))
        return PERF_LINE_RECORD;
    struct span past_event = after, next = span_take_word(&past_event);
    if (span_decimal(word, &header->period) &&
        (word.end - rest.start < ADDRESS_WIDTH || span_ends(next, ":"))) {
        header->fields |= PERF_FIELD_PERIOD;
        rest = after;
        after = past_event;
        word = next;
    }
    if (span_drop_end(&word, ":")) {
        header->fields |= PERF_FIELD_EVENT;
        header->event = word;
        rest = after;
    }
    read_frame_field(rest, header);
    return PERF_LINE_HEADER;
}

static enum perf_line_kind read_untimed(struct span line, struct span event,
                                        struct script_header *header)
{
    header->fields = PERF_FIELD_EVENT;
    header->event = (struct span){event.start, event.end - 1};
    read_task_fields((struct span){line.start, event.start}, line.end, header);
    read_frame_field((struct span){event.end, line.end}, header);
    /* "Warning: ..." has the form of an event alone. */
    return header->fields == PERF_FIELD_EVENT && span_empty(header->frame) ? PERF_LINE_BARE_HEADER
                                                                           : PERF_LINE_HEADER;
}

static bool is_extra(struct span line)
{
    /* Source text; or a record's list of namespaces, which takes two lines. */
    if (span_starts(line, "|") || span_starts(line, "\t\t[") ||
        (span_starts(line, "\t\t ") && span_ends(line, "]")))
        return true;
    if (!is_blank(*line.start))
        return false;
    return span_empty(span_trim((struct span){line.start, extra_fields(line)}));
}

/* Whether a line's first word is a data address. A task's name is padded the same. */
static bool is_data_address(struct span line)
{
    struct span rest = line, first = span_take_word(&rest), next = span_take_word(&rest);
    uint64_t address;
    if (first.end - line.start != COLUMN_WIDTH || !span_hex(first, &address) ||
        (!is_digit(*first.start) && address <= UINT32_MAX))
        return false;
    /* The fields that only a name can have after it. */
    bool is_id = is_numeric_field(next) && next.end - first.end < COLUMN_WIDTH;
    bool is_mode = span_length(next) == 1 && span_starts(rest, "     ") && all_of(next, "KU");
    bool is_far_frame = next.end - first.end == ADDRESS_WIDTH + 1 && span_hex(next, &address);
    return !is_id && !is_mode && !is_far_frame && !span_ends(next, ":");
}

/* A line with no time, and no event that follows a number. EVENT is a word that could be one. */
static enum perf_line_kind classify_by_shape(struct span line, struct span event,
                                             struct script_header *header)
{
    if (is_extra(line))
        return PERF_LINE_EXTRA;
    struct span rest = line, first = span_take_word(&rest);
    const char *fields_end = find_frame(rest, &header->frame);
    /* Two spaces also pad a header that starts with an id of 3 digits, or a name of 14 letters. */
    struct script_source_line source;
    if (span_empty(header->frame) && span_starts(line, "  ") && !is_blank(line.start[2]) &&
        script_source_line_parse(line, &source))
        return PERF_LINE_SOURCE;
    uint64_t address;
    if (span_empty(header->frame) && span_hex(first, &address)) {
        if (first.end - line.start == ADDRESS_WIDTH) {
            find_frame(line, &header->frame);
            return span_empty(header->frame) ? PERF_LINE_JUNK : PERF_LINE_LONE_FRAME;
        }
        if (first.end - line.start > ADDRESS_WIDTH || has_module(line))
            return PERF_LINE_FRAME;
    }
    if (is_data_address(line))
        fields_end = line.start;
    if (event.start && event.start < fields_end)
        return read_untimed(line, event, header);
    read_task_fields((struct span){line.start, fields_end}, line.end, header);
    return span_length(header->comm) > LONGEST_BARE_NAME ? PERF_LINE_JUNK : PERF_LINE_BARE_HEADER;
}

static bool is_instruction_label(struct span word)
{
    return span_is(word, "insn:") || span_is(word, "ilen:");
}

static enum perf_line_kind classify_after_tab(struct span line)
{
    struct span rest = line, first = span_take_word(&rest);
    uint64_t address;
    if (!span_hex(first, &address))
        return is_extra(line) || span_ends(line, ":") ? PERF_LINE_EXTRA : PERF_LINE_JUNK;
    return is_instruction_label(span_take_word(&rest)) ? PERF_LINE_EXTRA : PERF_LINE_FRAME;
}

enum perf_line_kind perf_line_classify(struct span line, struct script_header *header)
{
    if (span_empty(line))
        return PERF_LINE_BLANK;
    if (span_starts(line, "# "))
        return PERF_LINE_COMMENT;
    enum perf_line_kind kind = *line.start == '\t' ? classify_after_tab(line) : PERF_LINE_JUNK;
    if (kind != PERF_LINE_JUNK)
        return kind;
    *header = (struct script_header){0};
    struct span rest = line, previous = {line.start, line.start}, event = {0};
    const char *padding = line.start; /* of the previous word */
    for (size_t index = 0; index < HEADER_WORDS && !span_empty(rest); index++) {
        struct span word = span_take_word(&rest);
        if (span_starts(word, "PERF_RECORD_"))
            return PERF_LINE_RECORD;
        if (span_ends(word, ":") && span_length(word) > 1 && *word.start != '[') {
            if (read_time(word, &header->time))
                return read_timed(line, word, header);
            if (is_instruction_label(word))
                break;
            if (index >= 2 && is_numeric_field(previous) && previous.end - padding < ADDRESS_WIDTH)
                return read_untimed(line, word, header);
            event = event.start ? event : word;
        }
        padding = previous.end;
        previous = word;
    }
    if (*line.start == '#' || *line.start == '\t')
        return *line.start == '#' ? PERF_LINE_COMMENT : PERF_LINE_JUNK;
    return classify_by_shape(line, event, header);
}

/* The "(" that opens the module, in a text that ends in ")", or NULL. */
static const char *find_module(struct span text)
{
    const char *open = text.end;
    for (size_t depth = 0; open > text.start;) {
        depth += *--open == ')';
        if (*open == '(' && --depth == 0)
            break;
    }
    bool balanced = open > text.start && is_blank(open[-1]);
    if (balanced && (open[1] == '/' || open[1] == '['))
        return open;
    /* A path may hold a lone parenthesis. */
    const char *path = span_search(text, " (/");
    if (path)
        return path + 1;
    struct span inside = {open + 1, text.end};
    return balanced && !span_starts(inside, ".llvm.") && !span_starts(inside, "anonymous") ? open
                                                                                           : NULL;
}

bool script_frame_parse(struct span text, struct script_frame *frame)
{
    *frame = (struct script_frame){0};
    if (!span_hex(span_take_word(&text), &frame->address))
        return false;
    frame->inlined = span_drop_end(&text, " (inlined)");
    const char *open = span_ends(text, ")") ? find_module(text) : NULL;
    if (open) {
        frame->module = (struct span){open + 1, text.end - 1};
        span_drop_end(&frame->module, " (deleted)");
        text.end = open;
    }
    frame->blank = open && span_is(text, "  ");
    frame->symbol = text = span_trim(text);
    while (text.end > text.start && is_hex_digit(text.end[-1]))
        text.end--;
    if (span_drop_end(&text, "+0x"))
        frame->symbol = text;
    return true;
}

bool script_source_line_parse(struct span line, struct script_source_line *source)
{
    /* In a sample without a call chain, the other fields follow on this line. */
    line = span_trim(line);
    line = without_memory_fields((struct span){line.start, extra_fields(line)});
    *source = (struct script_source_line){
        .text = {line.start, first_of(line, (const char *[]){"  "}, 1)}};
    source->inlined = span_drop_end(&source->text, " (inlined)");
    struct span position = source->text;
    const char *discriminator = span_search(position, " (discriminator ");
    position.end = discriminator ? discriminator : position.end;
    const char *colon = span_find_last(position, ':'), *bracket = span_find_last(position, '[');
    uint64_t number;
    if (colon && span_decimal((struct span){colon + 1, position.end}, &number)) {
        source->line = (uint32_t)MIN(number, UINT32_MAX);
        if (!span_starts(position, "??"))
            source->file = (struct span){position.start, colon};
        return true;
    }
    /* Without debug information: "libc.so.6[27249]", or "main+18"; but "373 [001]" has a CPU. */
    const char *plus = span_find_last(position, '+');
    return span_ends(position, ":?") ||
           (plus && span_decimal((struct span){plus + 1, position.end}, &number)) ||
           (bracket && bracket > position.start && !is_blank(bracket[-1]) &&
            span_drop_end(&position, "]") &&
            span_hex((struct span){bracket + 1, position.end}, &number));
}
