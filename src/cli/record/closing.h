/* What is said when a recording has ended. */
#pragma once

#include "engine/session.h"

struct ending {
    const struct record_options *options;
    const struct record_summary *summary;
    const struct profile *profile;
    bool triggered, failed;
};

/* One line: samples, how far to trust them, and where they went. */
void say_closing_summary(const struct ending *ending);
/* The profile's problems, then that line. */
void say_closing_lines(const struct ending *ending);
