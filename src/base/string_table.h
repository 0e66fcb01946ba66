/*
 * Interned strings with dense ids. Id 0 is "". A string's address never changes. A zeroed table is
 * empty. Running out of memory gives id 0 and sets `failed`.
 */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/vector.h"

struct string_table {
    VECTOR(const char *) texts;
    u32_vector lengths;
    struct id_index index;
    struct arena arena;
    bool failed;
};

/* A NUL inside TEXT is stored as U+FFFD, so that every entry is a C string. */
uint32_t string_table_intern(struct string_table *table, const char *text, size_t length);
/* The id of TEXT, or 0 if the table lacks it. */
uint32_t string_table_find(const struct string_table *table, const char *text, size_t length);

static inline const char *string_table_text(const struct string_table *table, uint32_t id)
{
    return id ? table->texts.items[id] : "";
}

static inline size_t string_table_length(const struct string_table *table, uint32_t id)
{
    return id ? table->lengths.items[id] : 0;
}

/* One more than the highest id. */
static inline size_t string_table_count(const struct string_table *table)
{
    return MAX(table->texts.count, 1);
}

void string_table_deinit(struct string_table *table);
