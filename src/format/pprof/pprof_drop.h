/*
 * A pprof file can name, by `drop_frames` and `keep_frames`, the functions that are to be cut off
 * its stacks with all that they called, such as the inside of an allocator.
 */
#pragma once

#include "base/search/pattern.h"
#include "model/profile.h"

/* A zeroed rule drops nothing. */
struct drop_rule {
    struct pattern *drop, *keep;
    struct map verdicts; /* by a function's name, as a string of the profile: whether it goes */
};

/* How much of a location the rule takes away. */
enum dropped { DROPPED_NOTHING, DROPPED_INLINED, DROPPED_ALL };

/* Either expression may be "". A faulty one becomes a problem of PROFILE, and nothing is dropped.
 */
must_check struct error *drop_rule_init(struct drop_rule *rule, struct profile *profile,
                                        const char *drop, const char *keep);
void drop_rule_deinit(struct drop_rule *rule);

/* Each function's NAME comes here before any location. */
must_check struct error *drop_rule_judge(struct drop_rule *rule, const struct profile *profile,
                                         uint32_t name);
/* FRAMES are a location's, the real function first. With DROPPED_INLINED, *COUNT is lowered. */
enum dropped drop_rule_cut(const struct drop_rule *rule, const struct frame *frames, size_t *count);
