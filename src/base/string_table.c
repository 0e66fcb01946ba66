#include "base/string_table.h"

#include "base/buffer.h"

static uint32_t find(const struct string_table *table, const char *text, size_t length,
                     uint64_t hash)
{
    id_index_for_each (id, &table->index, hash)
        if (table->lengths.items[id] == length && !memcmp(table->texts.items[id], text, length))
            return id;
    return 0;
}

static uint32_t add(struct string_table *table, const char *text, size_t length, uint64_t hash)
{
    size_t id = string_table_count(table);
    const char *copy = arena_copy_text(&table->arena, text, length);
    if (!copy || id >= UINT32_MAX || length >= UINT32_MAX ||
        !vector_reserve(&table->texts, id + 1) || !vector_reserve(&table->lengths, id + 1) ||
        !id_index_add(&table->index, hash, (uint32_t)id)) {
        table->failed = true;
        return 0;
    }
    table->texts.items[id] = copy;
    table->lengths.items[id] = (uint32_t)length;
    table->texts.count = table->lengths.count = id + 1;
    return (uint32_t)id;
}

static uint32_t intern_without_nul(struct string_table *table, const char *text, size_t length)
{
    cleanup_buffer struct buffer clean = {0};
    for (size_t i = 0; i < length; i++) {
        if (text[i])
            buffer_append_byte(&clean, text[i]);
        else
            buffer_append_string(&clean, "\xef\xbf\xbd");
    }
    if (clean.failed || !clean.data) {
        table->failed = true;
        return 0;
    }
    uint64_t hash = hash_bytes(clean.data, clean.length);
    uint32_t id = find(table, clean.data, clean.length, hash);
    return id ? id : add(table, clean.data, clean.length, hash);
}

uint32_t string_table_intern(struct string_table *table, const char *text, size_t length)
{
    if (!length)
        return 0;
    uint64_t hash = hash_bytes(text, length);
    uint32_t id = find(table, text, length, hash);
    if (id)
        return id;
    if (memchr(text, '\0', length))
        return intern_without_nul(table, text, length);
    return add(table, text, length, hash);
}

uint32_t string_table_find(const struct string_table *table, const char *text, size_t length)
{
    return length ? find(table, text, length, hash_bytes(text, length)) : 0;
}

void string_table_deinit(struct string_table *table)
{
    vector_deinit(&table->texts);
    vector_deinit(&table->lengths);
    id_index_deinit(&table->index);
    arena_deinit(&table->arena);
    table->failed = false;
}
