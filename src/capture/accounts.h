/*
 * What was lost or thinned, what the probes cost, and how the samples compare with the CPU time
 * that was used. Every counter only grows. An interval's counters are the growth since its start,
 * and its problems are derived from those alone.
 */
#pragma once

#include "capture/backend.h"

struct counters {
    uint64_t time;
    struct backend_totals totals;
    struct collector_counters {
        struct kernel_counts events[EVENTS_PER_COLLECTOR];
        uint64_t sampled_time, slow_ticks, measured_time, sites_checked, sites_wrong;
    } collectors[MOST_COLLECTORS];
};

/* Set the first three members; the rest starts as zero. */
struct accounts {
    struct recording *recording;
    struct collectors *collectors;
    struct backend *backend;
    struct counters latest, interval_start;
    bool warned_of_cost[MOST_COLLECTORS];
};

/* Reads the counters, and gives the weight that was lost since the last time its [lost] frame. */
must_check struct error *accounts_read(struct accounts *accounts);
/* Sets the profile's counters and problems to what has happened since `interval_start`. */
void accounts_report(struct accounts *accounts);
