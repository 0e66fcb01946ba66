/*
 * Probes in programs and libraries. The kernel puts their breakpoints only in the processes that
 * have a perf event of them, so nothing outside the target is slowed. Children inherit the events.
 */
#pragma once

#include "capture/perf/perf_open.h"
#include "capture/probe/binaries.h"
#include "capture/probe/tracefs.h"
#include "capture/recording.h"

/* Set `recording`; the rest starts as zero. */
struct user_probes {
    struct recording *recording;
    fd_vector events; /* never enabled: that they are open arms their probes */
    u32_vector ids;   /* of the probes that are open */
    struct map
        process_events; /* descriptors, by pid and id: events that were opened for one process */
    bool never_swapped; /* so inheritance can be relied on */
    bool joinable;      /* a process may enter the target with nothing to inherit them from */
};

void user_probes_deinit(struct user_probes *probes);

/* Adds the instruction at an ELF address to PROBE's locations. */
must_check struct error *user_probe_add(struct user_probes *probes, enum probe_kind kind,
                                        const struct binary *binary, uint64_t address,
                                        struct probe *probe);
/*
 * Arms PROBE in the target. *FD is an event to attach a program to, which then runs for every hit;
 * or -1 if PROBE has no locations, or the target no threads.
 */
must_check struct error *user_probes_open(struct user_probes *probes, const struct probe *probe,
                                          int *fd);
/* Arms them all in a process that may not have inherited them. */
must_check struct error *user_probes_arm_process(struct user_probes *probes, uint32_t pid);
/* For an event type's `observe` and `update`. */
must_check struct error *user_probes_observe(struct user_probes *probes,
                                             const struct record *record);
must_check struct error *user_probes_update(struct user_probes *probes);
