/*
 * The samples in a trace. V8 writes a profile in pieces, from a thread of its own: a "Profile"
 * event says which thread is sampled and from when, and each "ProfileChunk" with the same id adds
 * nodes and samples. Old versions write one "CpuProfile" event. Other writers, such as Hermes, put
 * "samples" and "stackFrames" beside the events.
 */
#pragma once

#include "format/json/v8_profile.h"
#include "format/trace/trace_tasks.h"

/* A sample that names one of "stackFrames". */
struct framed_sample {
    int64_t time;
    uint64_t weight;
    uint32_t frame, track;
};

struct trace_samples {
    struct trace_tasks *tasks;
    struct json_reader *json;
    VECTOR(struct streamed_profile) profiles;
    struct map indexes; /* of profiles, by a pair of ids: the process's and their own */
    struct v8_tree frames;
    VECTOR(struct framed_sample) framed;
};

void trace_samples_init(struct trace_samples *samples, struct trace_tasks *tasks,
                        struct json_reader *json);
void trace_samples_deinit(struct trace_samples *samples);

/* An event that belongs to a profile of V8's. */
struct v8_event {
    enum { V8_PROFILE, V8_CHUNK, V8_WHOLE_PROFILE } kind;
    uint32_t track;
    int64_t time;
    struct span id, data;
};

must_check struct error *trace_read_v8_event(struct trace_samples *samples,
                                             const struct v8_event *event);
/* One member of "stackFrames". */
must_check struct error *trace_read_stack_frame(struct trace_samples *samples, uint32_t id,
                                                struct span frame);

/* Puts V8's samples on the trace's clock, and lowers *ORIGIN to the earliest time of any. */
must_check struct error *trace_time_samples(struct trace_samples *samples, int64_t *origin);
/* After that, adds the events "cpu" and "samples", if they have samples. */
must_check struct error *trace_finish_samples(struct trace_samples *samples, int64_t origin);
