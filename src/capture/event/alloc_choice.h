/*
 * Chooses the feeder. A command gets the preloaded library, unless the probes would see more of it.
 * Whether those can be had is known only with the back end, so till then the library stands by.
 */
#pragma once

#include "capture/event/alloc_feeder.h"

struct feeder_choice {
    struct feeder {
        const struct alloc_feeder *type; /* NULL if there is none */
        void *state;
    } chosen, spare;
    char *reason; /* for the collector's `needs_bpf_for` */
};

/* CHOICE is zeroed. Call feeder_choice_deinit whatever the outcome. */
must_check struct error *feeder_choice_init(struct feeder_choice *choice,
                                            struct collector *collector);
void feeder_choice_deinit(struct feeder_choice *choice);

/* These do what the feeder's functions of the same names do. `chosen` is final after the second. */
must_check struct error *feeder_choice_plan(struct feeder_choice *choice,
                                            struct collector *collector,
                                            const struct alloc_needs *needs);
must_check struct error *feeder_choice_open(struct feeder_choice *choice,
                                            struct collector *collector);
