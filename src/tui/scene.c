#include "tui/scene.h"
#include "model/difference.h"
#include "query/table/waiting.h"

struct time_range scene_span(const struct scene *scene)
{
    struct time_range span = scene->recorded;
    if (scene->query.slide && range_length(span) > scene->query.slide)
        span.from = span.to - scene->query.slide;
    return span;
}

struct time_range scene_range(const struct scene *scene)
{
    if (!scene->timed)
        return (struct time_range){0, UINT64_MAX};
    return scene->query.range.to ? scene->query.range : scene_span(scene);
}

const struct tree *scene_tree(const struct scene *scene)
{
    return scene->diff ? scene->diff->tree : scene->view->tree;
}

const struct tree *scene_graph(const struct scene *scene)
{
    if (scene->reversed_diff)
        return scene->reversed_diff->tree;
    return scene->reversed ? scene->reversed->tree : scene_tree(scene);
}

struct error *scene_function_rows(const struct scene *scene, function_rows *rows)
{
    return function_rows_of_callings(scene_tree(scene), &scene->callings, rows);
}

const struct tree *scene_table(const struct scene *scene)
{
    return scene->table ? scene->table->tree : scene_tree(scene);
}

struct error *scene_table_rows(const struct scene *scene, function_rows *rows)
{
    return scene->table
               ? function_rows_of_callings(scene->table->tree, &scene->table_callings, rows)
               : scene_function_rows(scene, rows);
}

static void weigh(struct view *view, struct time_range range)
{
    if (view)
        view_weigh(view, range.from, range.to);
}

bool scene_can_weigh(const struct scene *scene, const struct query *query)
{
    return scene->query.shape == query->shape &&
           (!scene->diff || range_equal(scene->query.range, query->range));
}

static void describe(struct scene *scene)
{
    buffer_clear(&scene->waiting);
    error_destroy(describe_view_waiting(scene->view, &scene->waiting));
}

void scene_weigh(struct scene *scene, const struct query *query)
{
    bool slides = scene->query.slide != query->slide;
    scene->query = *query;
    weigh(scene->view, scene_range(scene));
    weigh(scene->reversed, scene_range(scene));
    weigh(scene->table, scene_range(scene));
    if (slides)
        weigh(scene->whole, scene_span(scene));
    describe(scene);
}

static struct view_options options_within(const struct scene *scene, struct view_options options,
                                          struct time_range range)
{
    uint64_t first = scene->recorded.from;
    options.from = MAX(range.from, first) - first;
    options.to = MAX(range.to, first + 1) - first;
    return options;
}

static struct error *compare(const struct scene *scene, bool reverse, struct diff **diff)
{
    const struct query *query = &scene->query;
    struct view_options old = query->options;
    old.reverse = reverse;
    struct view_options new = old;
    if (profile_find_difference(scene->profile, new.event) && !scene->old_profile)
        return diff_from_columns(scene->profile, &new, query->normalize, diff);
    if (!scene->old_profile) {
        old = options_within(scene, old, query->baseline);
        new = options_within(scene, new, scene_range(scene));
    }
    const struct profile *before = scene->old_profile ? scene->old_profile : scene->profile;
    return diff_create(&(struct diff_side){before, &old}, &(struct diff_side){scene->profile, &new},
                       query->normalize, diff);
}

static struct error *create_views(struct scene *scene)
{
    const struct query *query = &scene->query;
    struct view_options options = query->options;
    options.reverse = false;
    TRY(view_create(scene->profile, &options, &scene->view));
    scene->event = scene->view->event;
    /* A gauge, such as what is still allocated, is of one moment. */
    scene->timed = (scene->event->flags & (EVENT_TIMED | EVENT_GAUGE)) == EVENT_TIMED &&
                   profile_time_span(scene->profile, &scene->recorded.from, &scene->recorded.to);
    scene->recorded.to += scene->timed && scene->recorded.to < UINT64_MAX;
    if (!scene->timed)
        scene->query.range = scene->query.baseline = (struct time_range){0};
    if (query->options.reverse && !query->baseline.to)
        TRY(view_create(scene->profile, &query->options, &scene->reversed));
    if (query->beside && !query->baseline.to) {
        options = query->options;
        options.group = query->whole_group;
        TRY(view_create(scene->profile, &options, &scene->whole));
    }
    if (query->rows != ROWS_FUNCTION && !query->baseline.to) {
        TRY(view_create_for_rows(scene->profile, &query->options, query->rows, &scene->table));
        TRY(tree_find_callings(scene->table->tree, &scene->table_callings));
    }
    if (scene->timed && query->slide)
        weigh(scene->whole, scene_span(scene));
    if (scene->timed && (query->range.to || query->slide))
        scene_weigh(scene, query);
    else
        describe(scene);
    return NULL;
}

struct named {
    const char *text;
    uint32_t function;
};

static int compare_named(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->text, ((const struct named *)b)->text);
}

static struct error *rank_functions(const struct tree *tree, bool by_module, u32_vector *ranks)
{
    cleanup_vector VECTOR(struct named) order = {0};
    TRY_ALLOC(vector_resize(&order, tree->functions.count) && vector_resize(ranks, order.count));
    for (uint32_t id = 0; id < order.count; id++) {
        const struct function *function = &tree->functions.items[id];
        order.items[id] = (struct named){by_module ? function->module : function->name, id};
    }
    vector_sort(&order, compare_named);
    for (uint32_t i = 1, rank = 0; i < order.count; i++) {
        rank += compare_named(&order.items[i - 1], &order.items[i]) != 0;
        ranks->items[order.items[i].function] = rank;
    }
    return NULL;
}

struct error *scene_create(const struct profile *profile, const struct profile *old_profile,
                           const struct query *query, struct scene **result)
{
    cleanup(scene_destroy_pointer) struct scene *scene = calloc(1, sizeof(*scene));
    TRY_ALLOC(scene);
    *scene = (struct scene){.profile = profile, .old_profile = old_profile, .query = *query};
    if (!old_profile && !profile_find_difference(profile, query->options.event))
        TRY(create_views(scene));
    if (!scene->view || scene->query.baseline.to) {
        TRY(compare(scene, false, &scene->diff));
        if (query->options.reverse)
            TRY(compare(scene, true, &scene->reversed_diff));
    }
    if (!scene->event) {
        ptrdiff_t index = profile_find_event(profile, scene->diff->tree->event);
        const struct event *pair = profile_find_difference(profile, scene->diff->tree->event);
        scene->event = pair ? pair + 1 : &profile->events.items[MAX(index, 0)];
    }
    TRY(measure_quality(profile, scene->event, &scene->quality));
    TRY(tree_find_callings(scene_tree(scene), &scene->callings));
    TRY(rank_functions(scene_table(scene), false, &scene->name_ranks));
    TRY(rank_functions(scene_table(scene), true, &scene->module_ranks));
    *result = TAKE(scene);
    return NULL;
}

void scene_destroy(struct scene *scene)
{
    if (!scene)
        return;
    view_destroy(scene->view);
    view_destroy(scene->reversed);
    view_destroy(scene->whole);
    view_destroy(scene->table);
    diff_destroy(scene->diff);
    diff_destroy(scene->reversed_diff);
    buffer_deinit(&scene->waiting);
    vector_deinit(&scene->callings);
    vector_deinit(&scene->table_callings);
    vector_deinit(&scene->name_ranks);
    vector_deinit(&scene->module_ranks);
    free(scene);
}
