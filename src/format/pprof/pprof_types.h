/*
 * A pprof file's sample types, as events. One that has negative values becomes two events, a
 * "before" and an "after"; see model/difference.h.
 */
#pragma once

#include "base/input_limits.h"
#include "model/profile.h"

/* Set `profile`; the rest starts as zero. Names and units are strings of that profile. */
struct sample_types {
    struct profile *profile;
    VECTOR(struct sample_type {
        uint32_t name;
        size_t event;    /* that of its values that are not negative */
        uint64_t factor; /* from its values to the weights */
    }) list;
    bool has_negatives[LIMIT_EVENTS]; /* by type */
};

/* Every sample's VALUES, of which there are at most LIMIT_EVENTS, come here before any type. */
void sample_types_note_negatives(struct sample_types *types, const u64_vector *values);
must_check struct error *sample_types_add(struct sample_types *types, uint32_t name_id,
                                          uint32_t unit_id);

/* Makes the type with this name the default, or else the last. */
void sample_types_prefer(const struct sample_types *types, uint32_t name);
void sample_types_set_period(const struct sample_types *types, uint32_t name, uint64_t period);

/* VALUES has one for each type. With ONLY_EVENT, counted from 1, the others' zeros make no row. */
must_check struct error *sample_types_add_values(const struct sample_types *types,
                                                 struct sample sample, const u64_vector *values,
                                                 uint64_t only_event);
/* Gives the profile a problem that says how negative values are shown, if there were any. */
must_check struct error *sample_types_explain_negatives(const struct sample_types *types);
