#include "cli/bench/bench_flags.h"

#include "base/text.h"
#include "bench/checkout/cache.h"
#include "tui/viewer.h"

const struct option_group bench_option_group = {
    "Benchmarks",
    (const struct option_row[]){
        {"bench", 0, "NAME", "only this benchmark of wick.json", .repeatable = true},
        {"build", 0, "CMD", "the shell command that builds a checkout (default: wick.json's)"},
        {"metric", 0, "METRIC", "what the verdict is about (default: wall)", METRIC_CHOICES},
        {"budget", 0, "TIME", "how long to time each benchmark at most (default: 30s)"},
        {"tolerance", 0, "PERCENT", "a change below this counts as the same (default: 5%)"},
        {"event", 'e', "EVENT", "what to profile, as for `wick record` (default: cpu)"},
        {"no-profile", 0, NULL, "only take times"},
        {"rebuild", 0, NULL, "build again what is in the cache"},
        {"cache-size", 0, "SIZE", "how much of old builds to keep (default: 2GB)"},
        {"json", 0, NULL, "print one JSON object"},
        {"ascii", 0, NULL, "print plain ASCII"},
        {0},
    },
};

bool is_markdown(const char *path)
{
    return ends_with(path, ".md");
}

static struct error *check_output(const char *path, enum bench_kind kind)
{
    static const char *const endings[] = {
        [BENCH_RUN] = ".wick, .svg, .html or another ending of `wick export`",
        [BENCH_COMPARE] = ".svg, .html, .folded or .md",
        [BENCH_CHECK] = ".svg, .html, .folded or .md",
        [BENCH_HISTORY] = ".svg",
    };
    const struct exporter *exporter = exporter_for_path(path);
    bool suits = is_markdown(path) || (exporter && exporter->write_tree);
    if (kind == BENCH_RUN || kind == BENCH_HISTORY)
        suits = kind == BENCH_RUN ? exporter != NULL : ends_with(path, ".svg");
    if (!suits)
        return error_create(ERROR_USAGE, "-o %s: the name must end in %s", path, endings[kind]);
    cleanup_output struct output trial = {0};
    return output_open(path, NULL, &trial);
}

/* One word is a line for the shell, as it would stand in wick.json; several are a program's. */
static struct error *read_command(struct bench_flags *flags, const struct invocation *invocation)
{
    const char *const *words = invocation->operands.items;
    size_t count = invocation->operands.count;
    flags->revisions = words;
    flags->revision_count = MIN(invocation->before_dashes, count);
    if (invocation->before_dashes == SIZE_MAX)
        return NULL;
    if (flags->revision_count == count || !*words[flags->revision_count])
        return error_create(ERROR_USAGE, "name the command to time after --");
    if (flags->names.count)
        return error_create(ERROR_USAGE, "give either --bench or a command after --, not both");
    for (size_t i = flags->revision_count; i < count; i++) {
        buffer_append_string(&flags->command, flags->command.length ? " " : "");
        if (flags->revision_count + 1 == count)
            buffer_append_string(&flags->command, words[i]);
        else
            text_append_shell(&flags->command, words[i]);
    }
    flags->options.command = buffer_string(&flags->command);
    return buffer_check(&flags->command);
}

static struct error *check_outputs(const struct bench_flags *flags,
                                   const struct invocation *invocation, enum bench_kind kind)
{
    bool needs_profile = option_given(invocation, "open");
    if (needs_profile && !viewer_is_possible())
        return error_create(ERROR_USAGE, "--open needs a terminal; write a file with -o instead");
    if (option_given(invocation, "json") && option_given(invocation, "markdown"))
        return error_create(ERROR_USAGE, "--json and --markdown both use standard output; write "
                                         "the Markdown with -o FILE.md");
    for (size_t i = 0; i < flags->outputs.count; i++) {
        TRY(check_output(flags->outputs.items[i], kind));
        needs_profile |= kind != BENCH_HISTORY && !is_markdown(flags->outputs.items[i]);
    }
    if (needs_profile && flags->options.no_profile)
        return error_create(ERROR_USAGE, "a graph needs profiles; leave --no-profile out");
    return NULL;
}

struct error *bench_flags_init(struct bench_flags *flags, const struct invocation *invocation,
                               enum bench_kind kind)
{
    *flags = (struct bench_flags){
        .options = {.build = option_value(invocation, "build"),
                    .reference = option_value(invocation, "reference"),
                    .metric = option_choice(invocation, "metric"),
                    .tolerance = DEFAULT_TOLERANCE,
                    .cache_bytes = CACHE_DEFAULT_BYTES,
                    .rebuild = option_given(invocation, "rebuild"),
                    .no_profile = option_given(invocation, "no-profile"),
                    .bisect = option_given(invocation, "bisect"),
                    .staged = option_given(invocation, "staged"),
                    .event = option_value(invocation, "event"),
                    .reporter = &flags->console.reporter},
    };
    console_init(&flags->console);
    struct bench_options *options = &flags->options;
    TRY(option_values(invocation, "bench", &flags->names));
    TRY(option_values(invocation, "output", &flags->outputs));
    options->names = (struct string_list){flags->names.items, flags->names.count};
    TRY(option_size(invocation, "cache-size", &options->cache_bytes));
    TRY(option_duration(invocation, "budget", &options->budget));
    if (option_given(invocation, "budget") && !options->budget)
        return error_create(ERROR_USAGE, "--budget must be more than 0, such as 30s");
    const char *tolerance = option_value(invocation, "tolerance");
    if (tolerance && (!parse_percentage(tolerance, &options->tolerance) || options->tolerance <= 0))
        return error_create(ERROR_USAGE, "--tolerance is \"%s\"; write a percentage such as 2%%",
                            tolerance);
    TRY(read_command(flags, invocation));
    return check_outputs(flags, invocation, kind);
}

void bench_flags_deinit(struct bench_flags *flags)
{
    if (flags->options.reporter)
        console_deinit(&flags->console);
    vector_deinit(&flags->names);
    vector_deinit(&flags->outputs);
    buffer_deinit(&flags->command);
}
