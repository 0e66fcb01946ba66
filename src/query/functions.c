#include "query/functions.h"

static int compare_rows(const void *a, const void *b)
{
    const struct function_row *left = a, *right = b;
    if (left->self != right->self)
        return COMPARE(right->self, left->self);
    if (left->total != right->total)
        return COMPARE(right->total, left->total);
    return COMPARE(left->function, right->function);
}

static void count_node(const struct tree *tree, uint32_t node, bool outermost,
                       struct function_row *row)
{
    bool starts_path = tree->nodes.items[node].depth == 1;
    if (!tree->reversed || starts_path)
        row->self += tree->reversed ? tree->total[node] : tree->self[node];
    if (outermost)
        row->total += tree->total[node];
    if (!tree->old_total)
        return;
    if (!tree->reversed || starts_path)
        row->old_self += tree->reversed ? tree->old_total[node] : tree->old_self[node];
    if (outermost)
        row->old_total += tree->old_total[node];
}

struct error *tree_function_rows(const struct tree *tree, function_rows *rows)
{
    const struct node *nodes = tree->nodes.items;
    cleanup_free uint32_t *on_path = calloc(tree->functions.count, sizeof(*on_path));
    rows->count = 0;
    TRY_ALLOC(on_path && vector_resize(rows, tree->functions.count));
    for (uint32_t node = nodes[0].first_child; node;) {
        uint32_t function = nodes[node].function;
        count_node(tree, node, on_path[function]++ == 0, &rows->items[function]);
        bool has_weight = tree->total[node] || (tree->old_total && tree->old_total[node]);
        uint32_t next = tree_next(tree, node, has_weight);
        for (; node && node != nodes[next].parent; node = nodes[node].parent)
            on_path[nodes[node].function]--;
        node = next;
    }
    size_t kept = 0;
    for (uint32_t function = 1; function < rows->count; function++) {
        struct function_row row = rows->items[function];
        row.function = function;
        /* A task's own weight, from samples without frames, would otherwise be in no row. */
        bool is_code = tree->functions.items[function].kind != FRAME_GROUP;
        if (is_code ? row.total || row.old_total : row.self || row.old_self)
            rows->items[kept++] = row;
    }
    rows->count = kept;
    vector_sort(rows, compare_rows);
    return NULL;
}
