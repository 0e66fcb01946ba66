/* A line that the user types in place of the hint bar: a search, or the name of a file. */
#pragma once

#include "tui/state.h"

struct prompt_kind {
    const char *label;
    /* After each change of the text, and with "" when the user gives up; or NULL. */
    void (*changed)(struct viewer *viewer, const char *text);
    /* On Enter. Gives whether the prompt is done. */
    bool (*accept)(struct viewer *viewer, const char *text);
    /* Appends what is shown at the right of the line. */
    void (*remark)(struct viewer *viewer, struct buffer *remark);
};

void prompt_open(struct viewer *viewer, const struct prompt_kind *kind, const char *suggestion);
void prompt_handle(struct viewer *viewer, uint32_t key);
void prompt_draw(struct viewer *viewer, struct rectangle line);

/* Actions. */
void begin_search(struct viewer *viewer, int unused);
void begin_export(struct viewer *viewer, int unused);

/* Appends how much the search has found, as a share of all. */
void describe_matches(struct viewer *viewer, struct buffer *text);
