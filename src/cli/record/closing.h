/* What is said when a recording has ended, and what is done if its files failed. */
#pragma once

#include "engine/session.h"

struct ending {
    const struct record_options *options;
    const struct record_summary *summary;
    struct profile *profile;
    bool triggered, failed;
};

/* The profile's problems, then one line: samples, how far to trust them, and where they went. */
void say_closing_lines(const struct ending *ending);

/*
 * Writes the samples that no complete file holds to a temporary folder. Takes FAILURE over, and
 * gives it back with the place added.
 */
must_check struct error *rescue_samples(const struct ending *ending, struct error *failure);
