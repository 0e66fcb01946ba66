/*
 * A pprof file can name, by `drop_frames` and `keep_frames`, the functions that are to be cut off
 * its stacks with all that they called, such as the inside of an allocator.
 */
#pragma once

#include "base/pattern.h"
#include "model/profile.h"

/* A zeroed rule drops nothing. */
struct drop_rule {
    struct pattern *drop, *keep;
};

/* Either expression may be "". A faulty one becomes a problem of PROFILE, and nothing is dropped.
 */
must_check struct error *drop_rule_init(struct drop_rule *rule, struct profile *profile,
                                        const char *drop, const char *keep);
void drop_rule_deinit(struct drop_rule *rule);

must_check struct error *drop_rule_applies(struct drop_rule *rule, const char *function,
                                           bool *applies);
