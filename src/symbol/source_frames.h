/* Frames that have been found but are not yet in a profile, so that any thread can make them. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* No real chain of inlined calls is this long. */
enum { INLINE_DEPTH_MAX = 256 };

struct source_frame {
    size_t name, file; /* positions in `text`; 0 is "" */
    uint32_t line;
};

/* A zeroed one is empty. Running out of memory is remembered in `text`. */
struct source_frames {
    VECTOR(struct source_frame) frames;
    struct buffer text;
};

/* Starts a string, which the caller appends to `text`, and gives its position. */
static inline size_t source_frames_begin_text(struct source_frames *found)
{
    buffer_append_byte(&found->text, '\0');
    if (found->text.length == 1)
        buffer_append_byte(&found->text, '\0');
    return found->text.length;
}

static inline const char *source_frames_text(struct source_frames *found, size_t position)
{
    return position && !found->text.failed ? buffer_string(&found->text) + position : "";
}

static inline void source_frames_push(struct source_frames *found, struct source_frame frame)
{
    if (!vector_push(&found->frames, frame))
        found->text.failed = true;
}

static inline void source_frames_clear(struct source_frames *found)
{
    found->frames.count = 0;
    buffer_clear(&found->text);
}

static inline void source_frames_deinit(struct source_frames *found)
{
    vector_deinit(&found->frames);
    buffer_deinit(&found->text);
}
