#include "format/near_misses.h"

#include "format/text/folded_line.h"

#include <fnmatch.h>

#define TOO_MANY_LAYERS "compressed more often than the limit of twice (unpack it first)"
#define GO_TEXT                                                                                    \
    "a pprof profile in Go's text form; fetch it without debug=1, or convert it with "             \
    "`go tool pprof -proto PROGRAM FILE > out.pb.gz`"
#define GPERFTOOLS(kind)                                                                           \
    "a " kind " profile of gperftools; convert it with "                                           \
    "`go tool pprof -proto PROGRAM FILE > out.pb.gz`"
#define CALLGRIND                                                                                  \
    "the output of callgrind or cachegrind, which holds no whole stacks; open it with "            \
    "`callgrind_annotate` or kcachegrind"
#define V8_LOG "a log of V8's `--prof`; record with `node --cpu-prof`, and give the .cpuprofile"
#define INSTRUMENTS                                                                                \
    "a call tree of Instruments; convert it with FlameGraph's `stackcollapse-instruments.pl FILE`"
#define VTUNE "a report of VTune; convert the top-down CSV with `inferno-collapse-vtune FILE`"

enum { QUOTED_BYTES = 60, SIGNATURE_BYTES = 256, SIGNATURE_LINES = 8 };

/* Formats that are told by one of their first lines. */
static const struct signature {
    size_t within;       /* how many lines may hold it */
    const char *pattern; /* for fnmatch, against the line without its indentation */
    const char *what;
} signatures[] = {
    {1, "# callgrind format", CALLGRIND},
    {3, "creator: callgrind*", CALLGRIND},
    {3, "creator: xdebug*", CALLGRIND},
    {8, "events: [A-Z]*", CALLGRIND},
    {3, "time_unit: ?*",
     "the output of massif; print it with `ms_print FILE`, or have wick record the event heap"},
    {2, "*\"dhatFileVersion\":*", "the output of DHAT; open it with valgrind's dh_view.html"},
    {2, "\"threadDump\": {",
     "a Java thread dump in JSON; dump the threads again with `-format=plain`"},
    {1, "v [0-9][0-9a-f][0-9a-f][0-9a-f][0-9a-f] [0-9]",
     "the output of heaptrack; convert it with `heaptrack_print -F out.folded FILE`"},
    {1, "heap profile: *] @ heap/[0-9]*", GO_TEXT},
    {1, "heap profile: *] @ *", GPERFTOOLS("heap")},
    {1, "heap_v2/[0-9]*",
     "a heap profile of jemalloc; convert it with `jeprof --collapsed PROGRAM FILE`"},
    {1, "[a-z]* profile: total [0-9]*", GO_TEXT},
    {1, "--- contention:", GO_TEXT},
    {1, "--- mutex:", GO_TEXT},
    {1, "v8-version,[0-9]*", V8_LOG},
    {1, "shared-library,\"*", V8_LOG},
    {1, "Statistical profiling result from *", V8_LOG},
    {1, "Weight*Self Weight*Symbol Name*", INSTRUMENTS},
    {1, "Running Time*Self*Symbol Name*", INSTRUMENTS},
    {1, "Bytes Used*Count*Symbol Name*", INSTRUMENTS},
    {2, "<trace-query-result>*",
     "an export of Instruments; convert it with `inferno-collapse-xctrace FILE`"},
    {4, "Function Stack[,\t ]*Time*", VTUNE},
    {4, "Function[,\t ]*CPU Time*", VTUNE},
    {1, "Analysis of sampling * every *",
     "the output of macOS's sample; convert it with `inferno-collapse-sample FILE`"},
    {1, "Flat profile:", "a report of gprof, which holds no whole stacks; record with wick"},
    {1, "# tracer: *", "the text of ftrace; record the tracepoint with wick or perf"},
    {1, "# To display the perf.data*", "the text of `perf report`; give the perf.data itself"},
    {2, "# TYPE [a-z]* [cghsu][oaiun][usmt]*", "a page of Prometheus metrics, not a profile"},
    {1, "#!/*", "a script, not a profile; to record it: wick -- SCRIPT"},
    {1, "#! /*", "a script, not a profile; to record it: wick -- SCRIPT"},
};

