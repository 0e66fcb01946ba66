/* What the `wick bench` commands share: their options, and how their results are given out. */
#pragma once

#include "bench/bench.h"
#include "cli/view_flags.h"

extern const struct option_group bench_option_group;

struct bench_flags {
    struct console console;
    struct bench_options options;
    const char *const *revisions; /* the operands before "--" */
    size_t revision_count;
    string_vector names, outputs;
    struct buffer command;
};

/*
 * Also checks that the files of -o suit KIND and can be written, so that no measurement is lost.
 * Call bench_flags_deinit whatever this gives.
 */
must_check struct error *bench_flags_init(struct bench_flags *flags,
                                          const struct invocation *invocation,
                                          enum bench_kind kind);
void bench_flags_deinit(struct bench_flags *flags);
#define cleanup_bench_flags cleanup(bench_flags_deinit)

/* Whether -o PATH asks for Markdown. */
bool is_markdown(const char *path);

/* Prints the results, writes their files, opens the viewer if asked, and gives the exit status. */
int bench_conclude(const struct bench_flags *flags, const struct invocation *invocation,
                   const struct bench_results *results);
