#include "format/bpftrace/bpftrace_json.h"

#include <inttypes.h>
#include <jansson.h>

#define cleanup_value cleanup(json_decrefp)

/* Removes the punctuation MARK, with the blanks before it, if it is next. */
static bool take_mark(struct span *text, const char *mark)
{
    *text = span_trim_start(*text);
    return span_drop_start(text, mark);
}

/* Removes one value, and gives it; or NULL. */
static json_t *take_value(struct span *text)
{
    json_error_t outcome;
    json_t *value = json_loadb(text->start, span_length(*text),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &outcome);
    if (value)
        text->start += MIN((size_t)outcome.position, span_length(*text));
    return value;
}

static struct span text_of(const json_t *string)
{
    return span_over(json_string_value(string), json_string_length(string));
}

/* Removes `{"type": "NAME"`, and gives NAME. */
static struct span take_type(struct span *line)
{
    if (!span_drop_start(line, "{\"type\":") || !take_mark(line, "\"") || !span_find(*line, '"'))
        return (struct span){0};
    struct span type = {line->start, span_find(*line, '"')};
    line->start = type.end + 1;
    return type;
}

bool bpftrace_is_json(struct span line)
{
    static const char *const types[] = {
        "attached_probes", "map",  "hist", "stats", "tseries", "printf",       "value",
        "lost_events",     "time", "cat",  "join",  "syscall", "helper_error", "errorf",
    };
    struct span type = take_type(&line);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (span_is(type, types[i]))
            return true;
    return false;
}

/* A number that a double can't hold is written as a string. */
static bool read_count(const json_t *value, uint64_t *count)
{
    *count = (uint64_t)json_integer_value(value);
    return json_is_integer(value) ? json_integer_value(value) >= 0
                                  : span_decimal(text_of(value), count);
}

/* A number, the total of stats(), or the events in a histogram's buckets. */
static bool read_weight(const json_t *value, uint64_t *weight)
{
    if (!json_is_array(value))
        return read_count(json_is_object(value) ? json_object_get(value, "total") : value, weight);
    *weight = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        uint64_t count;
        if (!read_count(json_object_get(json_array_get(value, i), "count"), &count) ||
            __builtin_add_overflow(*weight, count, weight))
            return false;
    }
    return true;
}

static struct error *add_entry(struct bpftrace_entry *entry, struct span map, struct span keys,
                               uint64_t weight, bool histogram)
{
    bpftrace_entry_begin(entry, map);
    bpftrace_entry_add_keys(entry, span_take_line(&keys));
    while (!span_empty(keys)) {
        struct span line = span_trim(span_take_line(&keys));
        if (span_starts(line, ","))
            bpftrace_entry_add_keys(entry, line);
        else if (!span_empty(line))
            TRY(bpftrace_entry_add_frame(entry, line));
    }
    return bpftrace_entry_commit(entry, weight, histogram);
}

static struct error *broken_map(struct line_reader *lines, struct span line, struct span rest)
{
    if (lines->unterminated) {
        line_skip(lines, line);
        return NULL;
    }
    return error_create(ERROR_INPUT,
                        "line %" PRIu64 ", column %zu: the map is not valid JSON; run bpftrace "
                        "without `-f json`",
                        lines->number, (size_t)(rest.start - line.start) + 1);
}

/*
 * Entries are taken one by one, since Jansson's object would keep only the last of equal keys, and
 * two stacks with different addresses can have the same text.
 */
static struct error *take_map(struct bpftrace_entry *entry, struct span line, struct span rest)
{
    struct line_reader *lines = &entry->stack->lines;
    cleanup_value json_t *map = take_mark(&rest, "{") ? take_value(&rest) : NULL;
    if (!json_is_string(map) || !take_mark(&rest, ":"))
        return broken_map(lines, line, rest);
    uint64_t entries = 0, before = entry->committed;
    for (bool more = take_mark(&rest, "{") && !take_mark(&rest, "}"); more; entries++) {
        cleanup_value json_t *keys = take_value(&rest);
        cleanup_value json_t *value = take_mark(&rest, ":") ? take_value(&rest) : NULL;
        more = take_mark(&rest, ",");
        if (!json_is_string(keys) || !value || (!more && !take_mark(&rest, "}")))
            return broken_map(lines, line, rest);
        uint64_t weight;
        if (read_weight(value, &weight))
            TRY(add_entry(entry, text_of(map), text_of(keys), weight, json_is_array(value)));
    }
    if (!entries || entry->committed - before < entries)
        line_skip(lines, line);
    return NULL;
}

/* A string, or a tuple of which some members are stacks. */
static struct error *take_printed(struct bpftrace_printed *printed, const json_t *data)
{
    for (size_t i = 0; i < (json_is_array(data) ? json_array_size(data) : 1); i++) {
        struct span text = text_of(json_is_array(data) ? json_array_get(data, i) : data);
        while (!span_empty(text)) {
            struct span line = span_take_line(&text);
            if (span_empty(line) || bpftrace_is_printed_frame(line))
                TRY(bpftrace_printed_take(printed, line));
        }
    }
    return NULL;
}

struct error *bpftrace_take_json(struct bpftrace_entry *entry, struct bpftrace_printed *printed,
                                 struct span line)
{
    struct line_reader *lines = &entry->stack->lines;
    struct span rest = line, type = take_type(&rest);
    const char *data = span_search(rest, "\"data\":");
    rest.start = data ? data + strlen("\"data\":") : rest.end;
    TRY(bpftrace_printed_flush(printed));
    if (span_is(type, "map") || span_is(type, "stats") || span_is(type, "hist"))
        return take_map(entry, line, rest);
    cleanup_value json_t *value = take_value(&rest);
    uint64_t lost;
    if (!value) {
        line_skip(lines, line);
    } else if (span_is(type, "lost_events") &&
               read_count(json_object_get(value, "events"), &lost)) {
        return bpftrace_printed_lose(printed, lost);
    } else if (span_is(type, "printf") || span_is(type, "value")) {
        /* The object is whole, even if no newline follows it. */
        lines->unterminated = false;
        printed->after_text = true;
        TRY(take_printed(printed, value));
        return bpftrace_printed_flush(printed);
    }
    return NULL;
}
