/* The events of one stream file of a CTF trace, read through a small window. */
#pragma once

#include "base/cursor.h"
#include "format/ctf/ctf_metadata.h"

/* Zero or "" for what an event lacks. Valid until the stream's next event. */
struct ctf_event {
    size_t class; /* index in the metadata's classes */
    uint64_t numbers[CTF_ROLE_COUNT];
    const char *text;
    struct cursor chain; /* of 64-bit entries */
};

struct ctf_stream {
    struct ctf_event event;
    bool ended;
    bool damaged;    /* it ended early, at… */
    uint64_t offset; /* …the next byte to decode */

    const struct ctf_metadata *metadata;
    int fd;
    uint8_t *window;
    uint64_t window_offset;
    size_t window_size;
    uint64_t size, packet_start, content_end, packet_end, cpu;
};

/* Takes FD over, and reads the first event. Call ctf_stream_deinit in any case. */
must_check struct error *ctf_stream_init(const struct ctf_metadata *metadata, int fd,
                                         struct ctf_stream *stream);
void ctf_stream_deinit(struct ctf_stream *stream);

/* Sets `event`, or `ended`. */
must_check struct error *ctf_stream_next(struct ctf_stream *stream);
