/* wick.json. docs/benchmarks.md describes it. */
#pragma once

#include "base/arena.h"
#include "bench/cost.h"

#define CONFIG_NAME "wick.json"
#define BENCHMARK_PREFIX "bench:"

struct benchmark {
    const char *name;
    const char *run; /* a shell command; NULL in settings that wait for a discovered test */
    const char *reference;
    unsigned line, reference_line; /* in the file, or 0 */
    double max_increase;           /* 0.05 for 5% */
    enum metric metric;
    bool discovered;
};

typedef VECTOR(struct benchmark) benchmark_vector;

/* A zeroed config has no build command and no benchmarks. */
struct config {
    const char *build, *discover, *run_test; /* or NULL */
    bool incremental;
    struct benchmark defaults;
    benchmark_vector benchmarks;
    struct arena arena;
};

/* The settings of a benchmark for which nothing is said. */
struct benchmark benchmark_defaults(void);

/* BYTES are the file as it was saved. Call config_deinit whatever this gives. */
must_check struct error *config_parse(const char *bytes, size_t size, struct config *config);
void config_deinit(struct config *config);
#define cleanup_config cleanup(config_deinit)

/* The benchmark with this name, or NULL. */
struct benchmark *config_find(const struct config *config, const char *name);
/* Adds the benchmarks among the tests that the `discover` command printed. */
must_check struct error *config_add_discovered(struct config *config, const char *listing);
/* Whether the `discover` command printed this test. */
bool listing_has(const char *listing, const char *name);

/* Reads "5%" or "2.5 %" as 0.05 or 0.025. */
bool parse_percentage(const char *text, double *share);
