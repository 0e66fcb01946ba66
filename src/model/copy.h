/* Moving rows from one profile to another. */
#pragma once

#include "model/profile.h"

/* A copy with the same ids, for another thread to read. Nothing may be added to it. */
must_check struct error *profile_snapshot(const struct profile *profile, struct profile **result);

/*
 * Adds all of SOURCE to DESTINATION. Events of one name and unit join; two of one name in different
 * units are an error. Each input's curve falls to zero where that input ends.
 */
must_check struct error *profile_merge(struct profile *destination, const struct profile *source);

/* The format, times and flags. */
void profile_copy_facts(struct profile *destination, const struct profile *source);
void profile_copy_problems(struct profile *destination, const struct profile *source);
/* The code that SOURCE keeps for the locations which DESTINATION has by now. */
void profile_copy_code(struct profile *destination, const struct profile *source);

/* Interns rows of one profile in another, each once. Failures are the destination's. */
struct copier {
    struct profile *destination;
    const struct profile *source;
    u32_vector ids[TABLE_COUNT];
    u32_vector path;
    VECTOR(struct frame) frames;
};

must_check struct error *copier_init(struct copier *copier, struct profile *destination,
                                     const struct profile *source);
void copier_deinit(struct copier *copier);
uint32_t copier_string(struct copier *copier, uint32_t id);
uint32_t copier_module(struct copier *copier, uint32_t id);
uint32_t copier_location(struct copier *copier, uint32_t id);
struct frame copier_frame(struct copier *copier, const struct frame *frame);
/* Copies a location with other frames, which are already the destination's. Is not remembered. */
uint32_t copier_location_with(struct copier *copier, uint32_t id, const struct frame *frames,
                              size_t count);
uint32_t copier_stack(struct copier *copier, uint32_t id);
uint32_t copier_labels(struct copier *copier, uint32_t id);
uint32_t copier_thread(struct copier *copier, uint32_t id);
/* The sample with the destination's ids for its stacks, thread and labels. */
struct sample copier_sample(struct copier *copier, struct sample sample);
/* Copies all that is not a table: format, times, flags, problems and attributes. */
void copier_description(struct copier *copier);
/* Adds an event like the source's, counters included, without samples. */
must_check struct error *copier_event(struct copier *copier, size_t event, size_t *index);
