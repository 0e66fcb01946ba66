/*
 * In a storm of events, most messages name only the site that they come from (bpf/kernel/storm.h).
 * This remembers the stack that last came with each site, and lends it to those.
 */
#pragma once

#include "capture/collector.h"

struct storm {
    struct handles handles;
    struct map sites, older_sites; /* handles of stacks, by site */
    uint64_t next_turn;
};

/* Call storm_deinit whatever the outcome. */
must_check struct error *storm_init(struct storm *storm, struct profile *profile);
void storm_deinit(struct storm *storm);

/* For a message with a site: learns its stack, or gives it one. */
must_check struct error *storm_take(struct storm *storm, struct collector *collector,
                                    struct occurrence *occurrence);
/* Forgets the sites that can no longer come after TIME. */
void storm_expire(struct storm *storm, uint64_t time);
