#include "query/table/calls.h"

/* A node where the function is called, or calls. */
struct call {
    uint32_t other; /* the function at the other end */
    uint32_t outer; /* the next such call towards the root, or 0 */
};

static void add_total(struct function_row *row, const struct tree *tree, uint32_t node)
{
    row->total += tree->total[node];
    row->old_total += tree->old_total ? tree->old_total[node] : 0;
}

static void add_self(struct function_row *row, const struct tree *tree, uint32_t node)
{
    row->self += tree->self[node];
    row->old_self += tree->old_self ? tree->old_self[node] : 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return a->old_total != b->old_total ? COMPARE(b->old_total, a->old_total)
                                        : COMPARE(a->function, b->function);
}

static struct error *collect(struct calls *result, const struct tree *tree, bool callers)
{
    function_rows *rows = callers ? &result->callers : &result->callees;
    cleanup_vector VECTOR(struct call) calls = {0};
    cleanup(map_deinit) struct map row_numbers = {0}; /* by function: one more than its row */
    cleanup_free uint32_t *innermost = calloc(tree->nodes.count, sizeof(*innermost)); /* by node */
    TRY_ALLOC(innermost && vector_resize(&calls, 1));
    const struct node *nodes = tree->nodes.items;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t parent = nodes[node].parent, outer = innermost[node] = innermost[parent];
        if (nodes[callers ? node : parent].function != result->function.function ||
            !(tree->total[node] || (tree->old_total && tree->old_total[node])))
            continue;
        if (callers)
            add_self(&result->function, tree, node);
        if (callers && !outer)
            add_total(&result->function, tree, node);
        uint32_t other = nodes[callers ? parent : node].function, earlier = outer;
        while (earlier && calls.items[earlier].other != other)
            earlier = calls.items[earlier].outer;
        if (earlier)
            continue;
        innermost[node] = (uint32_t)calls.count;
        uint64_t *row_number = map_insert(&row_numbers, other);
        TRY_ALLOC(row_number && vector_push(&calls, (struct call){other, outer}));
        TRY_ALLOC(*row_number || vector_push(rows, (struct function_row){.function = other}));
        *row_number = *row_number ? *row_number : rows->count;
        add_total(&rows->items[*row_number - 1], tree, node);
    }
    vector_sort(rows, compare_rows);
    return NULL;
}

struct error *calls_find(struct calls *calls, const struct tree *tree, uint32_t function)
{
    calls->function = (struct function_row){.function = function};
    calls->callers.count = calls->callees.count = 0;
    TRY(collect(calls, tree, true));
    return collect(calls, tree, false);
}

void calls_deinit(struct calls *calls)
{
    vector_deinit(&calls->callers);
    vector_deinit(&calls->callees);
}
