/* The public API's queries: view options, trees and diffs. */
#include "engine/api.h"
#include "model/difference.h"
#include "query/table/functions.h"
#include "query/view.h"

struct wick_tree {
    /* One of the two is set. */
    struct tree *plain;
    struct diff *diff;

    u32_vector nodes;        /* those with weight, depth first */
    function_rows functions; /* of a plain tree; a diff has its own */
};

DEFINE_DESTROY_POINTER(wick_tree)

static struct string_list list_of(const char *const *pattern)
{
    return (struct string_list){pattern, *pattern ? 1 : 0};
}

static u32_vector ids_of(uint32_t *id)
{
    return (u32_vector){.items = id, .count = *id ? 1 : 0};
}

struct error *api_view_init(struct api_view *view, const struct wick_view_options *options)
{
    static const enum grouping groupings[] = {
        [WICK_GROUP_DEFAULT] = GROUP_DEFAULT, [WICK_GROUP_ALL] = GROUP_ALL,
        [WICK_GROUP_COMM] = GROUP_COMM,       [WICK_GROUP_PROCESS] = GROUP_PROCESS,
        [WICK_GROUP_THREAD] = GROUP_THREAD,   [WICK_GROUP_CPU] = GROUP_CPU,
        [WICK_GROUP_TREE] = GROUP_TREE,       [WICK_GROUP_CONTAINER] = GROUP_CONTAINER,
        [WICK_GROUP_FILE] = GROUP_FILE,       [WICK_GROUP_LOCK] = GROUP_LOCK};
    const uint32_t known_flags = WICK_VIEW_REVERSE | WICK_VIEW_NO_INLINE | WICK_VIEW_SAMPLES |
                                 WICK_VIEW_NORMALIZE | WICK_VIEW_WAKERS;
    struct wick_view_options *given = &view->given;
    TRY(api_read_struct(LAYOUT(wick_view_options, title), options, given));
    if (given->group >= ARRAY_SIZE(groupings))
        return error_create(ERROR_USAGE, "`group` is %u, which is no enum wick_group",
                            given->group);
    if (given->flags & ~known_flags)
        return error_create(ERROR_USAGE, "`flags` holds %#x, which is no enum wick_view_flag",
                            given->flags & ~known_flags);
    if (given->to_ns && given->to_ns <= given->from_ns)
        return error_create(ERROR_USAGE, "`to_ns` must be later than `from_ns`");
    view->normalize = given->flags & WICK_VIEW_NORMALIZE;
    view->options = (struct view_options){
        .event = given->event,
        .from = given->from_ns,
        .to = given->to_ns,
        .pids = ids_of(&given->pid),
        .tids = ids_of(&given->tid),
        .only_comm = list_of(&given->only_comm),
        .group = groupings[given->group],
        .focus = list_of(&given->focus),
        .ignore = list_of(&given->ignore),
        .hide = list_of(&given->hide),
        .reverse = given->flags & WICK_VIEW_REVERSE,
        .no_inline = given->flags & WICK_VIEW_NO_INLINE,
        .wakers = given->flags & WICK_VIEW_WAKERS,
        .weight = given->flags & WICK_VIEW_SAMPLES ? WEIGHT_SAMPLES : WEIGHT_DEFAULT,
    };
    return NULL;
}

struct error *api_diff(const wick_profile *before, const wick_profile *after,
                       const struct api_view *view, struct diff **diff)
{
    REQUIRE(before);
    REQUIRE(after);
    struct diff_side old = {inner_profile(before), &view->options};
    struct diff_side new = {inner_profile(after), &view->options};
    if (old.profile->differential || new.profile->differential ||
        profile_find_difference(old.profile, view->options.event) ||
        profile_find_difference(new.profile, view->options.event))
        return error_create(ERROR_USAGE, "a profile with two columns is a diff already; give it "
                                         "alone to wick_profile_tree or wick_profile_export");
    return diff_create(&old, &new, view->normalize, diff);
}

static const struct tree *inner_tree(const wick_tree *tree)
{
    return tree->diff ? tree->diff->tree : tree->plain;
}

/* Lists what the caller can ask for by index, and hands the tree over. */
static struct error *publish(wick_tree **made, wick_tree **result)
{
    wick_tree *tree = *made;
    const struct tree *inner = inner_tree(tree);
    uint32_t node = 0;
    do {
        bool shown = !node || inner->total[node] || (tree->diff && inner->old_total[node]);
        if (shown)
            TRY_ALLOC(vector_push(&tree->nodes, node));
        node = tree_next(inner, node, shown);
    } while (node);
    if (tree->plain)
        TRY(tree_function_rows(inner, &tree->functions));
    *result = TAKE(*made);
    return NULL;
}

