#include "format/perf_script/perf_script_detect.h"

#include "format/text/printed_names.h"

enum { LINES_TO_JUDGE = 1000, COLUMN_WIDTH = 16 };

/* How many lines of each sort a text starts with. */
struct census {
    size_t timed, untimed, bare, bare_with_frames, frames;
    /*
     * The reader makes sense of almost any line. These count the lines that only perf would write,
     * and those that it would not. A header that stands on such a frame is among the first.
     */
    size_t typical, foreign;
    bool after_plain_header, after_frame;
    bool signature;
};

/* DTrace pads the value under a stack as perf pads an address. */
static bool may_be_count(struct span line)
{
    uint64_t number;
    return *line.start != '\t' && span_decimal(span_trim(line), &number);
}

/* FRAME lies in LINE. perf gives a module's path, or else pads the address to 16 columns. */
static bool is_typical_frame(struct span line, struct span frame)
{
    struct script_frame parsed;
    if (span_empty(frame) || !script_frame_parse(frame, &parsed))
        return false;
    if (span_starts(parsed.module, "/") || span_starts(parsed.module, "[") || parsed.inlined ||
        (!span_empty(parsed.module) && span_search(frame, "+0x")))
        return true;
    struct span address = span_take_word(&frame);
    struct span before = span_trim_end((struct span){line.start, address.start});
    /* Columns of other tables are padded too, but hold small numbers, words or several fields. */
    size_t words = count_name_words(parsed.symbol);
    return address.end - before.end > COLUMN_WIDTH && parsed.address >= 0x400 &&
           *address.start != '0' && !span_starts(frame, "  ") &&
           (span_empty(parsed.symbol) ? !may_be_count(address) : words <= 4);
}

/* A sample may have no frame. Other tracers neither pad a name nor print an id as perf does. */
static bool is_typical_header(struct span line, const struct script_header *header)
{
    unsigned fields = header->fields;
    bool padded = !span_empty(header->comm) && header->comm.end - line.start == COLUMN_WIDTH;
    if (is_typical_frame(line, header->frame))
        return fields || padded || span_empty(header->comm) || span_ends(line, ")");
    if (fields & PERF_FIELD_TIME)
        return fields & PERF_FIELD_TID || (padded && !(fields & PERF_FIELD_CPU));
    return fields & PERF_FIELD_EVENT && fields & PERF_FIELD_TID && padded;
}

static void judge_line(struct census *census, struct span line, enum perf_line_kind kind,
                       const struct script_header *header)
{
    bool is_header = kind == PERF_LINE_HEADER || kind == PERF_LINE_BARE_HEADER;
    bool is_frame = kind == PERF_LINE_FRAME || kind == PERF_LINE_LONE_FRAME;
    bool typical = is_header
                       ? is_typical_header(line, header)
                       : is_frame && !may_be_count(line) &&
                             is_typical_frame(line, kind == PERF_LINE_FRAME ? line : header->frame);
    if (typical && is_frame && census->after_plain_header) {
        census->foreign--;
        census->typical++;
    }
    /* Further fields, such as a page size, follow a chain on a line of their own. */
    bool trailer = census->after_frame && span_starts(line, " ");
    bool foreign = !typical && !trailer && (is_header || is_frame || kind == PERF_LINE_JUNK);
    census->typical += typical;
    census->foreign += foreign;
    census->after_plain_header = is_header && foreign;
    census->after_frame =
        (is_frame && typical) || (kind == PERF_LINE_SOURCE && census->after_frame);
}

static struct census take_census(const struct input_head *head)
{
    struct census census = {0};
    struct span text = head_lines(head);
    bool after_bare = false;
    for (size_t count = 0; count < LINES_TO_JUDGE && !span_empty(text);) {
        struct span line = span_take_line(&text);
        struct script_header header;
        enum perf_line_kind kind = perf_line_classify(line, &header);
        bool frame =
            (kind == PERF_LINE_FRAME || kind == PERF_LINE_LONE_FRAME) && !may_be_count(line);
        bool bare = kind == PERF_LINE_BARE_HEADER;
        census.signature |= span_starts(line, "# captured on");
        if (kind == PERF_LINE_HEADER)
            *(header.fields & PERF_FIELD_TIME ? &census.timed : &census.untimed) += 1;
        census.frames += frame || (kind == PERF_LINE_HEADER && !span_empty(header.frame));
        census.bare += bare;
        census.bare_with_frames += (bare && !span_empty(header.frame)) || (frame && after_bare);
        judge_line(&census, line, kind, &header);
        after_bare = bare && span_empty(header.frame);
        count += kind != PERF_LINE_COMMENT && kind != PERF_LINE_RECORD;
    }
    return census;
}

static enum perf_headers headers_of(const struct census *census)
{
    size_t full = census->timed + census->untimed;
    if (full && full >= census->bare_with_frames)
        return PERF_HEADERS_FULL;
    if (census->bare_with_frames || (census->bare && !census->frames))
        return PERF_HEADERS_BARE;
    return census->frames ? PERF_HEADERS_NONE : PERF_HEADERS_FULL;
}

struct error *perf_script_find_headers(struct input *input, enum perf_headers *headers)
{
    enum { MOST_BYTES = 1 << 20 };
    for (size_t wanted = 1;;) {
        struct input_head head = {0};
        TRY(input_peek(input, wanted, &head.bytes, &head.size));
        head.whole = head.size < wanted;
        struct census census = take_census(&head);
        *headers = headers_of(&census);
        if (census.timed || census.untimed || census.frames || census.bare_with_frames ||
            head.whole || head.size >= MOST_BYTES)
            return NULL;
        wanted = head.size + head.size / 8 + 1;
    }
}

enum confidence perf_script_detect(const struct input_head *head)
{
    struct census census = take_census(head);
    bool has_samples = census.timed && census.frames && census.typical;
    if (census.typical > census.foreign && (has_samples || census.signature))
        return CONFIDENCE_CERTAIN;
    if (census.typical > 2 * census.foreign)
        return census.typical > 1 || census.timed ? CONFIDENCE_LIKELY : CONFIDENCE_WEAK;
    return census.signature || (has_samples && census.foreign <= 2 * census.typical)
               ? CONFIDENCE_WEAK
               : CONFIDENCE_NONE;
}
