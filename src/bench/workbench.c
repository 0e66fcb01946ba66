#include "bench/workbench.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "bench/checkout/incremental.h"

#include <sys/stat.h>

#define COMPARE_BUDGET (30 * SECOND)
enum { SAVED_CONFIG_LIMIT = 4 << 20 };

static struct error *read_config(struct workbench *bench, struct buffer *bytes, bool *found)
{
    struct repository *repository = &bench->repository;
    const char *staged = NULL, *in_index = ":0:" CONFIG_NAME;
    if (bench->options->staged)
        TRY(git_ask(repository, &repository->place,
                    GIT_WORDS("rev-parse", "--verify", "--quiet", in_index), &staged));
    const char *path =
        repository_printf(repository, "%s/" CONFIG_NAME, repository->place.work_tree);
    TRY_ALLOC(path);
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    *found = staged || access(path, F_OK) == 0;
    if (staged && !is_link)
        return git_run(repository, &repository->place, GIT_WORDS("cat-file", "blob", staged), NULL,
                       bytes);
    return *found ? read_file(path, SAVED_CONFIG_LIMIT, bytes) : NULL;
}

/* A command from the command line is the only benchmark; wick.json may still say how to build. */
static struct error *load_config(struct workbench *bench)
{
    const struct bench_options *options = bench->options;
    struct config *config = &bench->config;
    cleanup_buffer struct buffer bytes = {0};
    bool found = false;
    if (!options->command || !options->build)
        TRY(read_config(bench, &bytes, &found));
    if (found)
        TRY(config_parse(buffer_string(&bytes), bytes.length, config));
    if (!options->command && !found)
        return error_create(
            ERROR_FAILED,
            "%s has no " CONFIG_NAME "; write one, such as\n"
            "    {\"build\": \"make\", \"benchmarks\": {\"parse\": {\"run\": \"./bench parse\"}}}\n"
            "or name the commands: wick bench compare --build make -- ./bench parse",
            bench->repository.place.work_tree);
    if (!options->command)
        return NULL;
    struct benchmark only = benchmark_defaults();
    TRY_ALLOC(only.name = only.run = arena_copy_string(&config->arena, options->command));
    config->discover = NULL;
    config->benchmarks.count = 0;
    TRY_ALLOC(vector_push(&config->benchmarks, only));
    return NULL;
}

static bool is_called(const char *name, const char *wanted)
{
    return string_equal(name, wanted) || (starts_with(name, BENCHMARK_PREFIX) &&
                                          string_equal(name + strlen(BENCHMARK_PREFIX), wanted));
}

bool workbench_wants(const struct workbench *bench, const char *name)
{
    const struct string_list *names = &bench->options->names;
    for (size_t i = 0; i < names->count; i++)
        if (is_called(name, names->items[i]))
            return true;
    return !names->count;
}

/* An error if a benchmark that was asked for is not among those that can be run. */
static struct error *check_names(struct workbench *bench)
{
    const struct string_list *names = &bench->options->names;
    for (size_t i = 0; i < names->count; i++) {
        cleanup_buffer struct buffer known = {0};
        bool found = false;
        vector_for_each (benchmark, &bench->config.benchmarks) {
            if (!benchmark->run)
                continue;
            found |= is_called(benchmark->name, names->items[i]);
            buffer_printf(&known, "%s%s", known.length ? ", " : "", benchmark->name);
        }
        if (!found)
            return error_create(ERROR_USAGE, "there is no benchmark \"%s\"; there are: %s",
                                names->items[i], known.length ? buffer_string(&known) : "none");
    }
    return NULL;
}

struct error *workbench_init(struct workbench *bench, const struct bench_options *options,
                             struct bench_results *results)
{
    *bench = (struct workbench){options, options->reporter, results};
    TRY(runner_init(&bench->runner));
    TRY(repository_init(&bench->repository, &bench->runner));
    TRY(load_config(bench));
    if (!bench->config.discover)
        TRY(check_names(bench));
    return cache_init(&bench->cache, &bench->runner, bench->repository.place.work_tree,
                      options->cache_bytes, options->reporter);
}

void workbench_deinit(struct workbench *bench)
{
    if (!bench->results)
        return;
    reporter_progress(bench->reporter, NULL, 0, 0);
    cache_deinit(&bench->cache);
    vector_deinit(&bench->fresh);
    bench->results->arenas[0] = bench->repository.arena;
    bench->results->arenas[1] = bench->config.arena;
    vector_deinit(&bench->config.benchmarks);
    runner_deinit(&bench->runner);
}

static struct error *discover(struct workbench *bench, struct build *build)
{
    if (build->listing)
        return NULL;
    cleanup_buffer struct buffer output = {0};
    TRY(incremental_link(build->built_at, build->checkout));
    struct error *error = workbench_shell(bench, bench->config.discover, build->checkout, &output);
    if (error)
        return error_wrap(error, "cannot list the tests of %s", build->revision.label);
    TRY_ALLOC(build->listing = arena_copy_string(&bench->repository.arena, buffer_string(&output)));
    return NULL;
}

