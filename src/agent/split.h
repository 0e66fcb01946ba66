/*
 * Splits an interval into series, one for each event and service, and each series into parts that
 * are within a server's limits. Each part is a request of its own: Pyroscope keeps what it can of
 * a request with several, so trying such a one again would count some of it twice.
 */
#pragma once

#include "agent/protocol/part.h"
#include "agent/services.h"

/* Pyroscope's limits are 16,000 stacks and a burst of 2 MB; nginx's is a body of 1 MB. */
enum { PART_STACKS = 16000, PART_BYTES = 900 << 10 };

struct split {
    const struct profile *profile;
    const struct service_names *services; /* NULL if `common.service` is every sample's */
    struct series common;
    size_t most_bytes; /* a part ends with the stack that takes it past this */
    struct error *(*take)(void *context, struct part *part);
    void *context;
};

must_check struct error *split_interval(const struct split *split);
