#include "tui/path.h"

#include "tui/draw/layout.h"

struct step {
    uint8_t kind;
    const char *name, *module;
};

static void append_step(struct path *path, const struct function *function)
{
    buffer_append_byte(&path->steps, function->kind);
    buffer_append(&path->steps, function->name, strlen(function->name) + 1);
    buffer_append(&path->steps, function->module, strlen(function->module) + 1);
}

static bool read_step(const struct path *path, size_t *position, struct step *step)
{
    if (path->steps.failed || *position >= path->steps.length)
        return false;
    step->kind = (uint8_t)path->steps.data[*position];
    step->name = path->steps.data + *position + 1;
    step->module = step->name + strlen(step->name) + 1;
    *position = (size_t)(step->module - path->steps.data) + strlen(step->module) + 1;
    return true;
}

void path_set(struct path *path, const struct tree *tree, uint32_t node)
{
    cleanup_vector u32_vector nodes = {0};
    while (node && vector_push(&nodes, node))
        node = tree->nodes.items[node].parent;
    buffer_clear(&path->steps);
    while (!node && nodes.count)
        append_step(path, tree_function(tree, nodes.items[--nodes.count]));
}

void path_set_function(struct path *path, const struct function *function)
{
    buffer_clear(&path->steps);
    append_step(path, function);
}

void path_deinit(struct path *path)
{
    buffer_deinit(&path->steps);
}

/* A comparison of two profiles matches by name alone. */
static bool is_step(const struct function *function, const struct step *step)
{
    return string_equal(function->name, step->name) &&
           (string_equal(function->module, step->module) || !*function->module || !*step->module);
}

static uint32_t find_child(const struct tree *tree, uint32_t node, const struct step *step)
{
    for (uint32_t child = tree->nodes.items[node].first_child; child;
         child = tree->nodes.items[child].next_sibling)
        if (is_step(tree_function(tree, child), step) && node_weight(tree, child, MEASURE_BOTH) > 0)
            return child;
    return 0;
}

/* Debug information arrives after symbols, and may put inlined frames in the middle of a path. */
static uint32_t find_past_inlined(const struct tree *tree, uint32_t parent, const struct step *step)
{
    const struct node *nodes = tree->nodes.items;
    for (uint32_t node = nodes[parent].first_child; nodes[node].depth > nodes[parent].depth;) {
        if (is_step(tree_function(tree, node), step) && node_weight(tree, node, MEASURE_BOTH) > 0)
            return node;
        node = tree_next(tree, node, nodes[node].flags & NODE_INLINED);
    }
    return 0;
}

/* The heaviest frame for STEP that stands directly on a root frame, or 0. */
static uint32_t find_above_groups(const struct tree *tree, const struct step *step)
{
    uint32_t best = 0;
    for (uint32_t node = tree_next(tree, 0, true); node;) {
        bool group = tree_function(tree, node)->kind == FRAME_GROUP;
        if (!group && is_step(tree_function(tree, node), step) &&
            node_weight(tree, node, MEASURE_BOTH) >
                (best ? node_weight(tree, best, MEASURE_BOTH) : 0))
            best = node;
        node = tree_next(tree, node, group);
    }
    return best;
}

uint32_t path_find(const struct path *path, const struct tree *tree, bool lenient)
{
    uint32_t node = 0;
    struct step step;
    for (size_t position = 0; read_step(path, &position, &step);) {
        uint32_t child = find_child(tree, node, &step);
        child = child ? child : find_past_inlined(tree, node, &step);
        if (!child && !lenient)
            break;
        if (!child && step.kind != FRAME_GROUP &&
            (!node || tree_function(tree, node)->kind == FRAME_GROUP))
            child = find_above_groups(tree, &step);
        node = child ? child : node;
    }
    return node;
}

uint32_t path_find_function(const struct path *path, const struct tree *tree)
{
    struct step step;
    if (!read_step(path, &(size_t){0}, &step))
        return 0;
    for (uint32_t i = 1; i < tree->functions.count; i++)
        if (is_step(&tree->functions.items[i], &step))
            return i;
    return 0;
}