/* Its header is the words 0, 3, 0, a period and 0, as wide as the program's pointers. */
static bool is_gperftools_cpu_profile(const struct input_head *head)
{
    static const char wide[24] = {[8] = 3}, narrow[12] = {[4] = 3};
    return head->size >= sizeof(wide) && (!memcmp(head->bytes, wide, sizeof(wide)) ||
                                          !memcmp(head->bytes, narrow, sizeof(narrow)));
}

/* All of it would be taken for one line. */
static bool has_only_carriage_returns(struct span text)
{
    struct span line = span_take_line(&text);
    /* JSON does not mind, and a binary format may hold any byte. */
    bool json = span_starts(line, "{\r") || span_starts(line, "[\r");
    return span_empty(text) && span_find(line, '\r') && !json && !span_find(line, '\0');
}

const char *describe_foreign_format(const struct input_head *head)
{
    if (is_gperftools_cpu_profile(head))
        return GPERFTOOLS("CPU");
    struct span text = head_lines(head);
    struct span bytes = span_over(head->bytes, head->size);
    bool enough = head->whole || head->size > SIGNATURE_BYTES;
    if (enough && has_only_carriage_returns(bytes) && head_is_text(head))
        return "text whose lines end in CR alone; convert it with `tr '\\r' '\\n'`";
    for (size_t index = 0; index < SIGNATURE_LINES && !span_empty(text); index++) {
        struct span line = span_trim(span_take_line(&text));
        if (folded_line_classify(line) == FOLDED_STACK)
            return NULL;
        char start[SIGNATURE_BYTES];
        snprintf(start, sizeof(start), "%.*s", (int)MIN(span_length(line), sizeof(start)),
                 line.start);
        for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
            if (index < signatures[i].within && !fnmatch(signatures[i].pattern, start, 0))
                return signatures[i].what;
    }
    return NULL;
}

static const char *describe_by_magic(struct span bytes)
{
    static const struct {
        const char *magic, *what;
    } known[] = {
        {"\177ELF", "a program, not a profile (to record it: wick -- PROGRAM)"},
        {"<?xml", "an SVG or XML file, not the profile that it was drawn from"},
        {"<svg", "an SVG picture, not the profile that it was drawn from"},
        {"<!DOCTYPE", "a web page, not the profile that it was drawn from"},
        {"BZh", "compressed with bzip2 (unpack it first)"},
        {"\x1f\x8b", TOO_MANY_LAYERS},
        {"\x28\xb5\x2f\xfd", TOO_MANY_LAYERS},
        {"\3757zXZ", TOO_MANY_LAYERS},
        {"PK\003\004", "a zip archive (unpack it first)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (span_starts(bytes, known[i].magic))
            return known[i].what;
    return NULL;
}

static enum cause describe_text(const struct input_head *head, struct buffer *found)
{
    struct span text = span_over(head->bytes, head->size), line = {0};
    while (span_empty(line) && !span_empty(text))
        line = span_trim(span_take_line(&text));
    if (span_empty(line)) {
        buffer_append_string(found, "empty but for blank lines");
        return CAUSE_NONE;
    }
    struct folded_tally tally = folded_tally_of(head);
    bool json = span_starts(line, "{") || span_is(line, "[") || span_starts(line, "[{");
    buffer_printf(found, "%s in an unknown format, which starts \"%.*s\"", json ? "JSON" : "text",
                  (int)MIN(span_length(line), QUOTED_BYTES), line.start);
    size_t good = tally.stacks + tally.one_frame;
    if (!tally.weighted || json)
        return CAUSE_NONE;
    buffer_printf(found, "; as folded stacks, %s has %s good and %s bad lines",
                  head->whole ? "it" : "its start", format_count(good).text,
                  format_count(tally.lines - good).text);
    buffer_printf(found, " (%s with a number at the end)", format_count(tally.weighted).text);
    return CAUSE_PARTLY_FOLDED;
}

enum cause describe_unknown_head(const struct input_head *head, struct buffer *found)
{
    const char *known = describe_by_magic(span_over(head->bytes, head->size));
    if (known) {
        buffer_append_string(found, known);
    } else if (memchr(head->bytes, '\0', MIN(head->size, 256))) {
        buffer_append_string(found, "binary data in an unknown format, which starts");
        for (size_t i = 0; i < MIN(head->size, 8); i++)
            buffer_printf(found, " %02x", (uint8_t)head->bytes[i]);
        buffer_append_string(found, " (UTF-16 text needs its byte-order mark)");
    } else {
        return describe_text(head, found);
    }
    return CAUSE_NONE;
}
