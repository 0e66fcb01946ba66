/* Runs a recording for `wick -- CMD`, `wick record` and `wick top`, from flags to exit status. */
#pragma once

#include "cli/command.h"
#include "engine/session.h"

enum showing {
    SHOW_NOTHING,
    SHOW_AFTER, /* the viewer, or with no terminal the report */
    SHOW_LIVE,  /* the viewer meanwhile, or with no terminal the report after */
};

struct recording_plan {
    enum showing showing;
    bool save;         /* write the default file if no -o is given */
    bool whole_system; /* if nothing names a target */
};

/* Prints and destroys ERROR, and gives the exit status. SUMMARY may be NULL if there is an error.
 */
int recording_status(const struct invocation *invocation, struct error *error,
                     const struct record_summary *summary);

/* Gives the exit status. */
int run_recording(const struct invocation *invocation, const struct recording_plan *plan);
