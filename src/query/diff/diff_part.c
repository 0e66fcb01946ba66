/* A diff narrowed to the stacks that pass through one frame, as a zoom shows them. */
#include "query/diff/diff.h"

static uint32_t copy_node(struct tree *part, const struct tree *whole, uint32_t node,
                          uint32_t parent, uint8_t verdict)
{
    uint32_t function = tree_intern_function(part, tree_function(whole, node));
    uint32_t copy =
        tree_add_node(part, parent, function, whole->nodes.items[node].flags & NODE_INLINED);
    part->nodes.items[copy].flags |= verdict;
    return copy;
}

/* COPIES gets, by node of WHOLE, its node in PART. */
static void copy_nodes(struct tree *part, const struct tree *whole, uint32_t top, uint32_t *copies)
{
    const struct node *nodes = whole->nodes.items;
    /* The callers are left with TOP's weights, and so have its verdict. */
    uint8_t verdict = part->nodes.items[0].flags = nodes[top].flags & NODE_SIGNIFICANT;
    for (uint32_t node = top; node; node = nodes[node].parent)
        copies[node] = true;
    for (uint32_t node = 1; node <= top; node++)
        if (copies[node])
            copies[node] = copy_node(part, whole, node, copies[nodes[node].parent], verdict);
    for (uint32_t node = top + 1; node < whole->nodes.count; node++)
        if (nodes[node].parent >= top && copies[nodes[node].parent])
            copies[node] = copy_node(part, whole, node, copies[nodes[node].parent],
                                     nodes[node].flags & NODE_SIGNIFICANT);
}

struct error *diff_part(const struct diff *diff, uint32_t top, struct diff **result)
{
    const struct tree *whole = diff->tree;
    cleanup_free uint32_t *copies = calloc(whole->nodes.count, sizeof(*copies));
    cleanup(diff_destroy_pointer) struct diff *part = calloc(1, sizeof(*part));
    TRY_ALLOC(copies && part);
    TRY(tree_create(&part->tree));
    struct tree *tree = part->tree;
    copy_nodes(tree, whole, top, copies);
    TRY(tree_finish(tree));
    TRY(tree_make_differential(tree));
    for (size_t node = top; node < whole->nodes.count; node++) {
        if (copies[node]) {
            tree->self[copies[node]] = whole->self[node];
            tree->old_self[copies[node]] = whole->old_self[node];
        }
    }
    tree_sum(tree, tree->self, tree->total);
    tree_sum(tree, tree->old_self, tree->old_total);
    tree_describe_as(tree, whole);
    part->normalized = diff->normalized;
    part->total_significant = tree->nodes.items[0].flags & NODE_SIGNIFICANT;
    *result = TAKE(part);
    return NULL;
}
