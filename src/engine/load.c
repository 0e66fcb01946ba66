#include "engine/load.h"

#include "format/import.h"
#include "model/copy.h"

static struct error *load_one(const char *path, const struct load_options *options,
                              struct profile **result)
{
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(profile_create(&profile));
    TRY(input_open(path, &(struct input_options){.reporter = options->reporter}, &input));
    TRY(import_run(&(struct import){input, profile, &options->symbols, options->reporter}, NULL));
    *result = TAKE(profile);
    return NULL;
}

/* Among several inputs, a problem must say which one it is about. */
static void name_problems(struct profile *profile, const char *path)
{
    cleanup_buffer struct buffer text = {0};
    vector_for_each (problem, &profile->problems) {
        buffer_clear(&text);
        buffer_printf(&text, "%s: %s", path, profile_string(profile, problem->what));
        problem->key = problem->what = profile_intern_string(profile, buffer_string(&text));
    }
}

struct error *load_profiles(const char *const *paths, size_t count,
                            const struct load_options *options, struct profile **result)
{
    if (count == 1)
        return load_one(paths[0], options, result);
    cleanup(profile_destroy_pointer) struct profile *merged = NULL;
    TRY(profile_create(&merged));
    for (size_t i = 0; i < count; i++) {
        cleanup(profile_destroy_pointer) struct profile *profile = NULL;
        TRY(load_one(paths[i], options, &profile));
        name_problems(profile, paths[i]);
        struct error *error = profile_merge(merged, profile);
        if (error)
            return error_wrap(error, "%s", paths[i]);
    }
    *result = TAKE(merged);
    return NULL;
}
