/* Everything that a key does, in one table. The hint bar and the help are made from it. */
#pragma once

#include "tui/state.h"

#define IN_VIEW(view) (1U << (view))

/* What an action needs of the profile. */
enum need {
    NEEDS_NOTHING,
    NEEDS_SCENE,
    NEEDS_TIME,
    NEEDS_RANGE,
    NEEDS_EVENTS,
    NEEDS_DIFF,
    NEEDS_NO_DIFF,
    NEEDS_PANES,
    NEEDS_WAKERS,
    NEEDS_SEARCH,
    NEEDS_HISTORY,
    NEEDS_LIVE,
    NEEDS_OUTPUT,
};

struct action {
    uint32_t keys[3]; /* the third is an alias that the help leaves out */
    /* NULL: it shares the line of the action before it. With no keys, this is a heading. */
    const char *help;
    void (*run)(struct viewer *viewer, int argument);
    int argument;
    enum need need;
    /* A word for the hint bar, in which views, and how soon it gives way when room is short. */
    const char *hint;
    unsigned hint_views;
    int hint_rank;
};

/* The INDEXth action, or NULL past the last. */
const struct action *action_at(size_t index);
/* Why the action would do nothing, or NULL. */
const char *action_obstacle(const struct viewer *viewer, const struct action *action);
struct short_text key_name(const struct viewer *viewer, uint32_t key);