static struct error *tree_of_one(const struct profile *profile,
                                 const struct wick_view_options *options, wick_tree **tree)
{
    REQUIRE(profile);
    REQUIRE(tree);
    struct api_view view;
    TRY(api_view_init(&view, options));
    cleanup(wick_tree_destroy_pointer) wick_tree *made = calloc(1, sizeof(*made));
    TRY_ALLOC(made);
    if (profile_find_difference(profile, view.options.event)) {
        TRY(diff_from_columns(profile, &view.options, view.normalize, &made->diff));
    } else {
        cleanup(view_destroy_pointer) struct view *query = NULL;
        TRY(view_create(profile, &view.options, &query));
        made->plain = TAKE(query->tree);
    }
    return publish(&made, tree);
}

wick_error *wick_profile_tree(const wick_profile *profile, const struct wick_view_options *options,
                              wick_tree **tree)
{
    return public_error(tree_of_one(inner_profile(profile), options, tree));
}

static struct error *tree_of_two(const wick_profile *before, const wick_profile *after,
                                 const struct wick_view_options *options, wick_tree **tree)
{
    REQUIRE(tree);
    struct api_view view;
    TRY(api_view_init(&view, options));
    cleanup(wick_tree_destroy_pointer) wick_tree *made = calloc(1, sizeof(*made));
    TRY_ALLOC(made);
    TRY(api_diff(before, after, &view, &made->diff));
    return publish(&made, tree);
}

wick_error *wick_diff_tree(const wick_profile *before, const wick_profile *after,
                           const struct wick_view_options *options, wick_tree **tree)
{
    return public_error(tree_of_two(before, after, options, tree));
}

void wick_tree_destroy(wick_tree *tree)
{
    if (!tree)
        return;
    tree_destroy(tree->plain);
    diff_destroy(tree->diff);
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->functions);
    free(tree);
}

const char *wick_tree_unit(const wick_tree *tree)
{
    return inner_tree(tree)->unit;
}

int64_t wick_tree_peak_ns(const wick_tree *tree)
{
    return inner_tree(tree)->at_peak ? (int64_t)inner_tree(tree)->peak_time : -1;
}

size_t wick_tree_node_count(const wick_tree *tree)
{
    return tree->nodes.count;
}

size_t wick_tree_function_count(const wick_tree *tree)
{
    return tree->diff ? tree->diff->functions.count : tree->functions.count;
}

static struct error *write_entry(const struct tree *tree, const struct function_row *row,
                                 uint32_t depth, uint32_t flags, struct wick_entry *result)
{
    const struct function *function = &tree->functions.items[row->function];
    if (function->kind == FRAME_KERNEL)
        flags |= WICK_ENTRY_KERNEL;
    if (!row->function || function->kind == FRAME_MARKER || function->kind == FRAME_WAIT ||
        function->kind == FRAME_GROUP)
        flags |= WICK_ENTRY_NOT_CODE;
    struct wick_entry entry = {
        .name = function->name,
        .module = function->module,
        .self = api_weight(row->self, tree->scale),
        .total = api_weight(row->total, tree->scale),
        .old_self = api_weight(row->old_self, tree->scale),
        .old_total = api_weight(row->old_total, tree->scale),
        .depth = depth,
        .flags = flags,
    };
    return api_write_struct(LAYOUT(wick_entry, flags), &entry, result);
}

static struct error *describe_node(const wick_tree *tree, size_t index, struct wick_entry *result)
{
    REQUIRE(tree);
    TRY(api_check_index("node", index, wick_tree_node_count(tree)));
    const struct tree *inner = inner_tree(tree);
    uint32_t id = tree->nodes.items[index];
    const struct node *node = &inner->nodes.items[id];
    struct function_row row = {node->function, inner->self[id], inner->total[id]};
    if (tree->diff) {
        row.old_self = inner->old_self[id];
        row.old_total = inner->old_total[id];
    }
    uint32_t flags = (node->flags & NODE_INLINED ? WICK_ENTRY_INLINED : 0U) |
                     (node->flags & NODE_SIGNIFICANT ? WICK_ENTRY_SIGNIFICANT : 0U);
    return write_entry(inner, &row, node->depth, flags, result);
}

wick_error *wick_tree_node(const wick_tree *tree, size_t index, struct wick_entry *node)
{
    return public_error(describe_node(tree, index, node));
}

static struct error *describe_function(const wick_tree *tree, size_t index,
                                       struct wick_entry *result)
{
    REQUIRE(tree);
    TRY(api_check_index("function", index, wick_tree_function_count(tree)));
    if (!tree->diff)
        return write_entry(tree->plain, &tree->functions.items[index], 0, 0, result);
    const struct diff_function *change = &tree->diff->functions.items[index];
    struct function_row row = {change->function, change->new_self, change->new_total,
                               change->old_self, change->old_total};
    return write_entry(tree->diff->tree, &row, 0, change->significant ? WICK_ENTRY_SIGNIFICANT : 0,
                       result);
}

wick_error *wick_tree_function(const wick_tree *tree, size_t index, struct wick_entry *function)
{
    return public_error(describe_function(tree, index, function));
}
