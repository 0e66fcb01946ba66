#include "query/tree.h"

struct error *tree_create(struct tree **result)
{
    cleanup(tree_destroy_pointer) struct tree *tree = calloc(1, sizeof(*tree));
    TRY_ALLOC(tree && vector_resize(&tree->nodes, 1));
    struct function root = {.name = "all", .module = "", .file = "", .kind = FRAME_GROUP};
    TRY_ALLOC(vector_push(&tree->functions, root));
    *result = TAKE(tree);
    return NULL;
}

void tree_destroy(struct tree *tree)
{
    if (!tree)
        return;
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->functions);
    free(tree->self);
    free(tree->total);
    free(tree->waiting);
    free(tree->old_self);
    free(tree->old_total);
    arena_deinit(&tree->names);
    id_index_deinit(&tree->node_index);
    id_index_deinit(&tree->function_index);
    free(tree);
}

static const char *keep_name(struct tree *tree, const char *name)
{
    const char *copy = name && *name ? arena_copy_string(&tree->names, name) : "";
    tree->failed |= !copy;
    return copy ? copy : "";
}

/* Another location of a known function may tell where its source is. */
static void refine_function(struct tree *tree, struct function *known, const struct function *seen)
{
    if (!seen->file || !*seen->file)
        return;
    if (!*known->file)
        known->file = keep_name(tree, seen->file);
    if (seen->line && (!known->line || seen->line < known->line) &&
        string_equal(known->file, seen->file))
        known->line = seen->line;
}

uint32_t tree_intern_function(struct tree *tree, const struct function *function)
{
    const char *module = function->module ? function->module : "";
    uint64_t hash = hash_bytes(function->name, strlen(function->name));
    if (*module)
        hash = hash_pair(hash, hash_bytes(module, strlen(module)));
    id_index_for_each (id, &tree->function_index, hash) {
        struct function *known = &tree->functions.items[id];
        if (string_equal(known->name, function->name) && string_equal(known->module, module)) {
            refine_function(tree, known, function);
            return id;
        }
    }
    struct function copy = *function;
    copy.name = keep_name(tree, function->name);
    copy.module = keep_name(tree, module);
    copy.file = keep_name(tree, function->file);
    uint32_t id = (uint32_t)tree->functions.count;
    if (vector_push(&tree->functions, copy) && id_index_add(&tree->function_index, hash, id))
        return id;
    tree->failed = true;
    return 0;
}

uint32_t tree_intern_node(struct tree *tree, uint32_t parent, uint32_t function, bool inlined)
{
    uint64_t hash = hash_integer(pack_pair(parent, function));
    id_index_for_each (id, &tree->node_index, hash) {
        struct node *known = &tree->nodes.items[id];
        if (known->parent == parent && known->function == function) {
            if (!inlined)
                known->flags &= (uint8_t)~NODE_INLINED;
            return id;
        }
    }
    struct node node = {.parent = parent,
                        .function = function,
                        .depth = tree->nodes.items[parent].depth + 1,
                        .flags = inlined ? NODE_INLINED : 0};
    size_t id = tree->nodes.count;
    if (id < UINT32_MAX - 1 && vector_push(&tree->nodes, node) &&
        id_index_add(&tree->node_index, hash, (uint32_t)id))
        return (uint32_t)id;
    tree->failed = true;
    return 0;
}

static int compare_functions(const void *a, const void *b)
{
    const struct function *left = *(const struct function *const *)a;
    const struct function *right = *(const struct function *const *)b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->module, right->module);
}

/* Goes through the nodes from the last name to the first, putting each before its siblings. */
static struct error *link_children(struct tree *tree)
{
    size_t function_count = tree->functions.count;
    cleanup_free const struct function **sorted = calloc(function_count, sizeof(*sorted));
    cleanup_free uint32_t *first_node = calloc(function_count, sizeof(*first_node));
    TRY_ALLOC(sorted && first_node);
    for (size_t i = 0; i < function_count; i++)
        sorted[i] = &tree->functions.items[i];
    sort_array(sorted, function_count, sizeof(*sorted), compare_functions);

    /* Until it is linked, a node's `next_sibling` chains the nodes of its function. */
    struct node *nodes = tree->nodes.items;
    nodes[0].first_child = 0;
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        nodes[id].first_child = 0;
        nodes[id].next_sibling = first_node[nodes[id].function];
        first_node[nodes[id].function] = id;
        tree->max_depth = MAX(tree->max_depth, nodes[id].depth);
    }
    for (size_t rank = function_count; rank--;) {
        for (uint32_t id = first_node[sorted[rank] - tree->functions.items], next; id; id = next) {
            next = nodes[id].next_sibling;
            nodes[id].next_sibling = nodes[nodes[id].parent].first_child;
            nodes[nodes[id].parent].first_child = id;
        }
    }
    return NULL;
}

struct error *tree_finish(struct tree *tree)
{
    id_index_deinit(&tree->node_index);
    TRY_ALLOC(!tree->failed);
    TRY(link_children(tree));
    tree->self = tree_new_column(tree);
    tree->total = tree_new_column(tree);
    TRY_ALLOC(tree->self && tree->total);
    return NULL;
}

uint64_t *tree_new_column(const struct tree *tree)
{
    return calloc(tree->nodes.count, sizeof(uint64_t));
}

void tree_sum(const struct tree *tree, const uint64_t *self, uint64_t *total)
{
    if (self != total)
        memcpy(total, self, tree->nodes.count * sizeof(*total));
    for (size_t id = tree->nodes.count - 1; id; id--)
        total[tree->nodes.items[id].parent] += total[id];
}

uint32_t tree_next(const struct tree *tree, uint32_t node, bool descend)
{
    const struct node *nodes = tree->nodes.items;
    if (descend && nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}
