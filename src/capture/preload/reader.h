/*
 * Takes entries out of the channel's lanes. The target can write anything there, at any moment, so
 * each field is copied before it is checked, and the reader keeps its positions to itself.
 */
#pragma once

#include "capture/preload/channel.h"
#include "ingest/record.h"

/* Set `channel`; the rest starts as zero. */
struct channel_reader {
    struct channel *channel;
    uint32_t tails[LANES];
    uint64_t damaged; /* how often the rest of a lane was dropped as nonsense */
};

struct read_entry {
    /* For ENTRY_FREE, only the head. `size` times `every` is not 0, and fits LARGEST_SIZE_BITS. */
    struct block_entry block;
    const uint8_t *stack; /* in the lane, and so not to be read twice; NULL with ENTRY_FETCH */
    uint32_t end;
};

/* The next entry of a lane before HEAD, which the caller has read from it; or false. */
bool channel_peek(struct channel_reader *reader, size_t lane, uint32_t head,
                  struct read_entry *entry);
/* Lets the entry's thread run on. Gives whether it has stood still until now. */
bool channel_release(struct channel_reader *reader, size_t lane, const struct read_entry *entry);
/* Gives the entry's room back to the writers. */
void channel_consume(struct channel_reader *reader, size_t lane, const struct read_entry *entry);

struct user_registers registers_of_entry(const struct block_entry *block);
