#include "format/json/track_origin.h"

#include "base/text.h"

void append_track_origin(struct buffer *out, const struct profile *profile,
                         const struct track *track)
{
    const struct event *event = &profile->events.items[track->event];
    const struct thread *thread = &profile->threads.items[track->thread];
    buffer_printf(out, ",\"wick\":{\"pid\":%u,\"tid\":%u", thread->pid, thread->tid);
    text_append_member(out, ",", "thread", profile_string(profile, thread->name));
    text_append_member(out, ",", "process", profile_string(profile, thread->process_name));
    text_append_member(out, ",", "event", event->name);
    text_append_member(out, ",", "unit", event->unit);
    buffer_append_string(out, event->flags & EVENT_TIMED ? "}" : ",\"timed\":false}");
}
