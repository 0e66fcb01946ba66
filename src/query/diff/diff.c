#include "query/diff/diff.h"

#include "model/difference.h"
#include "query/diff/match.h"
#include "query/diff/noise.h"
#include "query/diff/pairing.h"
#include "query/table/functions.h"

#include <math.h>

/* A scaled total below this gets more decimals, so that rounding stays far below one sample. */
#define COARSE_TOTAL 1e6
enum { EXTRA_DECIMALS = 2 };

struct side {
    struct view_options options;
    struct view *view;
    long double factor;           /* from this side's weights to the diff's */
    double drift;                 /* see struct diff_side */
    uint32_t *nodes;              /* by node of the view: the diff's node */
    struct measurement *subtrees; /* by node of the diff */
    struct measurement *leaves;   /* by function of the diff */
};

struct builder {
    struct side sides[SIDE_COUNT];
    struct matching matching;
    u32_vector functions; /* by matched name: the diff's function, or 0 */
    u32_vector leaf_of;   /* by node of the diff: the function that its own weight was spent in */
    struct diff *diff;
};

static void builder_deinit(struct builder *builder)
{
    for (struct side *side = builder->sides; side < builder->sides + SIDE_COUNT; side++) {
        view_destroy(side->view);
        free(side->nodes);
        free(side->subtrees);
        free(side->leaves);
    }
    matching_deinit(&builder->matching);
    vector_deinit(&builder->functions);
    vector_deinit(&builder->leaf_of);
    diff_destroy(builder->diff);
}

static bool counts_samples(const struct view *view)
{
    return string_equal(view->tree->unit, UNIT_SAMPLES);
}

/* What a counted sample of the old side is worth in samples of the new side. */
static long double rate_factor(const struct view *old, const struct view *new)
{
    if (!counts_samples(old) || !counts_samples(new))
        return 1;
    if (old->event->period && new->event->period && !string_equal(new->event->unit, UNIT_SAMPLES) &&
        string_equal(old->event->unit, new->event->unit))
        return (long double)old->event->period / new->event->period;
    if (old->event->frequency && new->event->frequency)
        return (long double)new->event->frequency / old->event->frequency;
    return 1;
}

/* Chooses the diff's decimal scale, and each side's factor. */
static struct error *choose_scale(struct builder *builder, const uint32_t runs[SIDE_COUNT])
{
    struct side *old = &builder->sides[OLD_SIDE], *new = &builder->sides[NEW_SIDE];
    long double old_total = old->view->tree->total[0], new_total = new->view->tree->total[0];
    unsigned scale = MAX(old->view->tree->scale, new->view->tree->scale);
    for (int i = 0; i < SIDE_COUNT; i++)
        builder->sides[i].factor =
            (long double)power_of_ten(scale - builder->sides[i].view->tree->scale) /
            MAX(runs[i], 1);
    old->factor *= rate_factor(old->view, new->view);
    if (builder->diff->normalized && old_total > 0 && new_total > 0)
        old->factor = new->factor *new_total / old_total;

    long double larger = MAX(old_total * old->factor, new_total * new->factor), shift = 1;
    bool rounds = old->factor != floorl(old->factor) || new->factor != floorl(new->factor);
    if (rounds && larger < COARSE_TOTAL && scale + EXTRA_DECIMALS <= DECIMAL_MAX_SCALE) {
        scale += EXTRA_DECIMALS;
        shift = power_of_ten(EXTRA_DECIMALS);
    }
    while (larger * shift > UINT64_MAX) {
        if (scale-- == 0)
            return error_create(ERROR_INPUT, "the weights are too large to compare");
        shift /= 10;
    }
    old->factor *= shift;
    new->factor *= shift;
    builder->diff->tree->scale = scale;
    return NULL;
}

static uint32_t intern_function(struct builder *builder, int side, uint32_t id)
{
    uint32_t name = builder->matching.name_of[side].items[id];
    uint32_t *interned = &builder->functions.items[name];
    if (!*interned) {
        struct function function = builder->sides[side].view->tree->functions.items[id];
        function.name = string_table_text(&builder->matching.names, name);
        *interned = tree_intern_function(builder->diff->tree, &function);
    }
    return *interned;
}

/* Whether NODE and its parent are two pieces of one function, as f and f.part.0 are. */
static bool continues_parent(const struct tree *tree, const u32_vector *name_of, uint32_t node)
{
    uint32_t parent = tree->nodes.items[node].parent;
    uint32_t own = tree->nodes.items[node].function, above = tree->nodes.items[parent].function;
    return parent && own != above && name_of->items[own] == name_of->items[above] &&
           (name_is_split_off(tree->functions.items[own].name) ||
            name_is_split_off(tree->functions.items[above].name));
}

