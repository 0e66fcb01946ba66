#include "cli/bench/bench_flags.h"

static int run(const struct invocation *invocation)
{
    cleanup_bench_flags struct bench_flags flags = {0};
    cleanup_bench_results struct bench_results results = {0};
    struct error *error = bench_flags_init(&flags, invocation, BENCH_COMPARE);
    size_t count = flags.revision_count;
    if (!error && count > 2)
        error =
            error_create(ERROR_USAGE, "name at most two commits; a command to time goes after --");
    if (!error)
        error = bench_compare(&flags.options, count > 0 ? flags.revisions[0] : NULL,
                              count > 1 ? flags.revisions[1] : NULL, &results);
    return error ? exit_status_of(error) : bench_conclude(&flags, invocation, &results);
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', "FILE", "write a graph (.svg, .html, .folded) or Markdown (.md)",
         .repeatable = true},
        {"markdown", 0, NULL, "print Markdown, for a pull request"},
        {"open", 0, NULL, "show the differential graph in the viewer"},
        {0},
    },
};

const struct command bench_compare_command = {
    .name = "bench compare",
    .operands = "[OLD [NEW]] [-- CMD...]",
    .summary = "Say whether a change made it faster, and in which function.",
    .description = "Builds two commits in checkouts of their own, times them in turns until the "
                   "difference is clear, and profiles both. OLD is HEAD and NEW the working tree, "
                   "unless they are given. Either may be \".\" for the working tree or \":staged\" "
                   "for what is staged. Your files, index, branches and stash are never touched.",
    .examples =
        {
            {"wick bench compare", "What the uncommitted changes do."},
            {"wick bench compare main...HEAD --markdown", "A branch against where it left main."},
            {"wick bench compare v1.0 v1.1 --build make -- ./bench parse", "Without wick.json."},
            {"wick bench compare --bench parse -o diff.svg", "With the differential flame graph."},
        },
    .groups = {&bench_option_group, &options},
    .run = run,
};
