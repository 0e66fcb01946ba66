#include "tui/search.h"

#include "tui/layout.h"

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
    return pattern_create(buffer_string(&search->expression), false, &search->pattern);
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

static struct error *weigh_matches(struct matches *matches, const struct tree *tree)
{
    cleanup_free bool *covered = calloc(tree->nodes.count, sizeof(*covered));
    TRY_ALLOC(covered);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.items[id];
        covered[id] = covered[node->parent];
        if (!matches->by_function.items[node->function])
            continue;
        uint64_t old = tree->old_total ? tree->old_total[id] : 0;
        if (old || tree->total[id])
            TRY_ALLOC(vector_push(&matches->nodes, id));
        if (!covered[id]) {
            matches->weight += tree->total[id];
            matches->old_weight += old;
        }
        covered[id] = true;
    }
    return NULL;
}

struct error *matches_update(struct matches *matches, const struct search *search,
                             const struct tree *tree, uint64_t tree_revision,
                             uint64_t weight_revision)
{
    if (matches->search_revision != search->revision || matches->tree_revision != tree_revision) {
        matches->by_function.count = matches->nodes.count = 0;
        TRY_ALLOC(
            vector_resize(&matches->by_function, search->pattern ? tree->functions.count : 0));
        for (size_t i = 1; i < matches->by_function.count; i++)
            matches->by_function.items[i] =
                pattern_matches(search->pattern, tree->functions.items[i].name);
    } else if (matches->weight_revision == weight_revision) {
        return NULL;
    }
    matches->search_revision = search->revision;
    matches->tree_revision = tree_revision;
    matches->weight_revision = weight_revision;
    matches->nodes.count = matches->weight = matches->old_weight = 0;
    return search->pattern ? weigh_matches(matches, tree) : NULL;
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
