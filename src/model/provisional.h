/*
 * Stretches of time whose samples are not final, such as a wait whose waker is still unknown. No
 * query sees them. A stream carries them, so that they count if it is cut off.
 */
#pragma once

#include "model/profile.h"

/* For the INDEXth event. A weight is the stretch's length in nanoseconds. None has a waker. */
void provisional_add(struct profile *profile, size_t index, const struct sample *sample);
void provisional_clear(struct profile *profile, size_t index);
/* Valid until the next change. */
sample_vector provisional_of(const struct profile *profile, size_t index);

/* Makes samples of them all, each cut into slices so that any range of time has its part. */
void provisional_accept(struct profile *profile);
