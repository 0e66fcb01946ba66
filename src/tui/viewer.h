/* The interactive viewer. It draws on the controlling terminal, and takes its keys from there. */
#pragma once

#include "engine/session.h"

struct viewer_options {
    const char *title;
    /* What to show: a session, or a profile, or the change from `old_profile` to `profile`. */
    struct session *session;
    const struct profile *profile, *old_profile;
    bool normalize;
    struct view_options view;             /* how it starts */
    const struct symbol_options *symbols; /* where to look for code; or NULL */
    int command_output;         /* the master of the command's terminal, for a pane; or 0 */
    struct buffer *kept_output; /* gets the lines of that pane when the viewer ends; or NULL */
    bool ascii;
    const char *theme; /* "dark", "light", or NULL to ask the terminal */
    wording_function *wording;
};

/* Whether standard output is a terminal that the viewer can use. */
bool viewer_is_possible(void);

/*
 * Runs until the user quits, or until a session ends with nothing to show. The caller then stops
 * the session. SIGINT, SIGTERM and SIGHUP end it too, and are given in *SIGNAL, which is otherwise
 * 0.
 */
must_check struct error *viewer_run(const struct viewer_options *options, int *signal);
