#include "format/near_misses.h"

#include "format/stream/lines.h"

#define TOO_MANY_LAYERS "compressed more often than the limit of twice (unpack it first)"

enum { QUOTED_BYTES = 60 };

bool is_go_text(const struct input_head *head)
{
    struct span text = head_lines(head), line = span_take_line(&text);
    if (span_is(line, "--- contention:") || span_is(line, "--- mutex:"))
        return true;
    span_take_word(&line);
    return span_starts(line, " profile: total ") ||
           (span_starts(line, " profile: ") && span_search(line, "] @ heap"));
}

void describe_unknown_head(const struct input_head *head, struct buffer *found)
{
    static const struct {
        const char *magic, *what;
    } known[] = {
        {"\177ELF", "a program, not a profile (to record it: wick -- PROGRAM)"},
        {"#!", "a script, not a profile (to record it: wick -- SCRIPT)"},
        {"<?xml", "an SVG or XML file, not the profile that it was drawn from"},
        {"<svg", "an SVG picture, not the profile that it was drawn from"},
        {"<!DOCTYPE", "a web page, not the profile that it was drawn from"},
        {"BZh", "compressed with bzip2 (unpack it first)"},
        {"\x1f\x8b", TOO_MANY_LAYERS},
        {"\x28\xb5\x2f\xfd", TOO_MANY_LAYERS},
        {"\3757zXZ", TOO_MANY_LAYERS},
        {"PK\003\004", "a zip archive (unpack it first)"},
        {"{\"meta\":", "a Firefox Profiler file, which wick writes but does not read"},
        {"{\"type\": \"", "bpftrace's JSON output (run bpftrace without -f json)"},
        {"{\"traceEvents\"", "a trace of events (give the .cpuprofile, as from node --cpu-prof)"},
        {"# To display the perf.data", "the text of `perf report` (give the perf.data itself)"},
        {"FLR", "a Java flight recording (convert it to folded stacks or pprof)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        size_t length = strlen(known[i].magic);
        if (head->size >= length && !memcmp(head->bytes, known[i].magic, length)) {
            buffer_append_string(found, known[i].what);
            return;
        }
    }
    if (memchr(head->bytes, '\0', MIN(head->size, 256))) {
        buffer_append_string(found, "binary data in an unknown format, which starts");
        for (size_t i = 0; i < MIN(head->size, 8); i++)
            buffer_printf(found, " %02x", (uint8_t)head->bytes[i]);
        return;
    }
    size_t start = 0, length = 0;
    while (start < head->size && strchr(" \t\r\n", head->bytes[start]))
        start++;
    while (start + length < head->size && length < QUOTED_BYTES &&
           !strchr("\r\n", head->bytes[start + length]))
        length++;
    if (length)
        buffer_printf(found, "text in an unknown format, which starts \"%.*s\"", (int)length,
                      head->bytes + start);
    else
        buffer_append_string(found, "empty but for blank lines");
}
