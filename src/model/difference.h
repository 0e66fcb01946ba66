/*
 * Weights are never negative, so a profile holds a difference as two events side by side, the one
 * before and the one after. Folded text with two columns is nothing but such a pair, and is marked
 * `differential`. Among other events, a difference called NAME is the pair NAME-before, NAME-after.
 */
#pragma once

#include "model/profile.h"

#define EVENT_BEFORE_SUFFIX "-before"
#define EVENT_AFTER_SUFFIX "-after"

/*
 * The first event of the difference called NAME; or NULL if there is none, or one event has that
 * name. For a NAME of NULL, the difference that the profile shows unless another event is chosen.
 */
const struct event *profile_find_difference(const struct profile *profile, const char *name);
