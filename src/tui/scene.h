/* What the user asks of a profile, and the trees that answer. Nothing here draws. */
#pragma once

#include "query/diff/diff.h"
#include "query/table/functions.h"
#include "query/table/quality.h"
#include "query/table/timeline.h"

/* A plain value, so that undo is a copy. What it points to lasts as long as the viewer. */
struct query {
    uint64_t shape; /* differs between queries that differ in more than `range` and `slide` */
    struct view_options options;
    bool beside;               /* two graphs: the range and the whole, or old and new */
    enum grouping whole_group; /* of the whole profile, beside a range */
    bool normalize;
    enum row_kind rows;         /* of the table; a comparison lists functions */
    struct time_range range;    /* or none, for all of time */
    struct time_range baseline; /* to compare `range` with, or none */
    uint64_t slide;             /* look only at the last so many nanoseconds, or 0 */
};

struct scene {
    const struct profile *profile, *old_profile;
    struct query query;

    /* The views are NULL when two profiles are compared, and the others when not asked for. */
    struct view *view, *reversed, *whole, *table;
    struct diff *diff, *reversed_diff;

    const struct event *event;
    bool timed;
    struct time_range recorded; /* from the first sample to the last */
    struct quality quality;
    struct buffer waiting; /* whether the program computed or waited, or empty */

    /* These are made here, so that no key has to wait for them. */
    u32_vector callings, table_callings; /* of scene_tree, and of `table` */
    u32_vector name_ranks, module_ranks; /* by function of scene_table; equal texts have one rank */
};

/* The profiles are borrowed. OLD_PROFILE may be NULL. */
must_check struct error *scene_create(const struct profile *profile,
                                      const struct profile *old_profile, const struct query *query,
                                      struct scene **result);
void scene_destroy(struct scene *scene);
DEFINE_DESTROY_POINTER(scene)

/* Whether scene_weigh can answer QUERY, which is much quicker than making a new scene. */
bool scene_can_weigh(const struct scene *scene, const struct query *query);
/* Only for a scene that is `timed`. */
void scene_weigh(struct scene *scene, const struct query *query);

/* The time that the timeline shows, and the part of it that is weighed. */
struct time_range scene_span(const struct scene *scene);
struct time_range scene_range(const struct scene *scene);

/* The tree with callers before callees, and the one that the graph draws. */
const struct tree *scene_tree(const struct scene *scene);
const struct tree *scene_graph(const struct scene *scene);
must_check struct error *scene_function_rows(const struct scene *scene, function_rows *rows);
/* The tree whose functions are the table's rows, and those rows. */
const struct tree *scene_table(const struct scene *scene);
must_check struct error *scene_table_rows(const struct scene *scene, function_rows *rows);
