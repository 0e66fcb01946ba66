/*
 * Among a runtime's functions, the default view hides the runtime's own dispatch frames. If those
 * have no names, nothing is missing, so they are left out wherever names are counted.
 */
#pragma once

#include "model/profile.h"

/* A frame needs no name if both its location and its sample's whole stack are marked. */
struct needless_names {
    bool *by_stack;    /* it has a runtime's functions */
    bool *by_location; /* it has no name, and is a dispatch frame */
};

/* NAMES starts zeroed, and is to be deinitialised even if this fails. */
must_check struct error *needless_names_init(struct needless_names *names,
                                             const struct profile *profile);
void needless_names_deinit(struct needless_names *names);
