#include "cli/bench/bench_flags.h"

static int run(const struct invocation *invocation)
{
    cleanup_bench_flags struct bench_flags flags = {0};
    cleanup_bench_results struct bench_results results = {0};
    struct error *error = bench_flags_init(&flags, invocation, BENCH_HISTORY);
    if (!error && flags.revision_count != 1)
        error = error_create(ERROR_USAGE, "name one range of commits, such as HEAD~10..HEAD");
    if (!error)
        error = bench_history(&flags.options, flags.revisions[0], &results);
    return error ? exit_status_of(error) : bench_conclude(&flags, invocation, &results);
}

static const struct option_group options = {
    "History",
    (const struct option_row[]){
        {"bisect", 0, NULL, "find the steps without building every commit"},
        {"output", 'o', "FILE", "write the chart as SVG", .repeatable = true},
        {0},
    },
};

const struct command bench_history_command = {
    .name = "bench history",
    .operands = "RANGE [-- CMD...]",
    .summary = "Chart a range of commits, and name those where the time stepped.",
    .description = "Builds and times each commit of RANGE along first parents, and the one before "
                   "them. Names each commit where the time stepped, and the function responsible. "
                   "A commit that does not build is marked and passed over.",
    .examples =
        {
            {"wick bench history v1.0..HEAD", "Which commit since v1.0 made it slower."},
            {"wick bench history v1.0..HEAD --bisect", "The same, with few builds."},
            {"wick bench history HEAD~20.. --bench parse -o history.svg",
             "The last 20, as a picture too."},
        },
    .groups = {&bench_option_group, &options},
    .run = run,
};
