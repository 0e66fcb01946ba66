/* The viewer's state, and what its parts offer each other. */
#pragma once

#include "base/arena.h"
#include "term/grid.h"
#include "term/keys.h"
#include "tui/builder.h"
#include "tui/draw/theme.h"
#include "tui/input/search.h"
#include "tui/output_log.h"
#include "tui/path.h"
#include "tui/view/views.h"
#include "tui/viewer.h"

/* Where snapshots come from. See feed.h. */
struct feed {
    struct session_status status;
    bool paused;
    bool drained;              /* the session has ended, and its last snapshot is taken */
    uint64_t window;           /* that the session began with */
    uint64_t next_take;        /* no snapshot is taken before this time */
    struct profile *shown;     /* the snapshot under the scene */
    struct profile *building;  /* the one that the builder has */
    struct error *first_error; /* why there is no scene yet */
    uint64_t origin;           /* the time that is shown as 0 */
    bool has_origin;
};

/* The timeline above the graph. See time_bar.h. */
struct time_bar {
    bool show_lanes;
    int first_lane;
    struct rectangle area, labels;
    int drag_start; /* one more than the column where a drag began, or 0 */
    bool dragged;
    struct timeline whole, by_lane;
    struct lanes lanes;
    struct time_range span;
    uint64_t revision;
};

/* A line that is being typed. See prompt.h. */
struct prompt {
    const struct prompt_kind *kind; /* NULL when there is none */
    struct buffer text;
    bool suggested; /* typing replaces the text */
    bool warned;    /* the next Enter goes ahead */
};

/* A part of the screen where a click is a key. */
struct hotspot {
    struct rectangle area;
    uint32_t key;
};

struct viewer {
    const struct viewer_options *options;
    struct theme theme;
    struct grid grid;
    struct buffer label; /* scratch */
    bool quit, repaint;

    /* `query` is what the user wants; `scene` follows, and is NULL until there is data. */
    struct query query;
    VECTOR(struct query) undo;
    bool editing_range; /* further changes of the range are part of the same step of undo */
    uint64_t shapes;
    struct arena arena; /* for what queries point to */
    struct scene *scene;
    struct builder builder;
    struct feed feed;
    /* These grow with each new scene, and with each new scene or weighing. */
    uint64_t scene_revision, weight_revision;

    enum view_id view, previous_view;
    void *view_states[VIEW_COUNT];
    struct path chosen;   /* the function that the table, callers and source are about */
    uint32_t chosen_line; /* in it, if the user came from one; else 0 */
    bool icicle, by_weight, tall_detail;
    bool on_second_pane;
    u32_vector thread_order; /* the tids that a key steps through */

    struct search search;
    struct buffer search_text;
    struct matches matches; /* in the scene's tree */
    struct time_bar time_bar;
    struct prompt prompt;

    struct output_log output;
    bool hide_output;

    struct buffer message; /* shown until the next key */
    bool message_is_error;
    VECTOR(struct hotspot) hotspots;
};

/* OPTIONS must outlive the viewer. Call viewer_deinit whatever this gives. */
must_check struct error *viewer_init(struct viewer *viewer, const struct viewer_options *options,
                                     struct abilities abilities);
void viewer_deinit(struct viewer *viewer);

/* What is being looked at, or NULL. */
const char *viewer_title(const struct viewer *viewer);

void viewer_say(struct viewer *viewer, const char *format, ...) printf_like(2, 3);
/* Shows ERROR, if it is one, and destroys it. Gives whether there was none. */
bool viewer_check(struct viewer *viewer, struct error *error);

/* The query, for a change that can be undone. */
struct query *viewer_edit(struct viewer *viewer);
/* The same for the range alone. With CONTINUES, it is undone together with the last such change. */
void viewer_set_range(struct viewer *viewer, struct time_range range, bool continues);

/* Opens a view, or says why it can't be. */
void viewer_open(struct viewer *viewer, enum view_id view);
/* Why the view can't be shown, or NULL. */
const char *viewer_obstacle(const struct viewer *viewer, enum view_id view);
/* What the current view points at. */
bool viewer_subject(struct viewer *viewer, struct subject *subject);
/* The chosen function in the scene's tree; if it is not there, the one with most weight. */
uint32_t viewer_chosen(struct viewer *viewer);

/* The search, applied to the scene's tree. */
const struct matches *viewer_matches(struct viewer *viewer);
void viewer_set_search(struct viewer *viewer, const char *text);

/* Draws everything into the grid, at this size. */
must_check struct error *viewer_draw(struct viewer *viewer, struct rectangle area);
/* Acts on a key or the mouse, as they apply to what was last drawn. */
void viewer_handle(struct viewer *viewer, const struct keystroke *stroke);
