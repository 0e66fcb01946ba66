/* The options of the commands that record. */
#pragma once

#include "cli/view_flags.h"
#include "engine/session.h"

#define DEFAULT_RECORDING "profile.wick"

extern const struct option_group record_option_group;

struct record_flags {
    struct record_options options;
    string_vector events;
    VECTOR(struct record_output) outputs;
};

/* Whether an option names something to record. */
bool names_target(const struct invocation *invocation);
/* The name of a given option that only makes sense for a recording, or NULL. */
const char *first_record_option(const struct invocation *invocation);

/*
 * The operands are the command. With SAVE, the default file is written if no -o is given. VIEW must
 * outlive the flags. Call record_flags_deinit whatever this gives.
 */
must_check struct error *record_flags_init(struct record_flags *flags,
                                           const struct invocation *invocation,
                                           const struct view_flags *view, bool save);
void record_flags_deinit(struct record_flags *flags);

/* Whether -e named EVENT. */
bool records_event(const struct capture_options *capture, const char *event);
