#include "query/diff/match.h"

#include "query/diff/stable_name.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

enum { RUST_HASH_DIGITS = 16 };

struct matcher {
    struct view *const *views;
    enum grouping group;
    bool one_profile;                      /* so pids and addresses mean the same on both sides */
    bool go;                               /* where main.cold is a function of its own */
    bool annotated[SIDE_COUNT];            /* some name ends in _[k] or its like */
    struct string_table given[SIDE_COUNT]; /* every name as it stands */
    /* Names that the other side lacks: without places, and if it lacks that too, without lines. */
    struct string_table placeless[SIDE_COUNT], lineless[SIDE_COUNT];
    struct string_table lone_tasks[SIDE_COUNT]; /* roots that the other side lacks, without ids */
    struct string_table rebuilt;                /* modules whose code differs between the sides */
};

static bool table_has(const struct string_table *table, const char *text)
{
    return string_table_find(table, text, strlen(text)) != 0;
}

static bool has_ending(const char *name, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length > size && memcmp(name + length - size, ending, size) == 0;
}

/* LENGTH without the characters of SET at its end. */
static size_t trim(const char *name, size_t length, const char *set)
{
    while (length && strchr(set, name[length - 1]))
        length--;
    return length;
}

/* LENGTH without a last " [clone .x]" or " (.x)", as demanglers write suffixes. */
static size_t without_demangled_suffix(const char *name, size_t length)
{
    const char *opening = NULL;
    if (has_ending(name, length, "]"))
        opening = " [clone .";
    else if (has_ending(name, length, ")"))
        opening = " (.";
    if (!opening)
        return length;
    const char *bracket = memrchr(name, opening[1], length);
    return bracket && bracket > name + 1 && starts_with(bracket - 1, opening)
               ? (size_t)(bracket - 1 - name)
               : length;
}

static size_t without_one_suffix(const char *name, size_t length, bool go)
{
    static const char *const numbered[] = {".isra.",   ".constprop.",  ".part.",
                                           ".cold.",   ".llvm.",       ".lto_priv.",
                                           ".__uniq.", ".localalias.", ".specialized."};
    static const char *const plain[] = {".cold", ".localalias"};
    size_t stem = trim(name, length, DIGITS "ABCDEF");
    for (size_t i = 0; stem < length && i < ARRAY_SIZE(numbered); i++)
        if (has_ending(name, stem, numbered[i]) && !go)
            return stem - strlen(numbered[i]);
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
        if (has_ending(name, length, plain[i]) && !go)
            return length - strlen(plain[i]);
    if (length > RUST_HASH_DIGITS && trim(name, length, HEX_DIGITS) == length - RUST_HASH_DIGITS &&
        has_ending(name, length - RUST_HASH_DIGITS, "::h"))
        return length - RUST_HASH_DIGITS - strlen("::h");
    return without_demangled_suffix(name, length);
}

static size_t without_suffixes(const char *name, size_t length, bool go)
{
    for (size_t shorter; (shorter = without_one_suffix(name, length, go)) < length;)
        length = shorter;
    return length;
}

/* The length of NAME without _[k] or its like. */
static size_t without_annotation(const char *name)
{
    size_t length = strlen(name);
    return length > 4 && name[length - 1] == ']' && starts_with(name + length - 4, "_[")
               ? length - 4
               : length;
}

bool name_is_split_off(const char *name)
{
    return strstr(name, ".part.") || strstr(name, ".cold");
}

/* The length of NAME without "-PID", "-PID/TID" or " (PID)". */
static size_t without_ids(const char *name)
{
    size_t length = strlen(name);
    bool bracketed = has_ending(name, length, ")");
    size_t end = length - bracketed, stem = trim(name, end, DIGITS "/?");
    const char *opening = bracketed ? " (" : "-";
    return stem < end && has_ending(name, stem, opening) ? stem - strlen(opening) : length;
}

/* The length of the module's name in "module+0x1a2b", or 0 for any other name. */
static size_t unnamed_module_length(const char *name, size_t length)
{
    size_t stem = trim(name, length, HEX_DIGITS);
    return stem < length && has_ending(name, stem, "+0x") ? stem - strlen("+0x") : 0;
}

/* The stable form of a name that the other side lacks, in SCRATCH. */
static const char *loosen(const struct matcher *matcher, const char *name, enum looseness looseness,
                          struct buffer *scratch)
{
    buffer_clear(scratch);
    append_stable_name(scratch, name, without_suffixes(name, without_annotation(name), matcher->go),
                       looseness);
    return buffer_string(scratch);
}

