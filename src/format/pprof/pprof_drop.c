#include "format/pprof/pprof_drop.h"

#include "base/buffer.h"

static struct error *compile_whole(const char *expression, struct pattern **pattern)
{
    if (!*expression)
        return NULL;
    cleanup_free char *whole = string_printf("^(?:%s)$", expression);
    TRY_ALLOC(whole);
    return pattern_create_perl(whole, pattern);
}

struct error *drop_rule_init(struct drop_rule *rule, struct profile *profile, const char *drop,
                             const char *keep)
{
    struct error *error = compile_whole(drop, &rule->drop);
    if (!error && rule->drop)
        error = compile_whole(keep, &rule->keep);
    if (!error || error->code == ERROR_NO_MEMORY)
        return error;
    error_destroy(error);
    drop_rule_deinit(rule);
    profile_set_problem(profile, "drop_frames",
                        "the file's drop_frames or keep_frames is not a regular expression, so "
                        "every frame is shown",
                        "correct it in the program that wrote the file");
    return NULL;
}

void drop_rule_deinit(struct drop_rule *rule)
{
    pattern_destroy(TAKE(rule->drop));
    pattern_destroy(TAKE(rule->keep));
    map_deinit(&rule->verdicts);
}

/* Where the parameter list starts, or else the name's length. */
static size_t length_without_parameters(const char *name)
{
    const char *at = name;
    while (*(at = strchrnul(at, '(')) && (starts_with(at, "(anonymous namespace)") ||
                                          (at - name >= 8 && starts_with(at - 8, "operator()"))))
        at++;
    return (size_t)(at - name);
}

/* profile.proto says that the whole name must match, and pprof matches it without parameters. */
static struct error *match_function(struct pattern *pattern, const char *name, bool *found)
{
    *found = false;
    if (!pattern || !*name)
        return NULL;
    TRY(pattern_match(pattern, name, found));
    size_t length = length_without_parameters(name);
    if (*found || !name[length])
        return NULL;
    cleanup_free char *bare = strndup(name, length);
    TRY_ALLOC(bare);
    return pattern_match(pattern, bare, found);
}

static struct error *applies_to(struct drop_rule *rule, const char *function, bool *applies)
{
    bool kept = false;
    struct error *error = match_function(rule->drop, function, applies);
    if (!error && *applies)
        error = match_function(rule->keep, function, &kept);
    *applies &= !kept;
    if (!error)
        return NULL;
    error->code = error->code == ERROR_USAGE ? ERROR_INPUT : error->code;
    return error_wrap(error, "the file's drop_frames or keep_frames");
}

struct error *drop_rule_judge(struct drop_rule *rule, const struct profile *profile, uint32_t name)
{
    bool applies;
    if (!rule->drop || map_find(&rule->verdicts, name))
        return NULL;
    TRY(applies_to(rule, profile_string(profile, name), &applies));
    TRY_ALLOC(map_set(&rule->verdicts, name, applies));
    return NULL;
}

enum dropped drop_rule_cut(const struct drop_rule *rule, const struct frame *frames, size_t *count)
{
    for (size_t i = 0; i < *count; i++) {
        const uint64_t *applies = map_find(&rule->verdicts, frames[i].name);
        if (!applies || !*applies)
            continue;
        if (!i)
            return DROPPED_ALL;
        *count = i;
        return DROPPED_INLINED;
    }
    return DROPPED_NOTHING;
}
