#include "tui/input/search.h"

#include "tui/draw/layout.h"

void append_literal(struct buffer *expression, const char *text)
{
    for (; *text; text++) {
        if (strchr(".[()*+?{|^$\\", *text))
            buffer_append_byte(expression, '\\');
        buffer_append_byte(expression, *text);
    }
}

static bool has_capital(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at >= 'A' && *at <= 'Z' && (at == text || at[-1] != '\\'))
            return true;
    return false;
}

static struct error *compile(struct search *search, const char *text, bool literally)
{
    buffer_clear(&search->expression);
    if (!has_capital(text) && !starts_with(text, "(?i)"))
        buffer_append_string(&search->expression, "(?i)");
    (literally ? append_literal : buffer_append_string)(&search->expression, text);
    TRY(buffer_check(&search->expression));
    return pattern_create(buffer_string(&search->expression), &search->pattern);
}

struct error *search_set(struct search *search, const char *text)
{
    pattern_destroy(TAKE(search->pattern));
    search->revision++;
    if (!*text)
        return NULL;
    error_destroy(compile(search, text, false));
    return search->pattern ? NULL : compile(search, text, true);
}

void search_deinit(struct search *search)
{
    pattern_destroy(TAKE(search->pattern));
    buffer_deinit(&search->expression);
}

/* This has no branch that depends on the names: on a large tree, guessing those took most time. */
static struct error *weigh_matches(struct matches *matches, const struct tree *tree)
{
    size_t count = tree->nodes.count, found = 0;
    cleanup_free uint8_t *covered = calloc(count, sizeof(*covered));
    TRY_ALLOC(covered && vector_reserve(&matches->nodes, count));
    const struct node *nodes = tree->nodes.items;
    const uint8_t *by_function = matches->by_function.items;
    const uint64_t *total = tree->total, *old_total = tree->old_total;
    uint32_t *list = matches->nodes.items;
    uint64_t weight = 0, old_weight = 0;
    for (uint32_t id = 1; id < count; id++) {
        uint8_t matched = by_function[nodes[id].function], inherited = covered[nodes[id].parent];
        uint64_t old = old_total ? old_total[id] : 0;
        covered[id] = matched | inherited;
        weight += total[id] * (matched > inherited);
        old_weight += old * (matched > inherited);
        list[found] = id;
        found += matched & ((old | total[id]) != 0);
    }
    matches->nodes.count = found;
    matches->weight = weight;
    matches->old_weight = old_weight;
    return NULL;
}

static struct error *match_functions(struct matches *matches, const struct search *search,
                                     const struct tree *tree)
{
    matches->by_function.count = 0;
    TRY_ALLOC(vector_resize(&matches->by_function, search->pattern ? tree->functions.count : 0));
    for (size_t i = 1; i < matches->by_function.count; i++) {
        bool found;
        TRY(pattern_match(search->pattern, tree->functions.items[i].name, &found));
        matches->by_function.items[i] = found;
    }
    return NULL;
}

struct error *matches_update(struct matches *matches, const struct search *search,
                             const struct tree *tree, uint64_t tree_revision,
                             uint64_t weight_revision)
{
    bool same_names =
        matches->search_revision == search->revision && matches->tree_revision == tree_revision;
    if (same_names && matches->weight_revision == weight_revision)
        return NULL;
    matches->search_revision = search->revision;
    matches->tree_revision = tree_revision;
    matches->weight_revision = weight_revision;
    matches->nodes.count = matches->weight = matches->old_weight = 0;
    struct error *error = same_names ? NULL : match_functions(matches, search, tree);
    matches->failed = error || (same_names && matches->failed);
    if (matches->failed)
        matches->by_function.count = 0;
    return search->pattern && !matches->failed ? weigh_matches(matches, tree) : error;
}

void matches_deinit(struct matches *matches)
{
    vector_deinit(&matches->by_function);
    vector_deinit(&matches->nodes);
}

struct ranked {
    uint32_t node;
    double weight;
};

static struct ranked rank_of(const struct tree *tree, uint32_t node)
{
    return (struct ranked){node, node_weight(tree, node, MEASURE_BOTH)};
}

static bool precedes(struct ranked a, struct ranked b, bool forward)
{
    int order = COMPARE(b.weight, a.weight);
    order = order ? order : COMPARE(a.node, b.node);
    return forward ? order < 0 : order > 0;
}

uint32_t matches_step(const struct matches *matches, const struct tree *tree, uint32_t node,
                      bool forward, size_t *rank)
{
    bool on_match = matches_function(matches, tree->nodes.items[node].function);
    struct ranked current = rank_of(tree, node), first = {0}, next = {0};
    size_t passed = 0;
    vector_for_each (match, &matches->nodes) {
        struct ranked candidate = rank_of(tree, *match);
        if (!first.node || precedes(candidate, first, forward))
            first = candidate;
        if (!on_match || !precedes(current, candidate, forward))
            passed++;
        else if (!next.node || precedes(candidate, next, forward))
            next = candidate;
    }
    passed = next.node ? passed : 0;
    *rank = forward ? passed + 1 : matches->nodes.count - passed;
    return next.node ? next.node : first.node;
}