/* A line tells two nameless functions apart, so it goes only where that finds a partner. */
static void append_lone_name(const struct matcher *matcher, int side, const char *name,
                             struct buffer *matched)
{
    if (!table_has(&matcher->placeless[!side], loosen(matcher, name, WITHOUT_PLACES, matched)) &&
        !table_has(&matcher->lineless[!side], loosen(matcher, name, WITHOUT_LINES, matched)))
        loosen(matcher, name, WITHOUT_PLACES, matched);
}

static void append_code_name(const struct matcher *matcher, int side,
                             const struct function *function, struct buffer *matched)
{
    const char *name = function->name;
    size_t length = without_annotation(name), module = unnamed_module_length(name, length);
    bool unnamed = module || function->flags & FRAME_UNNAMED;
    if (unnamed && function->kind == FRAME_JIT && !matcher->one_profile) {
        buffer_append_string(matched, "[unnamed JIT code]");
    } else if (module && string_table_find(&matcher->rebuilt, name, module)) {
        /* An offset in one build says nothing of the same offset in another. */
        buffer_append(matched, name, module);
        buffer_append_string(matched, "+0x*");
    } else if (matcher->one_profile || table_has(&matcher->given[!side], name)) {
        loosen(matcher, name, WITHOUT_COUNTERS, matched);
    } else {
        append_lone_name(matcher, side, name, matched);
    }
    /* Folded text may have marks that the other side's format lacks. */
    if (matcher->annotated[!side])
        buffer_append_string(matched, name + length);
}

static void append_name(const struct matcher *matcher, int side, const struct function *function,
                        bool at_root, struct buffer *matched)
{
    const char *name = function->name;
    bool has_ids = matcher->group == GROUP_PROCESS || matcher->group == GROUP_THREAD ||
                   matcher->group == GROUP_TREE;
    bool is_lone_root = function->kind == FRAME_GROUP && !matcher->one_profile &&
                        !table_has(&matcher->given[!side], name);
    if (is_lone_root && matcher->group == GROUP_FILE)
        append_stable_file_name(matched, name);
    else if (is_lone_root && matcher->group == GROUP_LOCK)
        append_stable_name(matched, name, strlen(name), WITHOUT_PLACES);
    else if (function->kind == FRAME_GROUP)
        buffer_append(matched, name,
                      has_ids && !matcher->one_profile ? without_ids(name) : strlen(name));
    else if (at_root && !table_has(&matcher->given[!side], name) &&
             string_table_find(&matcher->lone_tasks[!side], name, without_ids(name)) &&
             without_ids(name) < strlen(name))
        buffer_append(matched, name, without_ids(name));
    else
        append_code_name(matcher, side, function, matched);
}

/* 0 if nothing tells which build the module is. */
static uint64_t build_of(const struct module *module, bool by_build_id)
{
    if (!by_build_id)
        return module->identity;
    /* perf pads short build ids with zeros. */
    size_t size = module->build_id_size;
    while (size && !module->build_id[size - 1])
        size--;
    return size ? hash_bytes(module->build_id, size) : 0;
}

/* Notes each module name that stands, anywhere in the two profiles, for two different builds. */
static struct error *find_rebuilt(struct matcher *matcher, bool by_build_id)
{
    cleanup(string_table_deinit) struct string_table seen = {0};
    cleanup(map_deinit) struct map builds = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = matcher->views[side]->profile;
        for (uint32_t id = 1; id < profile->modules.count; id++) {
            const struct module *module = &profile->modules.items[id];
            const char *name = profile_module_name(profile, id);
            uint64_t build = build_of(module, by_build_id);
            if (!build || (!by_build_id && module->build_id_size))
                continue;
            uint64_t *first = map_insert(&builds, string_table_intern(&seen, name, strlen(name)));
            TRY_ALLOC(first && !seen.failed);
            if (*first && *first != build)
                string_table_intern(&matcher->rebuilt, name, strlen(name));
            *first = build;
        }
    }
    TRY_ALLOC(!matcher->rebuilt.failed);
    return NULL;
}

/* Fills `placeless` for both sides, or after that `lineless`. */
static struct error *list_lone_names(struct matcher *matcher, enum looseness looseness)
{
    cleanup_buffer struct buffer loose = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct string_table *table =
            looseness == WITHOUT_LINES ? &matcher->lineless[side] : &matcher->placeless[side];
        vector_for_each (function, &matcher->views[side]->tree->functions) {
            const char *name = function->name;
            if (table_has(&matcher->given[!side], name) ||
                (looseness == WITHOUT_LINES &&
                 table_has(&matcher->placeless[!side],
                           loosen(matcher, name, WITHOUT_PLACES, &loose))))
                continue;
            name = loosen(matcher, name, looseness, &loose);
            string_table_intern(table, name, strlen(name));
        }
        TRY_ALLOC(!table->failed);
    }
    return buffer_check(&loose);
}

