/*
 * The agent is a sink that sends each interval to a server:
 *
 *     interval → series → parts → requests → spool → curl
 *
 * The sink's thread goes as far as the spool, and the sender's does the rest.
 */
#pragma once

#include "agent/send/sender.h"
#include "agent/user_labels.h"
#include "engine/sink/sink.h"
#include "query/options.h"

/* Fit for production, and prime, so that it does not keep step with a program's own timers. */
enum { AGENT_FREQUENCY = 19 };

struct agent_options {
    struct sender_options sender;
    const struct protocol *protocol;
    struct user_labels labels;
    struct view_options view; /* which stacks and frames to send */
};

struct agent;

/* OPTIONS must outlive it. Call agent_destroy whatever this gives. */
must_check struct error *agent_create(const struct agent_options *options, struct agent **result);
void agent_destroy(struct agent *agent);

/* For the recording, whose intervals it takes. */
struct sink_options agent_sink(struct agent *agent);
struct sender *agent_sender(struct agent *agent);
