/* What every part of a capture shares: the target, the profile that is being filled, and the time.
 */
#pragma once

#include "capture/target/system.h"
#include "capture/target/target.h"
#include "ingest/ingest.h"

/* A problem that arose at one moment, and so belongs to one interval. */
struct incident {
    char *key, *what, *fix;
    uint64_t time;
};

struct recording {
    const struct capture_options *options;
    struct profile *profile;
    struct target target;
    struct ingest *ingest;
    uint32_t frequency;
    bool sees_kernel; /* samples are taken in the kernel too */

    uint64_t clock_offset;
    uint64_t time;         /* the profile is complete up to here */
    uint64_t trigger_time; /* 0 until the trigger has fired */
    bool finished;
    bool ending_interval; /* the profile is being updated for a file that stands alone */

    VECTOR(struct incident) incidents;
    struct map kernel_frames; /* see kernel_frames.h */
    struct tracefs *tracefs;  /* NULL until a probe needs it */
};

/* The time on the clock that the kernel stamps records with. */
uint64_t recording_now(const struct recording *recording);

/* Adds or replaces the problem with this KEY and SUBJECT. A NULL FIX removes it. */
void set_problem(struct recording *recording, const char *key, const char *subject, const char *fix,
                 const char *format, ...) printf_like(5, 6);
/* Replaces any earlier incident with this KEY. */
must_check struct error *add_incident(struct recording *recording, const char *key, const char *fix,
                                      const char *format, ...) printf_like(4, 5);
/* Whether there has been one since TIME whose key starts with PREFIX. */
bool has_incident(const struct recording *recording, const char *prefix, uint64_t time);
/* Makes problems of the incidents since TIME, and of no others. */
void report_incidents(struct recording *recording, uint64_t time);
void forget_incidents(struct recording *recording);

/* The keys of incidents that make the samples' coverage of CPU time meaningless. */
#define INCIDENT_CPU "cpu"
#define INCIDENT_DETACHED "detached"

uint32_t marker_stack(struct profile *profile, uint32_t parent, const char *name,
                      enum frame_kind kind);
/* For weight whose stack could not be had, and for weight whose sample was lost. */
uint32_t unknown_stack(struct profile *profile);
uint32_t lost_stack(struct profile *profile);
