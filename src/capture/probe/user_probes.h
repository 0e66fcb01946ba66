/*
 * Probes in programs and libraries. The kernel puts their breakpoints only in the processes that
 * have a perf event of them, so nothing outside the target is slowed. Children inherit the events.
 */
#pragma once

#include "capture/probe/binaries.h"
#include "capture/recording.h"

/* A zeroed one is empty. */
struct user_probes {
    u32_vector ids;    /* of the probes that are open */
    struct map covers; /* descriptors, by pid and id: events that were opened for one process */
    bool never_traded; /* so inheritance can be relied on */
    bool joinable;     /* a process may enter the target with nothing to inherit them from */
};

void user_probes_deinit(struct user_probes *probes);

/* Adds the function at an ELF address to PROBE's places. */
must_check struct error *user_probe_add(struct capture *capture, enum probe_kind kind,
                                        const struct binary *binary, uint64_t address,
                                        struct probe *probe);
/* Arms PROBE in the target, if it has places. With eBPF, PROGRAM then runs with COOKIE. */
must_check struct error *user_probes_open(struct user_probes *probes, struct capture *capture,
                                          const struct probe *probe, const char *program,
                                          uint64_t cookie);
/* Arms them all in a process that may not have inherited them. */
must_check struct error *user_probes_cover(struct user_probes *probes, uint32_t pid);
/* For an event type's `observe` and `update`. */
must_check struct error *user_probes_observe(struct user_probes *probes,
                                             const struct perf_record *record);
must_check struct error *user_probes_update(struct user_probes *probes);
