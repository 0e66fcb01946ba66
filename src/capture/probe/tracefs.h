/*
 * The kernel's tracing events, and probes of wick's own among them. A probe is defined here rather
 * than by perf_event_open, because only then can a child process inherit it. Definitions outlive
 * their maker, so a small process waits to remove them, even after SIGKILL.
 */
#pragma once

#include "base/buffer.h"

struct tracefs;

/* Mounts it, out of everyone's sight, if it is not mounted. EVENT is for the message.
 * Does nothing if *RESULT is open already. */
must_check struct error *tracefs_open(const char *event, struct tracefs **result);
/* Every perf event of its probes must have been closed. */
void tracefs_destroy(struct tracefs *tracefs);

must_check struct error *tracefs_read(const struct tracefs *tracefs, const char *path,
                                      struct buffer *contents);
/* The id for perf_event_open of the event "CATEGORY/NAME", or 0. */
uint32_t tracefs_event_id(const struct tracefs *tracefs, const char *event);

enum probe_kind { PROBE_KERNEL, PROBE_USER, PROBE_USER_RETURN };

/* One event, which may fire in many locations. It is zero until its first location is added. */
struct probe {
    uint32_t number, id;
};

/* LOCATION is "FUNCTION" or "PATH:OFFSET". The `number` of an error is the kernel's reason. */
must_check struct error *tracefs_add_location(struct tracefs *tracefs, enum probe_kind kind,
                                              const char *location, struct probe *probe);
