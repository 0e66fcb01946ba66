/* One file or stream of perf's records, which it cuts apart, unpacks and queues. */
#pragma once

#include "format/perf_data/perf_queue.h"
#include "format/perf_data/perf_replay.h"

#include <zstd.h>

struct perf_source {
    /* What all sources of a recording share. */
    struct perf_header *header;
    struct perf_replay *replay;
    struct perf_queue *queue;

    /* Where the bytes are: a stream, else memory, else a descriptor. */
    struct input *stream;
    const char *memory;
    int fd;
    uint64_t size;          /* unless it is a stream */
    uint64_t position, end; /* of the records yet to be read; `end` is UINT64_MAX if unknown */

    bool ended;
    uint64_t time;      /* of the record that was read last */
    const char *damage; /* why it ended early, or NULL */
    uint64_t damage_offset;

    struct perf_window plain, unpacked;
    uint64_t payload; /* bytes to pass over before the next record */
    ZSTD_DStream *zstd;
    uint64_t unpacked_bytes;
};

/* Leaves the descriptor open. */
void perf_source_deinit(struct perf_source *source);

/* Not for a stream. Gives fewer bytes than WANTED only at the end of the file. */
must_check struct error *perf_source_read_at(const struct perf_source *source, uint64_t offset,
                                             size_t wanted, void *bytes, size_t *size);
/* Reads some more records, or sets `ended`. */
must_check struct error *perf_source_advance(struct perf_source *source);
/* Only the first is kept. DAMAGE is static text that goes on "the file", such as "is damaged". */
void perf_source_note_damage(struct perf_source *source, const char *damage, uint64_t offset);
