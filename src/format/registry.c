#include "format/import.h"

#include "base/input_limits.h"
#include "base/text.h"
#include "format/lines.h"

/* Text formats are told by their first lines, which may follow a long header. */
enum { LARGEST_HEAD = 4 << 20, QUOTED_BYTES = 60 };

/* Among equal matches the first wins, so the formats with the least shape come last. */
static const struct importer *const importers[] = {
    &wick_file_importer,  &perf_data_importer,   &ctf_importer,      &speedscope_importer,
    &cpuprofile_importer, &perf_script_importer, &bpftrace_importer, &bcc_importer,
    &dtrace_importer,     &pprof_importer,       &folded_importer,
};

/* Go's profiles in text are full of numbers, and would pass for folded stacks or perf's text. */
static bool is_go_text(const struct input_head *head)
{
    struct span text = head_lines(head), line = span_take_line(&text);
    if (span_is(line, "--- contention:") || span_is(line, "--- mutex:"))
        return true;
    span_take_word(&line);
    return span_starts(line, " profile: total ") ||
           (span_starts(line, " profile: ") && span_search(line, "] @ heap"));
}

static enum confidence best_match(const struct input_head *head, const struct importer **best)
{
    enum confidence highest = CONFIDENCE_NONE;
    for (size_t i = 0; i < ARRAY_SIZE(importers) && highest != CONFIDENCE_CERTAIN; i++) {
        enum confidence confidence = importers[i]->detect(head);
        if (confidence > highest) {
            highest = confidence;
            *best = importers[i];
        }
    }
    return highest;
}

static void describe_head(const struct input_head *head, struct buffer *found)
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

static bool is_unfinished_line(const struct input_head *head)
{
    return !memchr(head->bytes, '\n', head->size) && !memchr(head->bytes, '\0', head->size);
}

static struct error *unknown_format(const struct input *input, const struct input_head *head)
{
    if (head->directory)
        return error_create(ERROR_INPUT, "%s is a directory that holds no CTF trace; name a file",
                            input_name(input));
    if (input_was_cut(input) && head->whole)
        return error_create(ERROR_INPUT,
                            "%s is compressed, and cut short or damaged before its format shows; "
                            "copy it again",
                            input_name(input));
    if (!head->size)
        return error_create(ERROR_INPUT,
                            "%s is empty; check that the command which wrote it worked",
                            input_name(input));
    if (head->size > LIMIT_LINE_BYTES && is_unfinished_line(head))
        return error_create(ERROR_INPUT,
                            "%s: line 1 is longer than the limit of %u MiB; check that this is a "
                            "profile",
                            input_name(input), (unsigned)(LIMIT_LINE_BYTES >> 20));
    cleanup_buffer struct buffer message = {0};
    describe_head(head, &message);
    buffer_append_string(&message, "; wick reads");
    for (size_t i = 0; i < ARRAY_SIZE(importers); i++)
        buffer_printf(&message, "%s %s", i ? "," : "", importers[i]->title);
    return error_create(ERROR_INPUT, "%s is %s", input_name(input), buffer_string(&message));
}

struct error *import_detect(struct input *input, const struct importer **importer)
{
    struct input_head head = {"", 0, true, input_is_directory(input) ? input_name(input) : NULL};
    *importer = importers[0];
    /* A stream is not waited for if what has come so far is enough. */
    for (size_t wanted = input_is_pipe(input) ? 1 : 64 << 10;;) {
        if (!head.directory) {
            TRY(input_peek(input, wanted, &head.bytes, &head.size));
            head.whole = head.size < wanted;
        }
        if (is_go_text(&head))
            return error_create(ERROR_INPUT,
                                "%s is a pprof profile in its text form; fetch it without debug=1, "
                                "or convert it with `go tool pprof -proto`",
                                input_name(input));
        bool enough =
            is_unfinished_line(&head) ? head.size > LIMIT_LINE_BYTES : head.size >= LARGEST_HEAD;
        bool last_chance = head.whole || enough;
        enum confidence confidence = best_match(&head, importer);
        if (confidence >= (last_chance ? CONFIDENCE_WEAK : CONFIDENCE_LIKELY))
            return NULL;
        if (last_chance)
            return unknown_format(input, &head);
        wanted = head.size < 4096 ? head.size + 1 : head.size * 2;
    }
}

/* One address can stand for thousands of frames, and so a small file for an enormous tree. */
static struct error *check_inlining(const struct profile *profile)
{
    uint64_t frames = 0;
    vector_for_each (stack, &profile->stacks)
        frames += profile->locations.items[stack->location].frame_count;
    if (frames <= LIMIT_INLINING_FREE_FRAMES + (uint64_t)LIMIT_INLINING * profile->stacks.count)
        return NULL;
    return error_create(ERROR_INPUT,
                        "its calls have more inlined frames than the limit of %u on average; write "
                        "it again without them",
                        LIMIT_INLINING);
}

struct error *import_run(struct import *import, const struct importer *importer)
{
    struct profile *profile = import->profile;
    if (!importer)
        TRY(import_detect(import->input, &importer));
    profile->format = importer->name;
    profile->owner = input_owner(import->input);
    struct error *error = importer->read(import);
    profile->truncated |= input_was_cut(import->input);
    profile_sort(profile);
    error = error_first(error, profile_check(profile));
    if (!error && !profile->events.count)
        error = error_create(ERROR_INPUT, "it is %s, but %s", importer->title,
                             profile->truncated ? "it ends before its first sample; copy it again"
                                                : "it holds no samples; record for longer");
    if (!error)
        error = check_inlining(profile);
    const struct symbol_options *symbols = import->symbols;
    if (!error && !importer->names_addresses && symbols &&
        (symbols->directory_count || symbols->sysroot || symbols->kallsyms || symbols->perf_map))
        error = symbolize_again(profile, symbols, import->reporter);
    reporter_progress(import->reporter, NULL, 0, 0);
    return error ? error_wrap(error, "%s", input_name(import->input)) : NULL;
}
