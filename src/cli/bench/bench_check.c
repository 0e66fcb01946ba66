#include "cli/bench/bench_flags.h"

static int run(const struct invocation *invocation)
{
    cleanup_bench_flags struct bench_flags flags = {0};
    cleanup_bench_results struct bench_results results = {0};
    struct error *error = bench_flags_init(&flags, invocation, BENCH_CHECK);
    if (!error && invocation->operands.count)
        error = error_create(ERROR_USAGE,
                             "`wick bench check` takes its commands from wick.json; name another "
                             "commit with --reference, or use `wick bench compare`");
    if (!error)
        error = bench_check(&flags.options, &results);
    return error ? exit_status_of(error) : bench_conclude(&flags, invocation, &results);
}

static const struct option_group options = {
    "Checking",
    (const struct option_row[]){
        {"staged", 0, NULL, "check what is staged instead of the working tree"},
        {"reference", 0, "COMMIT", "check against this commit instead of wick.json's"},
        {"output", 'o', "FILE", "write Markdown (.md), or a graph of what got slower",
         .repeatable = true},
        {"markdown", 0, NULL, "print Markdown, for a pull request"},
        {0},
    },
};

const struct command bench_check_command = {
    .name = "bench check",
    .operands = "",
    .summary = "Fail if a benchmark has gone past its limit.",
    .description =
        "Compares the working tree with the \"reference\" of each benchmark in wick.json. Exits "
        "with status 3 if the whole confidence interval of one lies above its \"max_increase\". A "
        "result that is still undecided when the budget ends is said to be so, and passes.",
    .examples =
        {
            {"wick bench check", "Gate a build."},
            {"wick bench check --reference origin/main", "Gate a pull request."},
            {"wick bench check --budget 2m -o bench.md", "Look longer, and write a summary."},
        },
    .groups = {&bench_option_group, &options},
    .run = run,
};
