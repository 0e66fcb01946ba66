/*
 * A task's service is its container, else its systemd unit, else its program. Each service is a
 * series in the server, so only so many are told apart at a time, and the rest are OTHER_SERVICE.
 * Half of the room is kept for services that outlast an interval, which a flood of short-lived
 * names therefore can't crowd out.
 */
#pragma once

#include "model/profile.h"

#define OTHER_SERVICE "other"

enum { MOST_SERVICES = 100 };

/* A zeroed one is empty. */
struct services {
    struct map admitted;    /* by the hash of its name: when it last had a sample */
    struct map turned_away; /* the same, for those of the last interval that had no room */
};

/* The services of one interval. A zeroed one is empty. */
struct service_names {
    struct string_table names;
    u32_vector by_thread; /* ids in `names` */
    size_t turned_away;
};

/* Call it once for each interval, in order. NOW is in nanoseconds, on any steady clock. */
must_check struct error *services_assign(struct services *services, const struct profile *profile,
                                         uint64_t now, struct service_names *result);
void services_deinit(struct services *services);
void service_names_deinit(struct service_names *names);
