/* The .wick stream, as docs/wick-file.md specifies it. */
#pragma once

#include "base/os/output.h"
#include "model/profile.h"

#define WICK_FILE_MAGIC "\x89WICK\r\n\x1a"

enum {
    /* Version 2 adds curves. A profile that has none is written as version 1. */
    WICK_FILE_VERSION = 2,
    WICK_MAGIC_SIZE = 8,
    WICK_HEADER_SIZE = 16,
    WICK_BLOCK_HEADER_SIZE = 20,
    WICK_LARGEST_BLOCK = 64 << 20,
};

enum wick_block_type {
    BLOCK_END = 1,
    BLOCK_RESET,
    BLOCK_STATE,
    BLOCK_STRINGS,
    BLOCK_MODULES,
    BLOCK_LOCATIONS,
    BLOCK_FRAMES,
    BLOCK_STACKS,
    BLOCK_THREADS,
    BLOCK_SAMPLES,
    BLOCK_CLEAR,
    BLOCK_LABELS,
    BLOCK_THREAD_LABELS,
    BLOCK_CODE,
    BLOCK_SOURCES,
};

/* Among a stored frame's flags: its location `is_derived`. */
enum { STORED_FRAME_DERIVED = 4 };

enum wick_state_flags { STATE_TRUNCATED = 1, STATE_MERGED = 2, STATE_DIFFERENTIAL = 4 };

/* Covers a block's place in the stream, its first 12 bytes and its payload. */
static inline uint64_t wick_block_checksum(uint64_t sequence, const void *header,
                                           const void *payload, size_t size)
{
    return (hash_bytes(header, 12) ^ hash_bytes(payload, size)) + sequence;
}

/* Follows a growing profile, and writes what is new. */
struct wick_writer;

/* OUTPUT must outlive the writer. */
must_check struct error *wick_writer_create(struct output *output, struct wick_writer **result);
void wick_writer_destroy(struct wick_writer *writer);
DEFINE_DESTROY_POINTER(wick_writer)

/*
 * Appends all that PROFILE has gained since the last call; the first call adds the header. Samples
 * that were written may expire, but must not be sorted together with new ones (see `barrier`).
 * After a compaction, all definitions are written anew.
 */
must_check struct error *wick_writer_update(struct wick_writer *writer,
                                            const struct profile *profile);
/* Marks the stream as complete. */
must_check struct error *wick_writer_end(struct wick_writer *writer);
