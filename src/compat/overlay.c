#include "compat/overlay.h"

static const char *without_addresses(const char *name, struct buffer *stripped)
{
    buffer_clear(stripped);
    while (*name) {
        size_t digits = starts_with(name, "0x") ? strspn(name + 2, "0123456789abcdefABCDEF") : 0;
        if (digits)
            buffer_append_string(stripped, "0x...");
        else
            buffer_append_byte(stripped, *name);
        name += digits ? digits + 2 : 1;
    }
    return buffer_string(stripped);
}

/* PLACES gets, for each node of SIDE, its node in TREE. */
static struct error *add_side(struct tree *tree, const struct tree *side, bool strip_addresses,
                              uint32_t *places)
{
    cleanup_buffer struct buffer name = {0};
    cleanup_free uint32_t *functions = calloc(side->functions.count, sizeof(*functions));
    TRY_ALLOC(functions);
    for (size_t id = 1; id < side->functions.count; id++) {
        struct function function = side->functions.items[id];
        if (strip_addresses)
            function.name = without_addresses(function.name, &name);
        functions[id] = tree_intern_function(tree, &function);
    }
    for (size_t id = 1; id < side->nodes.count; id++) {
        const struct node *node = &side->nodes.items[id];
        places[id] = tree_intern_node(tree, places[node->parent], functions[node->function],
                                      node->flags & NODE_INLINED);
    }
    return buffer_check(&name);
}

struct error *tree_scale_factor(const struct tree *tree, unsigned scale, uint64_t *factor)
{
    *factor = power_of_ten(scale - tree->scale);
    if (tree->total[0] <= UINT64_MAX / *factor)
        return NULL;
    return error_create(ERROR_INPUT,
                        "one side's weights do not fit in 64 bits with the %u decimals of the "
                        "other; write them with fewer decimals",
                        scale);
}

static struct error *weigh_side(const struct tree *tree, const struct tree *side,
                                const uint32_t *places, uint64_t *self, uint64_t *total)
{
    uint64_t factor;
    TRY(tree_scale_factor(side, tree->scale, &factor));
    for (size_t id = 0; id < side->nodes.count; id++)
        self[places[id]] += side->self[id] * factor;
    tree_sum(tree, self, total);
    return NULL;
}

struct error *tree_overlay(const struct tree *old, const struct tree *new, bool strip_addresses,
                           struct tree **result)
{
    cleanup(tree_destroy_pointer) struct tree *tree = NULL;
    cleanup_free uint32_t *old_places = calloc(old->nodes.count, sizeof(*old_places));
    cleanup_free uint32_t *new_places = calloc(new->nodes.count, sizeof(*new_places));
    TRY_ALLOC(old_places && new_places);
    TRY(tree_create(&tree));
    TRY(add_side(tree, old, strip_addresses, old_places));
    TRY(add_side(tree, new, strip_addresses, new_places));
    TRY(tree_finish(tree));

    tree_describe_as(tree, new);
    tree->scale = MAX(old->scale, new->scale);
    TRY(tree_make_differential(tree));
    TRY(weigh_side(tree, old, old_places, tree->old_self, tree->old_total));
    TRY(weigh_side(tree, new, new_places, tree->self, tree->total));
    *result = TAKE(tree);
    return NULL;
}

void overlay_normalize(struct tree *tree)
{
    if (!tree->old_total[0])
        return;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        __extension__ unsigned __int128 old = tree->old_self[id];
        tree->old_self[id] = (uint64_t)(old * tree->total[0] / tree->old_total[0]);
    }
    tree_sum(tree, tree->old_self, tree->old_total);
}
