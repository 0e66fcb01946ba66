/* The views. A new one is one file, one id, one row in state.c, and a key in actions.c. */
#pragma once

#include "query/table/functions.h"
#include "term/grid.h"
#include "term/keys.h"

struct viewer;

/* Those before VIEW_PROBLEMS have tabs, and the keys 1, 2, 3 and so on. */
enum view_id {
    VIEW_FLAME,
    VIEW_FUNCTIONS,
    VIEW_CALLERS,
    VIEW_SOURCE,
    VIEW_CHART,
    VIEW_HEAT,
    VIEW_OUTPUT,
    VIEW_INSTRUCTIONS, /* its tab shows only while it is open */
    VIEW_PROBLEMS,
    VIEW_HELP,
    VIEW_COUNT,
};

enum motion {
    MOVE_UP,
    MOVE_DOWN,
    MOVE_LEFT,
    MOVE_RIGHT,
    MOVE_PREVIOUS_SIBLING,
    MOVE_NEXT_SIBLING,
    MOVE_PAGE_UP,
    MOVE_PAGE_DOWN,
    MOVE_WHEEL_UP,
    MOVE_WHEEL_DOWN,
    MOVE_HOME,
    MOVE_END,
    MOVE_ENTER,
    MOVE_BACK,
    MOVE_NEXT_MATCH,
    MOVE_PREVIOUS_MATCH,
    MOVE_SORT,
};

/* What the detail lines describe, and what keys such as "focus" act on. */
struct subject {
    const struct tree *tree;
    struct function_row row;
    uint64_t waiting; /* the part of the total that was off the CPU */
    bool inlined;
    bool significant, self_significant; /* in a comparison: the change is more than noise */
    bool no_self;                       /* it has no meaning here */
    const struct function *line_row;    /* a table's row that is a line; it has no other subject */
    uint32_t line;                      /* of the function's file, if it is one line */
    char note[96];
};

/* STATE is the view's own, zeroed at first. Only `name` and `draw` are required. */
struct view_operations {
    const char *name;
    size_t state_size;
    bool has_timeline;
    bool is_page; /* it needs no scene, and has no detail lines */
    void (*deinit)(void *state);
    /* Why it can't be shown, or NULL. */
    const char *(*obstacle)(const struct viewer *viewer);
    /* The user comes to it from another view, and not back from a page. */
    void (*open)(const struct viewer *viewer, void *state);
    void (*draw)(struct viewer *viewer, void *state, struct rectangle area);
    /* Gives whether the motion meant anything. */
    bool (*move)(struct viewer *viewer, void *state, enum motion motion);
    /* A press, drag, release or hover, anywhere on the screen. */
    void (*point)(struct viewer *viewer, void *state, const struct keystroke *stroke);
    bool (*subject)(struct viewer *viewer, void *state, struct subject *subject);
};

extern const struct view_operations flame_view, functions_view, callers_view, source_view,
    chart_view, heat_view, output_view, instructions_view, problems_view, help_view;

const struct view_operations *view_operations(enum view_id view);

/* The subject that a node of a tree is. */
struct subject subject_of_node(const struct tree *tree, uint32_t node);
/* The zoomed frame of the graph that has the keys, in the tree that it draws. */
uint32_t flame_zoomed(struct viewer *viewer, const struct tree **tree);
/* The last lines of the command's output, under a rule. */
void draw_output_pane(struct viewer *viewer, struct rectangle area);
