/*
 * A server files each profile under a type, and its views know a few of those by name. Pyroscope
 * writes one as NAME:SAMPLE_TYPE:SAMPLE_UNIT:PERIOD_TYPE:PERIOD_UNIT.
 */
#pragma once

#include "model/profile.h"

struct profile_type {
    char name[EVENT_TEXT_SIZE], sample_type[EVENT_TEXT_SIZE], period_type[EVENT_TEXT_SIZE];
    const char *sample_unit, *period_unit; /* static */
};

/* Of the INDEXth event. No two events of a profile share a type, or the server would add them. */
struct profile_type profile_type_of(const struct profile *profile, size_t index);
