#include "query/table/lines.h"

struct search {
    const struct profile *profile;
    const struct function *function;
    uint32_t name; /* the function's, as a string of the profile */
    bool no_inline;
    struct lines *lines;
    struct map rows;    /* by line: one more than its row */
    u32_vector counted; /* by row: the stack that was last added to its total */
};

static size_t frames_shown(const struct search *search, const struct location *location)
{
    return search->no_inline ? MIN(location->frame_count, 1) : location->frame_count;
}

static bool is_function(const struct search *search, const struct location *location, size_t index)
{
    const char *module = search->function->module;
    return search->profile->frames.items[location->first_frame + index].name == search->name &&
           (!*module ||
            string_equal(profile_module_name(search->profile, location->module), module));
}

static const struct location *location_of(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

/* Adds the WEIGHT of the stack LEAF to the lines of STACK, which is part of it. */
static struct error *add_lines(struct search *search, uint32_t stack, uint32_t leaf,
                               uint64_t weight)
{
    const struct location *location = location_of(search->profile, stack);
    size_t count = frames_shown(search, location);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &search->profile->frames.items[location->first_frame + i];
        if (!frame->line || !is_function(search, location, i) ||
            !string_equal(profile_string(search->profile, frame->file), search->function->file))
            continue;
        uint64_t *row_number = map_insert(&search->rows, frame->line);
        TRY_ALLOC(row_number);
        if (!*row_number) {
            TRY_ALLOC(vector_push(&search->lines->rows, (struct line_weight){.line = frame->line}));
            TRY_ALLOC(vector_push(&search->counted, 0));
            *row_number = search->counted.count;
        }
        struct line_weight *row = &search->lines->rows.items[*row_number - 1];
        row->self += stack == leaf && i + 1 == count ? weight : 0;
        row->total += search->counted.items[*row_number - 1] != leaf ? weight : 0;
        search->counted.items[*row_number - 1] = leaf;
    }
    return NULL;
}

static struct error *add_stacks(struct search *search, const struct view *view)
{
    const struct profile *profile = search->profile;
    /* By stack: the longest part of it that ends in the function. */
    cleanup_free uint32_t *nearest = calloc(profile->stacks.count, sizeof(*nearest));
    cleanup_free bool *in_function = calloc(profile->locations.count, sizeof(*in_function));
    cleanup_free uint64_t *weights = calloc(profile->stacks.count, sizeof(*weights));
    TRY_ALLOC(nearest && in_function && weights);
    for (size_t id = 1; id < profile->locations.count; id++)
        for (size_t i = 0; i < frames_shown(search, &profile->locations.items[id]); i++)
            in_function[id] |= is_function(search, &profile->locations.items[id], i);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct stack *row = &profile->stacks.items[stack];
        nearest[stack] = in_function[row->location] ? stack : nearest[row->parent];
    }
    /* A sample counts once, though the function be in its waker's stack and in its own. */
    uint64_t weight;
    for (size_t i = view->slice.begin; i < view->slice.end; i++)
        if (view_weighs(view, i, &weight))
            weights[nearest[view_waker(view, i)] ? view_waker(view, i) : view->event->stacks[i]] +=
                weight;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (!nearest[stack] || !weights[stack])
            continue;
        search->lines->total += weights[stack];
        for (uint32_t at = nearest[stack]; at; at = nearest[profile->stacks.items[at].parent])
            TRY(add_lines(search, at, stack, weights[stack]));
    }
    return NULL;
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(((const struct line_weight *)a)->line, ((const struct line_weight *)b)->line);
}

struct error *lines_find(struct lines *lines, const struct view *view,
                         const struct function *function, bool no_inline)
{
    lines->rows.count = lines->total = 0;
    struct search search = {
        .profile = view->profile,
        .function = function,
        .name = string_table_find(&view->profile->strings, function->name, strlen(function->name)),
        .no_inline = no_inline,
        .lines = lines,
    };
    struct error *error = add_stacks(&search, view);
    map_deinit(&search.rows);
    vector_deinit(&search.counted);
    vector_sort(&lines->rows, compare_lines);
    return error;
}

void lines_deinit(struct lines *lines)
{
    vector_deinit(&lines->rows);
}
