#include "cli/record/summary.h"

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