static struct error *add_finding(struct workbench *bench, struct benchmark *benchmark)
{
    if (bench->options->metric >= 0)
        benchmark->metric = (enum metric)bench->options->metric;
    const char *work_tree = bench->repository.place.work_tree;
    const char *named = strstr(benchmark->run, work_tree);
    if (named && named[strlen(work_tree)] == '/')
        reporter_notice(bench->reporter,
                        "`%s` names a file in your work tree, which is the same for every commit; "
                        "give what is built by its relative path",
                        benchmark->run);
    struct finding finding = {benchmark->name, benchmark->metric, {bench->options->tolerance}};
    if (bench->results->kind == BENCH_CHECK) {
        finding.question.has_limit = true;
        finding.question.limit = benchmark->max_increase;
    }
    TRY_ALLOC(vector_push(&bench->results->findings, finding));
    return NULL;
}

struct error *workbench_select(struct workbench *bench, struct build *build)
{
    struct config *config = &bench->config;
    if (config->discover) {
        TRY(discover(bench, build));
        TRY(config_add_discovered(config, build->listing));
        TRY(check_names(bench));
    }
    size_t kept = 0;
    vector_for_each (benchmark, &config->benchmarks) {
        if (!workbench_wants(bench, benchmark->name))
            continue;
        if (!benchmark->run)
            return error_create(ERROR_INPUT,
                                CONFIG_NAME ", line %u: \"%s\" lacks \"run\", and `%s` does not "
                                            "list a test of that name",
                                benchmark->line, benchmark->name, config->discover);
        TRY(add_finding(bench, benchmark));
        config->benchmarks.items[kept++] = *benchmark;
    }
    config->benchmarks.count = kept;
    if (!kept)
        return error_create(ERROR_INPUT,
                            "`%s` lists no test whose name starts with \"" BENCHMARK_PREFIX
                            "\"; it must print one name on each line of its standard output",
                            config->discover);
    return NULL;
}

struct error *workbench_offers(struct workbench *bench, struct build *build,
                               const struct benchmark *benchmark, bool *offered)
{
    if (benchmark->discovered)
        TRY(discover(bench, build));
    *offered = !benchmark->discovered || listing_has(build->listing, benchmark->name);
    return NULL;
}

const char *workbench_directory(struct workbench *bench, const struct build *build)
{
    const char *prefix = bench->repository.prefix;
    return bench->options->command && *prefix
               ? repository_printf(&bench->repository, "%s/%s", build->checkout, prefix)
               : build->checkout;
}

struct race workbench_race(struct workbench *bench, const struct benchmark *benchmark,
                           uint64_t budget)
{
    return (struct race){
        .runner = &bench->runner,
        .reporter = bench->reporter,
        .benchmark = benchmark,
        .question = {bench->options->tolerance},
        .error_rate = ERROR_RATE,
        .budget = bench->options->budget ? bench->options->budget : budget,
        .limit = bench->options->budget ?: UINT64_MAX,
    };
}

struct error *workbench_enter(struct workbench *bench, struct race *race, const struct build *build)
{
    const char *directory = workbench_directory(bench, build);
    TRY_ALLOC(directory);
    if (access(directory, X_OK) != 0)
        return error_create(ERROR_FAILED, "%s has no folder %s", build->revision.label,
                            bench->repository.prefix);
    return race_enter(race, (struct contender){build->revision.label, directory, build->checkout,
                                               build->built_at});
}

struct error *workbench_note_failure(struct workbench *bench, struct error *error,
                                     struct finding *finding)
{
    if (!error || error->code != ERROR_FAILED)
        return error;
    finding->failed = true;
    finding->problem = arena_copy_string(&bench->repository.arena, error->message);
    error_destroy(error);
    TRY_ALLOC(finding->problem);
    return NULL;
}

/* Whether the build's own wick.json is there, and does not know the benchmark yet. */
static bool predates(const struct workbench *bench, const struct build *build,
                     const struct benchmark *benchmark)
{
    cleanup_free char *path = string_printf("%s/" CONFIG_NAME, build->checkout);
    cleanup_buffer struct buffer bytes = {0};
    cleanup_config struct config config = {0};
    if (bench->options->command || benchmark->discovered || !path)
        return false;
    cleanup(error_destroy_pointer) struct error *error =
        read_file(path, SAVED_CONFIG_LIMIT, &bytes);
    if (!error)
        error = config_parse(buffer_string(&bytes), bytes.length, &config);
    return !error && !config_find(&config, benchmark->name);
}

static struct error *compare(struct workbench *bench, const struct benchmark *benchmark,
                             struct build *old, const struct build *new, struct finding *finding)
{
    cleanup_race struct race race = workbench_race(bench, benchmark, COMPARE_BUDGET);
    race.question = finding->question;
    bool offered = false;
    TRY(workbench_offers(bench, old, benchmark, &offered));
    reporter_notice(bench->reporter, "timing %s", benchmark->name);
    struct error *error = offered ? workbench_enter(bench, &race, old) : NULL;
    if (!offered || (error && error->code == ERROR_FAILED && predates(bench, old, benchmark))) {
        error_destroy(error);
        TRY(workbench_enter(bench, &race, new));
        TRY_ALLOC(finding->problem = repository_printf(&bench->repository, "it is new since %s",
                                                       old->revision.label));
        return NULL;
    }
    TRY(error);
    TRY(workbench_enter(bench, &race, new));
    TRY(race_run(&race));
    finding->comparison = race.comparisons.items[0];
    return NULL;
}

struct error *workbench_compare(struct workbench *bench, const struct benchmark *benchmark,
                                struct build *old, const struct build *new, struct finding *finding)
{
    finding->old = old->revision;
    finding->new = new->revision;
    return workbench_note_failure(bench, compare(bench, benchmark, old, new, finding), finding);
}
