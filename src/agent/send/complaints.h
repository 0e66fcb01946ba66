/*
 * What the agent says about its server. It runs for months, so the same trouble is told again only
 * after some minutes, and ever new trouble only a few times in as many.
 */
#pragma once

#include "agent/send/headers.h"
#include "agent/send/reply.h"
#include "base/reporter.h"

enum { COMPLAINTS_AT_ONCE = 8 };

/* What has lately been said on one subject. A zeroed one has said nothing. */
struct complaint {
    uint64_t said[COMPLAINTS_AT_ONCE], since;
    size_t count;
};

/* Whether to say the thing that has this hash. */
bool complaint_is_due(struct complaint *complaint, uint64_t hash);

struct complaints {
    const struct reporter *reporter;
    const char *url;
    const struct headers *headers; /* which must not be quoted */
    struct complaint failures, refusals, errors;
    bool end_untold; /* a failure was told, but not yet that it is over */
};

/* Says nothing of one that accepts. */
void complain_of_reply(struct complaints *complaints, struct reply *reply);
/* Destroys ERROR. Accepts NULL. */
void complain_of_error(struct complaints *complaints, struct error *error);
/* The spool is empty. */
void complain_no_more(struct complaints *complaints);
