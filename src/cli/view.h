/* Showing a profile: in the viewer, or with no terminal as the report. */
#pragma once

#include "cli/view_flags.h"
#include "tui/viewer.h"

/* TITLE, which may be NULL, stands unless --title is given. */
struct viewer_options viewer_options_from(const struct view_flags *flags, const char *title);

/* *SIGNAL is as for viewer_run. */
must_check struct error *show_profile(const struct profile *profile, const struct view_flags *flags,
                                      int *signal);

/* `wick view`: gives the exit status. */
int view_files(const struct invocation *invocation);
