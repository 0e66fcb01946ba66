/* Remembers a number for each text, so that a line seen before is not taken apart again. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "format/stream/span.h"

enum { CACHE_LINE_BYTES = 64 };

/* A zeroed cache is empty. An entry lies beside its text, so a hit costs two cache misses. */
struct text_cache {
    struct id_index index;
    struct buffer entries;
};

struct text_cache_entry {
    uint64_t value;
    uint32_t length;
    char text[];
};

static inline uint64_t span_hash(struct span text)
{
    return hash_bytes(text.start, span_length(text));
}

/* The value that TEXT was added with, or 0. */
static inline uint64_t text_cache_find(const struct text_cache *cache, struct span text,
                                       uint64_t hash)
{
    if (!cache->entries.data)
        return 0;
    id_index_for_each (id, &cache->index, hash) {
        const struct text_cache_entry *entry =
            (const struct text_cache_entry *)cache->entries.data + (id - 1);
        if (entry->length == span_length(text) && !memcmp(entry->text, text.start, entry->length))
            return entry->value;
    }
    return 0;
}

/* Lookups are bound by those misses. A batch of them takes each of these steps in turn first. */
static inline void text_cache_prefetch_slot(const struct text_cache *cache, uint64_t hash)
{
    if (cache->index.slots)
        __builtin_prefetch(&cache->index.slots[(uint32_t)hash & cache->index.mask]);
}

static inline void text_cache_prefetch_entry(const struct text_cache *cache, uint64_t hash)
{
    uint32_t position = (uint32_t)hash, id = id_index_next(&cache->index, hash, &position);
    if (id) {
        const struct text_cache_entry *entry =
            (const struct text_cache_entry *)cache->entries.data + (id - 1);
        __builtin_prefetch(entry);
        __builtin_prefetch(entry->text + CACHE_LINE_BYTES);
    }
}

/* When memory runs out, TEXT is merely not remembered. */
void text_cache_add(struct text_cache *cache, struct span text, uint64_t hash, uint64_t value);
/* Leaves it empty. */
void text_cache_deinit(struct text_cache *cache);
