#include "format/import.h"

#include "base/input_limits.h"
#include "format/near_misses.h"

/* Text formats are told by their first lines, which may follow a long header. */
enum { LARGEST_HEAD = 4 << 20 };

/* Among equal matches the first wins, so the formats with the least shape come last. */
static const struct importer *const importers[] = {
    &wick_file_importer,   &perf_data_importer, &ctf_importer,        &jfr_importer,
    &trace_importer,       &firefox_importer,   &speedscope_importer, &cpuprofile_importer,
    &perf_script_importer, &bpftrace_importer,  &bcc_importer,        &dtrace_importer,
    &backtraces_importer,  &pprof_importer,     &folded_importer,     &plain_stacks_importer,
};

struct error *importer_named(const char *name, const struct importer **importer)
{
    cleanup_buffer struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(importers); i++) {
        *importer = importers[i];
        if (string_equal(name, importers[i]->name))
            return NULL;
        buffer_printf(&names, "%s%s", i ? ", " : "", importers[i]->name);
    }
    return error_create(ERROR_USAGE, "there is no input format '%s'; use one of: %s", name,
                        buffer_string(&names));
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
    enum cause cause = describe_unknown_head(head, &message);
    buffer_append_string(&message, "; wick reads");
    for (size_t i = 0; i < ARRAY_SIZE(importers); i++)
        buffer_printf(&message, "%s %s", i ? "," : "", importers[i]->title);
    return error_because(
        cause, error_create(ERROR_INPUT, "%s is %s", input_name(input), buffer_string(&message)));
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
        const char *foreign = describe_foreign_format(&head);
        if (foreign)
            return error_create(ERROR_INPUT, "%s is %s", input_name(input), foreign);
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
