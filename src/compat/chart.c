#include "compat/chart.h"

#include "compat/overlay.h"

/* A frame of the last stack, which the next may go on with. */
struct open_frame {
    uint32_t merged_node, node; /* in the view's tree, and in the chart */
    uint64_t idle;              /* its own weight since its last child ended */
};

struct charter {
    const struct tree *merged;
    struct tree *tree;
    struct open_frame *open; /* by depth */
    uint32_t depth;
    u64_vector gaps, self, old_self;
};

static void charter_deinit(struct charter *charter)
{
    tree_destroy(charter->tree);
    free(charter->open);
    vector_deinit(&charter->gaps);
    vector_deinit(&charter->self);
    vector_deinit(&charter->old_self);
}

static struct error *open_frame(struct charter *charter, uint32_t depth)
{
    struct open_frame *frame = &charter->open[depth], *parent = frame - 1;
    struct node node = {.parent = parent->node,
                        .function = charter->merged->nodes.items[frame->merged_node].function,
                        .depth = depth,
                        .flags = charter->merged->nodes.items[frame->merged_node].flags};
    if (charter->tree->nodes.count >= UINT32_MAX - 1)
        return error_create(ERROR_INPUT, "the chart has too many frames; draw a part of the input");
    frame->node = (uint32_t)charter->tree->nodes.count;
    TRY_ALLOC(vector_push(&charter->tree->nodes, node) &&
              vector_push(&charter->gaps, parent->idle) && vector_push(&charter->self, 0) &&
              vector_push(&charter->old_self, 0));
    frame->idle = parent->idle = 0;
    charter->tree->max_depth = MAX(charter->tree->max_depth, depth);
    return NULL;
}

static struct error *add_stack(struct charter *charter, uint32_t leaf, uint64_t weight,
                               uint64_t old_weight)
{
    const struct node *nodes = charter->merged->nodes.items;
    uint32_t shared = leaf;
    for (; nodes[shared].depth > charter->depth ||
           charter->open[nodes[shared].depth].merged_node != shared;
         shared = nodes[shared].parent)
        charter->open[nodes[shared].depth].merged_node = shared;
    charter->depth = nodes[leaf].depth;
    for (uint32_t depth = nodes[shared].depth + 1; depth <= charter->depth; depth++)
        TRY(open_frame(charter, depth));
    struct open_frame *top = &charter->open[charter->depth];
    top->idle += weight;
    charter->self.items[top->node] += weight;
    charter->old_self.items[top->node] += old_weight;
    return NULL;
}

struct ordered_sample {
    uint32_t thread;
    size_t sample;
};

static int compare_places(const void *left, const void *right)
{
    const struct ordered_sample *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->sample, b->sample);
}

static struct error *add_samples(struct charter *charter, const struct view *view,
                                 const struct view *old)
{
    uint64_t factor, old_factor = 0;
    TRY(tree_scale_factor(view->tree, charter->tree->scale, &factor));
    if (old)
        TRY(tree_scale_factor(old->tree, charter->tree->scale, &old_factor));
    size_t count = view->event->count;
    cleanup_free struct ordered_sample *order = calloc(count + 1, sizeof(*order));
    TRY_ALLOC(order);
    for (size_t sample = 0; sample < count; sample++)
        order[sample] = (struct ordered_sample){view->event->threads[sample], sample};
    sort_array(order, count, sizeof(*order), compare_places);

    for (size_t i = 0; i < count; i++) {
        size_t sample = order[i].sample;
        if (view->sample_nodes[sample] != VIEW_DROPPED)
            TRY(add_stack(charter, view->sample_nodes[sample],
                          view_sample_weight(view, sample) * factor,
                          old ? view_sample_weight(old, sample) * old_factor : 0));
    }
    return NULL;
}

/* In place of tree_finish, which would sort the children. */
static struct error *finish(struct charter *charter, bool differential)
{
    struct tree *tree = charter->tree;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id; id--) {
        struct node *parent = &tree->nodes.items[tree->nodes.items[id].parent];
        tree->nodes.items[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    tree->self = TAKE(charter->self.items);
    TRY_ALLOC(!tree->failed && (tree->total = tree_new_column(tree)));
    tree_sum(tree, tree->self, tree->total);
    if (differential) {
        tree->old_self = TAKE(charter->old_self.items);
        TRY_ALLOC(tree->old_total = tree_new_column(tree));
        tree_sum(tree, tree->old_self, tree->old_total);
    }
    return NULL;
}

struct error *chart_create(const struct view *view, const struct view *old, struct tree **result,
                           uint64_t **gaps)
{
    const struct tree *merged = view->tree;
    if (view->curve.held)
        return error_create(ERROR_INPUT, "%s is what was held, so it makes no chart; draw a graph",
                            view->event->name);
    if (old && old->event->count != view->event->count)
        return error_create(ERROR_INPUT, "a chart needs both weights on every line");
    cleanup(charter_deinit) struct charter charter = {merged};
    TRY(tree_create(&charter.tree));
    charter.open = calloc((size_t)merged->max_depth + 1, sizeof(*charter.open));
    TRY_ALLOC(charter.open && vector_resize(&charter.gaps, 1) && vector_resize(&charter.self, 1) &&
              vector_resize(&charter.old_self, 1));
    /* The merged tree's functions are distinct, so they keep their ids. */
    for (size_t id = 1; id < merged->functions.count; id++)
        tree_intern_function(charter.tree, &merged->functions.items[id]);
    tree_describe_as(charter.tree, merged);
    charter.tree->scale = MAX(merged->scale, old ? old->tree->scale : 0);

    TRY(add_samples(&charter, view, old));
    TRY(finish(&charter, old != NULL));
    *result = TAKE(charter.tree);
    *gaps = TAKE(charter.gaps.items);
    return NULL;
}