static struct error *add_nodes(struct builder *builder, int index)
{
    struct side *side = &builder->sides[index];
    const struct tree *tree = side->view->tree;
    TRY_ALLOC(side->nodes = calloc(tree->nodes.count, sizeof(*side->nodes)));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.items[id];
        if (!tree->total[id])
            continue;
        uint32_t parent = side->nodes[node->parent];
        side->nodes[id] = continues_parent(tree, &builder->matching.name_of[index], id)
                              ? parent
                              : tree_intern_node(builder->diff->tree, parent,
                                                 intern_function(builder, index, node->function),
                                                 node->flags & NODE_INLINED);
    }
    return NULL;
}

/* In a reversed tree, the leaf of a stack is the first frame of its path. */
static struct error *find_leaves(struct builder *builder)
{
    const struct tree *tree = builder->diff->tree;
    TRY_ALLOC(vector_resize(&builder->leaf_of, tree->nodes.count));
    uint32_t *leaf_of = builder->leaf_of.items;
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.items[id];
        leaf_of[id] = tree->reversed && node->parent ? leaf_of[node->parent] : node->function;
    }
    return NULL;
}

/* Rounds the running sum rather than each weight, so that the total is kept. */
static void weigh(const struct builder *builder, const struct side *side, uint64_t *self,
                  uint64_t *total)
{
    const struct tree *tree = side->view->tree;
    uint64_t sum = 0, given = 0;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        if (!tree->self[id])
            continue;
        sum += tree->self[id];
        uint64_t due = (uint64_t)roundl(sum * side->factor);
        self[side->nodes[id]] += due - given;
        given = due;
    }
    tree_sum(builder->diff->tree, self, total);
}

static struct error *measure(const struct builder *builder, struct side *side)
{
    const struct tree *tree = builder->diff->tree;
    size_t count = side->view->tree->nodes.count;
    cleanup_free struct measurement *own = calloc(count, sizeof(*own));
    side->subtrees = calloc(tree->nodes.count, sizeof(*side->subtrees));
    side->leaves = calloc(tree->functions.count, sizeof(*side->leaves));
    TRY_ALLOC(own && side->subtrees && side->leaves);
    TRY(measure_nodes(side->view, own));
    double factor = (double)side->factor;
    for (size_t id = 0; id < count; id++) {
        struct measurement scaled = {own[id].weight * factor, own[id].variance * factor * factor};
        measurement_add(&side->subtrees[side->nodes[id]], scaled);
        measurement_add(&side->leaves[builder->leaf_of.items[side->nodes[id]]], scaled);
    }
    for (size_t id = tree->nodes.count - 1; id > 0; id--)
        measurement_add(&side->subtrees[tree->nodes.items[id].parent], side->subtrees[id]);
    return NULL;
}

/* A node that has the whole weight of its parent repeats its parent's comparison. */
static void mark_nodes(const struct builder *builder, struct noise_test test)
{
    struct tree *tree = builder->diff->tree;
    test.comparisons = 1;
    for (size_t id = 1; id < tree->nodes.count; id++) {
        uint32_t parent = tree->nodes.items[id].parent;
        test.comparisons += tree->total[id] != tree->total[parent] ||
                            tree->old_total[id] != tree->old_total[parent];
    }
    for (size_t id = 0; id < tree->nodes.count; id++)
        if (noise_is_exceeded(&test, builder->sides[OLD_SIDE].subtrees[id],
                              builder->sides[NEW_SIDE].subtrees[id]))
            tree->nodes.items[id].flags |= NODE_SIGNIFICANT;
}

static int compare_changes(const void *first, const void *second, void *context)
{
    const struct diff_function *a = first, *b = second;
    const struct tree *tree = context;
    int order = COMPARE(DISTANCE(b->old_self, b->new_self), DISTANCE(a->old_self, a->new_self));
    if (!order)
        order = COMPARE(DISTANCE(b->old_total, b->new_total), DISTANCE(a->old_total, a->new_total));
    if (!order)
        order = COMPARE(b->new_self, a->new_self);
    return order ? order
                 : strcmp(tree->functions.items[a->function].name,
                          tree->functions.items[b->function].name);
}

static struct error *list_functions(const struct builder *builder, struct noise_test test)
{
    struct diff *diff = builder->diff;
    const struct tree *tree = diff->tree;
    cleanup_vector function_rows rows = {0};
    TRY(tree_function_rows(tree, &rows));
    test.comparisons = 0;
    vector_for_each (row, &rows)
        test.comparisons += row->old_self || row->self;
    vector_for_each (row, &rows) {
        bool significant = noise_is_exceeded(&test, builder->sides[OLD_SIDE].leaves[row->function],
                                             builder->sides[NEW_SIDE].leaves[row->function]);
        TRY_ALLOC(vector_push(&diff->functions,
                              (struct diff_function){row->function, row->old_self, row->self,
                                                     row->old_total, row->total, significant}));
    }
    if (diff->functions.count)
        qsort_r(diff->functions.items, diff->functions.count, sizeof(struct diff_function),
                compare_changes, diff->tree);
    return NULL;
}