static struct error *survey(struct matcher *matcher)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        vector_for_each (function, &matcher->views[side]->tree->functions) {
            size_t length = strlen(function->name);
            string_table_intern(&matcher->given[side], function->name, length);
            matcher->annotated[side] |= without_annotation(function->name) < length;
        }
        TRY_ALLOC(!matcher->given[side].failed);
        matcher->go |= table_has(&matcher->given[side], "main.main") ||
                       table_has(&matcher->given[side], "runtime.main");
    }
    if (matcher->one_profile)
        return NULL;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct tree *tree = matcher->views[side]->tree;
        for (uint32_t node = tree->nodes.items[0].first_child; node;
             node = tree->nodes.items[node].next_sibling) {
            const char *name = tree_function(tree, node)->name;
            if (!table_has(&matcher->given[!side], name))
                string_table_intern(&matcher->lone_tasks[side], name, without_ids(name));
        }
        TRY_ALLOC(!matcher->lone_tasks[side].failed);
    }
    TRY(list_lone_names(matcher, WITHOUT_PLACES));
    TRY(list_lone_names(matcher, WITHOUT_LINES));
    TRY(find_rebuilt(matcher, true));
    return find_rebuilt(matcher, false);
}

static struct error *name_side(const struct matcher *matcher, int side, struct matching *matching)
{
    const struct tree *tree = matcher->views[side]->tree;
    cleanup_free bool *at_root = calloc(tree->functions.count, sizeof(*at_root));
    TRY_ALLOC(at_root && vector_resize(&matching->name_of[side], tree->functions.count));
    for (uint32_t node = tree->nodes.items[0].first_child; node;
         node = tree->nodes.items[node].next_sibling)
        at_root[tree->nodes.items[node].function] = true;
    cleanup_buffer struct buffer matched = {0};
    for (size_t id = 1; id < tree->functions.count; id++) {
        buffer_clear(&matched);
        append_name(matcher, side, &tree->functions.items[id], at_root[id], &matched);
        matching->name_of[side].items[id] =
            string_table_intern(&matching->names, buffer_string(&matched), matched.length);
    }
    TRY_ALLOC(!matching->names.failed);
    return buffer_check(&matched);
}

/* The matched name of all the tree's group frames, or 0 if they have none or several. */
static uint32_t only_group(const struct tree *tree, const u32_vector *name_of)
{
    uint32_t only = 0;
    for (size_t id = 1; id < tree->functions.count; id++) {
        if (tree->functions.items[id].kind != FRAME_GROUP)
            continue;
        if (only && only != name_of->items[id])
            return 0;
        only = name_of->items[id];
    }
    return only;
}

/* Two builds of one program often run under two names, which would part every stack. */
static struct error *join_renamed_program(const struct matcher *matcher, struct matching *matching)
{
    uint32_t only[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++)
        only[side] = only_group(matcher->views[side]->tree, &matching->name_of[side]);
    if (!only[OLD_SIDE] || !only[NEW_SIDE] || only[OLD_SIDE] == only[NEW_SIDE])
        return NULL;
    cleanup_free char *both =
        string_printf("%s->%s", string_table_text(&matching->names, only[OLD_SIDE]),
                      string_table_text(&matching->names, only[NEW_SIDE]));
    TRY_ALLOC(both);
    uint32_t joined = string_table_intern(&matching->names, both, strlen(both));
    TRY_ALLOC(joined);
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct tree *tree = matcher->views[side]->tree;
        for (size_t id = 1; id < tree->functions.count; id++)
            if (tree->functions.items[id].kind == FRAME_GROUP)
                matching->name_of[side].items[id] = joined;
    }
    return NULL;
}

static void matcher_deinit(struct matcher *matcher)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        string_table_deinit(&matcher->given[side]);
        string_table_deinit(&matcher->placeless[side]);
        string_table_deinit(&matcher->lineless[side]);
        string_table_deinit(&matcher->lone_tasks[side]);
    }
    string_table_deinit(&matcher->rebuilt);
}

struct error *matching_init(struct matching *matching, struct view *const views[SIDE_COUNT],
                            const struct view_options *options)
{
    *matching = (struct matching){0};
    cleanup(matcher_deinit) struct matcher matcher = {
        .views = views,
        .group = options->group,
        .annotated = {options->annotate, options->annotate},
        .one_profile = views[OLD_SIDE]->profile == views[NEW_SIDE]->profile,
    };
    TRY(survey(&matcher));
    for (int side = 0; side < SIDE_COUNT; side++)
        TRY(name_side(&matcher, side, matching));
    return join_renamed_program(&matcher, matching);
}

void matching_deinit(struct matching *matching)
{
    string_table_deinit(&matching->names);
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_deinit(&matching->name_of[side]);
}
