#include "query/table/functions.h"

#include "base/search/ranking.h"

struct error *tree_find_callings(const struct tree *tree, u32_vector *callings)
{
    const struct node *nodes = tree->nodes.items;
    cleanup_free uint32_t *on_path = calloc(tree->functions.count, sizeof(*on_path));
    TRY_ALLOC(on_path && vector_resize(callings, tree->nodes.count));
    for (uint32_t node = nodes[0].first_child; node;) {
        uint32_t function = nodes[node].function;
        callings->items[node] = 2 * function + (on_path[function]++ == 0);
        uint32_t next = tree_next(tree, node, true);
        for (; node && node != nodes[next].parent; node = nodes[node].parent)
            on_path[nodes[node].function]--;
        node = next;
    }
    return NULL;
}

struct sums {
    uint64_t self, total;
};

/* SUMS is by function. In a reversed tree, the leaves of the stacks are the root's children. */
static void sum_columns(const struct tree *tree, const u32_vector *callings, const uint64_t *self,
                        const uint64_t *total, struct sums *sums)
{
    for (size_t node = 1, count = callings->count; node < count; node++) {
        struct sums *function = &sums[callings->items[node] / 2];
        function->self += self[node];
        function->total += total[node] * (callings->items[node] % 2);
    }
    if (!tree->reversed)
        return;
    for (size_t function = 0; function < tree->functions.count; function++)
        sums[function].self = 0;
    const struct node *nodes = tree->nodes.items;
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].next_sibling)
        sums[nodes[node].function].self += total[node];
}

struct error *function_rows_of_callings(const struct tree *tree, const u32_vector *callings,
                                        function_rows *rows)
{
    size_t count = tree->functions.count;
    cleanup_free struct sums *new = calloc(count, sizeof(*new)), *old = calloc(count, sizeof(*old));
    cleanup_vector ranking order = {0};
    rows->count = 0;
    TRY_ALLOC(old && new);
    sum_columns(tree, callings, tree->self, tree->total, new);
    if (tree->old_total)
        sum_columns(tree, callings, tree->old_self, tree->old_total, old);
    for (uint32_t id = 1; id < count; id++) {
        /* A task's own weight, from samples without frames, would otherwise be in no row. */
        bool is_code = tree->functions.items[id].kind != FRAME_GROUP;
        if (is_code ? new[id].total || old[id].total : new[id].self || old[id].self)
            TRY_ALLOC(vector_push(&order, (struct keyed){~new[id].total, id}));
    }
    TRY_ALLOC(ranking_sort(&order));
    vector_for_each (ranked, &order)
        ranked->key = ~new[ranked->item].self;
    TRY_ALLOC(ranking_sort(&order) && vector_reserve(rows, order.count));
    vector_for_each (ranked, &order) {
        uint32_t id = ranked->item;
        rows->items[rows->count++] =
            (struct function_row){id, new[id].self, new[id].total, old[id].self, old[id].total};
    }
    return NULL;
}

struct error *tree_function_rows(const struct tree *tree, function_rows *rows)
{
    cleanup_vector u32_vector callings = {0};
    TRY(tree_find_callings(tree, &callings));
    return function_rows_of_callings(tree, &callings, rows);
}
