/* Getting a built checkout of a revision: from the cache, from nothing, or from the last build. */
#include "bench/checkout/build_key.h"
#include "bench/checkout/incremental.h"
#include "bench/workbench.h"

struct recipe {
    struct source source;
    const char *label;
    const char *command; /* or NULL */
    const char *folder;  /* of the checkout, in which it runs */
};

struct error *workbench_shell(struct workbench *bench, const char *command, const char *directory,
                              struct buffer *output)
{
    if (access(directory, X_OK) != 0)
        return error_create(ERROR_FAILED, "it has no folder %s", bench->repository.prefix);
    struct job job = {.command = (const char *const[]){"/bin/sh", "-c", command, NULL},
                      .directory = directory,
                      .output = output,
                      .output_to_log = true};
    struct job_result result;
    TRY(runner_run(&bench->runner, &job, &result));
    return result.status ? job_failure(command, &result) : NULL;
}

static struct error *build_in(struct workbench *bench, const struct recipe *recipe,
                              const char *checkout)
{
    struct error *error = source_check_out(&recipe->source, checkout);
    if (error)
        return error_wrap(error, "cannot check out %s", recipe->label);
    cleanup_free char *directory =
        string_printf("%s%s%s", checkout, *recipe->folder ? "/" : "", recipe->folder);
    TRY_ALLOC(directory);
    if (recipe->command && (error = workbench_shell(bench, recipe->command, directory, NULL)))
        return error_wrap(error, "%s does not build", recipe->label);
    return NULL;
}

static bool may_reuse(const struct workbench *bench, struct cache_key key)
{
    return !bench->options->rebuild || cache_keys_hold(&bench->fresh, key.text);
}

/* Builds at BUILT_AT, the checkout of FOLDER, and copies the result to that of KEY. */
static struct error *build_incrementally(struct workbench *bench, const struct recipe *recipe,
                                         struct cache_key folder, struct cache_key key,
                                         const struct build *build)
{
    bool reused = false;
    TRY(incremental_begin(&bench->cache, &bench->runner, folder, may_reuse(bench, folder),
                          &reused));
    TRY_ALLOC(vector_push(&bench->fresh, folder));
    struct error *error = build_in(bench, recipe, build->built_at);
    if (error && error->code == ERROR_FAILED && reused) {
        error_destroy(error);
        reporter_notice(bench->reporter, "%s does not build on the last build; trying from nothing",
                        recipe->label);
        TRY(incremental_begin(&bench->cache, &bench->runner, folder, false, &reused));
        error = build_in(bench, recipe, build->built_at);
    }
    if (error && error->code != ERROR_FAILED)
        return error;
    TRY(error_first(error, incremental_end(&bench->cache, folder)));
    TRY(cache_begin(&bench->cache, key));
    return incremental_copy(&bench->runner, build->built_at, build->checkout);
}

static const char *lasting_checkout_path(struct workbench *bench, struct cache_key key)
{
    cleanup_free char *path = cache_checkout_path(&bench->cache, key);
    return path ? arena_copy_string(&bench->repository.arena, path) : NULL;
}

static struct error *find_or_build(struct workbench *bench, const struct recipe *recipe,
                                   struct build *result)
{
    /* An untracked file may be a source or a product, so no time for it would be right. */
    bool incremental =
        bench->config.incremental && recipe->command && !recipe->source.untracked.count;
    const struct source *source = &recipe->source;
    struct build build = *result;
    struct cache_key key, folder;
    TRY(build_key_of(source, recipe->command, recipe->folder,
                     incremental ? KEY_OF_INCREMENTAL_BUILD : KEY_OF_BUILD, &key));
    TRY_ALLOC(build.checkout = lasting_checkout_path(bench, key));
    if (incremental) {
        TRY(build_key_of(source, recipe->command, recipe->folder, KEY_OF_BUILD_FOLDER, &folder));
        TRY_ALLOC(build.built_at = lasting_checkout_path(bench, folder));
    }
    bool found = false;
    if (may_reuse(bench, key))
        TRY(cache_use(&bench->cache, key, &found));
    if (!found) {
        reporter_notice(bench->reporter, "%s %s", recipe->command ? "building" : "checking out",
                        recipe->label);
        TRY(incremental ? build_incrementally(bench, recipe, folder, key, &build)
                        : cache_begin(&bench->cache, key) ?: build_in(bench, recipe, build.checkout));
        TRY(cache_finish(&bench->cache, key));
        TRY_ALLOC(vector_push(&bench->fresh, key));
    }
    *result = build;
    return NULL;
}

struct error *workbench_build(struct workbench *bench, const struct revision *revision,
                              struct build *result)
{
    /* What is typed on the command line runs in the folder where it was typed. */
    const char *typed = bench->options->build;
    struct recipe recipe = {{&bench->repository, bench->cache.scratch, bench->reporter},
                            revision->label,
                            typed ?: bench->config.build,
                            typed ? bench->repository.prefix : ""};
    *result = (struct build){*revision};
    struct error *error = source_gather(&recipe.source, revision);
    error = error ? error_wrap(error, "cannot check out %s", revision->label)
                  : find_or_build(bench, &recipe, result);
    source_deinit(&recipe.source);
    return error;
}
