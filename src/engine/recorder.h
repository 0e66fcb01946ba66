/*
 * The loop of a recording. It polls the capture, hands intervals to the sinks, bounds the profile's
 * memory and publishes snapshots. Until the recording is over, it waits for no file.
 */
#pragma once

#include "engine/channel.h"
#include "engine/sink/overflow.h"
#include "engine/sink/record_files.h"
#include "model/eviction.h"

struct recorder {
    const struct record_options *options;
    struct channel *channel;
    struct profile *profile;
    struct capture *capture;
    struct record_files files;
    struct delivery delivery;
    overflow_by_event overflow;
    struct retention retention;
    struct record_summary summary;
    uint64_t deadline, next_flush, next_rotation;
    uint64_t dropped_until; /* older samples have left memory, and only the streams have them */
    /* A copy was asked for. It waits until the profile is complete up to this time. */
    uint64_t save_time;
};

/*
 * Starts the recording, on the thread whose signal mask the command is to inherit. Call
 * recorder_deinit whatever this gives.
 */
must_check struct error *recorder_start(struct recorder *recorder,
                                        const struct record_options *options,
                                        struct channel *channel, struct profile *profile);
/* Runs to the end. The files and the summary hold what was recorded, even after an error. */
must_check struct error *recorder_run(struct recorder *recorder);
/* Accepts a zeroed struct. */
void recorder_deinit(struct recorder *recorder);