static struct error *build_tree(struct builder *builder)
{
    struct side *old = &builder->sides[OLD_SIDE], *new = &builder->sides[NEW_SIDE];
    struct tree *tree = builder->diff->tree;
    struct view *const views[SIDE_COUNT] = {old->view, new->view};
    TRY(matching_init(&builder->matching, views, &new->options));
    TRY_ALLOC(vector_resize(&builder->functions, string_table_count(&builder->matching.names)));
    /* The new side goes first, so that a function has the module, file and line that it has now. */
    TRY(add_nodes(builder, NEW_SIDE));
    TRY(add_nodes(builder, OLD_SIDE));
    TRY(tree_finish(tree));
    TRY(tree_make_differential(tree));
    weigh(builder, old, tree->old_self, tree->old_total);
    weigh(builder, new, tree->self, tree->total);
    memcpy(builder->diff->old_event, old->view->tree->event, sizeof(tree->event));
    tree->samples = old->view->tree->samples + new->view->tree->samples;
    return find_leaves(builder);
}

/* A machine that changes its speed moves every weight in proportion. */
static void add_drift(const struct tree *tree, struct side *side)
{
    for (size_t id = 0; id < tree->nodes.count; id++)
        side->subtrees[id].variance += pow(side->drift * side->subtrees[id].weight, 2);
    for (size_t id = 0; id < tree->functions.count; id++)
        side->leaves[id].variance += pow(side->drift * side->leaves[id].weight, 2);
}

static struct error *judge(struct builder *builder)
{
    struct side *old = &builder->sides[OLD_SIDE], *new = &builder->sides[NEW_SIDE];
    TRY(measure(builder, old));
    TRY(measure(builder, new));
    struct noise_test test = {old->subtrees[0], new->subtrees[0], 1};
    add_drift(builder->diff->tree, old);
    add_drift(builder->diff->tree, new);
    builder->diff->total_significant = noise_is_exceeded(&test, old->subtrees[0], new->subtrees[0]);
    mark_nodes(builder, test);
    return list_functions(builder, test);
}

static struct error *open_side(const struct diff_side *given, const char *which, struct side *side)
{
    struct view *view = NULL;
    struct error *error = view_create(given->profile, &side->options, &view);
    side->view = view;
    side->drift = given->drift;
    return error ? error_wrap(error, "in the %s profile", which) : NULL;
}

struct error *diff_create(const struct diff_side *old, const struct diff_side *new, bool normalize,
                          struct diff **result)
{
    cleanup(builder_deinit) struct builder builder = {0};
    struct side *sides = builder.sides;
    sides[OLD_SIDE].options = *old->options;
    sides[NEW_SIDE].options = *new->options;
    if (!old->options->event && !new->options->event)
        pair_events(old->profile, new->profile, &sides[OLD_SIDE].options.event,
                    &sides[NEW_SIDE].options.event);
    TRY(open_side(old, "old", &sides[OLD_SIDE]));
    TRY(open_side(new, "new", &sides[NEW_SIDE]));
    TRY(check_pair(sides[OLD_SIDE].view, sides[NEW_SIDE].view));

    TRY_ALLOC(builder.diff = calloc(1, sizeof(*builder.diff)));
    builder.diff->normalized = normalize;
    TRY(tree_create(&builder.diff->tree));
    tree_describe_as(builder.diff->tree, sides[NEW_SIDE].view->tree);
    TRY(choose_scale(&builder, (const uint32_t[]){old->runs, new->runs}));
    TRY(build_tree(&builder));
    TRY(judge(&builder));
    *result = TAKE(builder.diff);
    return NULL;
}

struct error *diff_from_columns(const struct profile *profile, const struct view_options *options,
                                bool normalize, struct diff **result)
{
    const struct event *columns =
        profile_find_difference(profile, profile->differential ? NULL : options->event);
    if (!columns)
        return error_create(ERROR_USAGE, "this profile has one column of weights, so it holds no "
                                         "change; give two files: wick diff OLD NEW");
    struct view_options before = *options, after = *options;
    before.event = columns[0].name;
    after.event = columns[1].name;
    TRY(diff_create(&(struct diff_side){profile, &before}, &(struct diff_side){profile, &after},
                    normalize, result));
    char *name = (*result)->tree->event;
    if (ends_with(name, EVENT_AFTER_SUFFIX))
        name[strlen(name) - strlen(EVENT_AFTER_SUFFIX)] = '\0';
    return NULL;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    tree_destroy(diff->tree);
    vector_deinit(&diff->functions);
    free(diff);
}
