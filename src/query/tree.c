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

static bool node_is(const struct node *node, uint32_t parent, uint32_t function)
{
    return node->parent == parent && node->function == function;
}

/* As with a profile's stacks, a node that lies right after its parent is not in the index. */
static uint32_t find_node(const struct tree *tree, uint32_t parent, uint32_t function)
{
    if (parent + 1 == tree->nodes.count)
        return 0;
    if (node_is(&tree->nodes.items[parent + 1], parent, function))
        return parent + 1;
    uint64_t hash = hash_integer(pack_pair(parent, function));
    id_index_for_each (id, &tree->node_index, hash)
        if (node_is(&tree->nodes.items[id], parent, function))
            return id;
    return 0;
}

static void index_node(struct tree *tree, uint32_t id)
{
    const struct node *node = &tree->nodes.items[id];
    if (id != node->parent + 1)
        tree->failed |= !id_index_add(&tree->node_index,
                                      hash_integer(pack_pair(node->parent, node->function)), id);
}

void tree_index_nodes(struct tree *tree, size_t expected_branches)
{
    tree->failed |= !id_index_reserve(&tree->node_index, expected_branches);
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        index_node(tree, id);
}

uint32_t tree_add_node(struct tree *tree, uint32_t parent, uint32_t function, bool inlined)
{
    struct node node = {.parent = parent,
                        .function = function,
                        .depth = tree->nodes.items[parent].depth + 1,
                        .flags = inlined ? NODE_INLINED : 0};
    uint32_t id = (uint32_t)tree->nodes.count;
    if (id < UINT32_MAX - 1 && vector_push(&tree->nodes, node))
        return id;
    tree->failed = true;
    return 0;
}

uint32_t tree_intern_node(struct tree *tree, uint32_t parent, uint32_t function, bool inlined)
{
    uint32_t id = find_node(tree, parent, function);
    if (id) {
        if (!inlined)
            tree->nodes.items[id].flags &= (uint8_t)~NODE_INLINED;
        return id;
    }
    id = tree_add_node(tree, parent, function, inlined);
    if (id)
        index_node(tree, id);
    return id;
}

static int compare_functions(const void *a, const void *b)
{
    const struct function *left = *(const struct function *const *)a;
    const struct function *right = *(const struct function *const *)b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->module, right->module);
}

/* Sets each function's place in the order of names. */
static bool rank_functions(const struct tree *tree, uint32_t *ranks)
{
    size_t count = tree->functions.count;
    cleanup_free const struct function **sorted = calloc(count, sizeof(*sorted));
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &tree->functions.items[i];
    sort_array(sorted, count, sizeof(*sorted), compare_functions);
    for (uint32_t rank = 0; rank < count; rank++)
        ranks[sorted[rank] - tree->functions.items] = rank;
    return true;
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool sort_children(struct node *nodes, struct node *parent, const uint32_t *ranks,
                          u64_vector *keys)
{
    keys->count = 0;
    for (uint32_t id = parent->first_child; id; id = nodes[id].next_sibling)
        if (!vector_push(keys, pack_pair(ranks[nodes[id].function], id)))
            return false;
    vector_sort(keys, compare_keys);
    uint32_t *link = &parent->first_child;
    vector_for_each (key, keys) {
        *link = (uint32_t)*key;
        link = &nodes[*link].next_sibling;
    }
    *link = 0;
    return true;
}

/* Links children in the order of their ids, and sorts only the lists which that leaves unsorted. */
static struct error *link_children(struct tree *tree)
{
    cleanup_free uint32_t *ranks = calloc(tree->functions.count, sizeof(*ranks));
    cleanup_free bool *unsorted = calloc(tree->nodes.count, sizeof(*unsorted));
    cleanup_vector u64_vector keys = {0};
    TRY_ALLOC(ranks && unsorted && rank_functions(tree, ranks));
    struct node *nodes = tree->nodes.items;
    for (size_t id = tree->nodes.count; id--;) {
        struct node *node = &nodes[id];
        if (unsorted[id])
            TRY_ALLOC(sort_children(nodes, node, ranks, &keys));
        if (!id)
            break;
        uint32_t sibling = node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = (uint32_t)id;
        if (sibling && ranks[node->function] > ranks[nodes[sibling].function])
            unsorted[node->parent] = true;
        tree->max_depth = MAX(tree->max_depth, node->depth);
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

struct error *tree_make_differential(struct tree *tree)
{
    tree->old_self = tree_new_column(tree);
    tree->old_total = tree_new_column(tree);
    TRY_ALLOC(tree->old_self && tree->old_total);
    return NULL;
}

void tree_describe_as(struct tree *tree, const struct tree *model)
{
    memcpy(tree->event, model->event, sizeof(tree->event));
    memcpy(tree->unit, model->unit, sizeof(tree->unit));
    tree->scale = model->scale;
    tree->reversed = model->reversed;
}

uint64_t *tree_new_column(const struct tree *tree)
{
    return array_create_dense(tree->nodes.count, sizeof(uint64_t));
}

void tree_sum(const struct tree *tree, const uint64_t *self, uint64_t *total)
{
    if (self != total)
        memcpy(total, self, tree->nodes.count * sizeof(*total));
    for (size_t id = tree->nodes.count - 1; id; id--)
        total[tree->nodes.items[id].parent] += total[id];
}
