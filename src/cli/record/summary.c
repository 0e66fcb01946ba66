#include "cli/record/summary.h"

#include <inttypes.h>

void append_trust(struct buffer *text, const struct event *event, const struct quality *quality)
{
    if (quality->samples && (event->flags & (EVENT_CHECKS_ROOT | EVENT_TIMED)))
        buffer_printf(text, "%s whole stacks, ",
                      format_share((double)quality->complete, (double)quality->samples).text);
    if (quality->frames)
        buffer_printf(text, "%s of frames named, ",
                      format_share((double)quality->named_frames, (double)quality->frames).text);
    buffer_printf(text, "%s lost", format_count(event->lost).text);
    if (event->throttled)
        buffer_printf(text, ", throttled %s times", format_count(event->throttled).text);
    if (event->cpu_time && event->sampled_time)
        buffer_printf(text, ", %s of %s CPU time sampled",
                      format_duration((double)event->sampled_time).text,
                      format_duration((double)event->cpu_time).text);
}

const char *backend_title(const char *backend)
{
    return !backend ? NULL : string_equal(backend, "bpf") ? "eBPF" : "perf_event";
}

void append_peak_time(struct buffer *text, uint64_t time)
{
    buffer_printf(text, " at the peak, at %s", format_duration((double)time).text);
}

void append_json_peak(struct buffer *text, uint64_t weight, uint64_t time)
{
    buffer_printf(text, ", \"peak\": %" PRIu64 ", \"peak_time_ns\": %" PRIu64, weight, time);
}

struct peak peak_in_profile(const struct profile *profile, const struct event *curve)
{
    uint64_t first, last;
    struct peak peak = curve_peak(curve);
    profile_time_span(profile, &first, &last);
    peak.time -= MIN(first, peak.time);
    return peak;
}
