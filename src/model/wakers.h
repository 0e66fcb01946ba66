/*
 * A wait's waker is known only at its end. By then its earlier rows may have gone out, to a live
 * view or a rotated file, so whoever has all the rows gives the waker to those too.
 */
#pragma once

#include "model/profile.h"

/* PROFILE is sorted. */
must_check struct error *profile_spread_wakers(struct profile *profile);
