#include "format/text/text_cache.h"

void text_cache_add(struct text_cache *cache, struct span text, uint64_t hash, uint64_t value)
{
    const size_t unit = sizeof(struct text_cache_entry);
    size_t length = span_length(text), size = unit + (length + unit - 1) / unit * unit;
    size_t id = cache->entries.length / unit + 1;
    if (id > UINT32_MAX || !buffer_reserve(&cache->entries, size) ||
        !id_index_add(&cache->index, hash, (uint32_t)id))
        return;
    struct text_cache_entry *entry = (struct text_cache_entry *)cache->entries.data + (id - 1);
    entry->value = value;
    entry->length = (uint32_t)length;
    memcpy(entry->text, text.start, length);
    cache->entries.length += size;
}

void text_cache_deinit(struct text_cache *cache)
{
    id_index_deinit(&cache->index);
    buffer_deinit(&cache->entries);
}
