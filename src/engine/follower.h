/* Reading a stream as it arrives, in bounded memory. */
#pragma once

#include "engine/channel.h"
#include "engine/load.h"

/* Fills PROFILE and publishes it, until the stream ends or the channel asks for a stop. */
must_check struct error *follow_stream(const char *path, const struct load_options *options,
                                       struct channel *channel, struct profile *profile);
