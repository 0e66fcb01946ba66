#include "symbol/jit/jit_map.h"

#include "base/clock.h"

enum {
    PAGE_BITS = 11,
    PAGES_PER_CODE_MAX = 256,
    LARGE_MAX = 256,
    LINKS_MAX = 4 << 20,
    NAMES_MAX = 256 << 20,
    UNWINDING_MAX = 64 << 20,
    /* How many codes of one page are looked at, so that no map can make a lookup slow. */
    CHAIN_MAX = 1 << 14,
};

/* Links are numbered from 1. */
struct jit_link {
    uint32_t code, next;
};

static uint32_t add_link(struct jit_map *map, uint32_t next)
{
    if (!vector_push(&map->links, (struct jit_link){(uint32_t)map->codes.count - 1, next})) {
        map->full = true;
        return next;
    }
    return (uint32_t)map->links.count;
}

void jit_map_add(struct jit_map *map, struct jit_code code)
{
    if (!code.size || code.start + code.size < code.start)
        return;
    map->full |= map->links.count > LINKS_MAX || map->names.length > NAMES_MAX || map->names.failed;
    if (map->full || (map->full = !vector_push(&map->codes, code)))
        return;
    uint64_t first = code.start >> PAGE_BITS, last = (code.start + code.size - 1) >> PAGE_BITS;
    if (last - first >= PAGES_PER_CODE_MAX) {
        map->large = add_link(map, map->large);
        map->full |= ++map->large_count == LARGE_MAX;
        return;
    }
    for (uint64_t page = first; page <= last && !map->full; page++) {
        uint64_t *chain = map_insert(&map->pages, page);
        if (chain)
            *chain = add_link(map, (uint32_t)*chain);
        map->full |= !chain;
    }
}

void jit_map_add_named(struct jit_map *map, struct jit_code code, const char *name, size_t length)
{
    length = strnlen(name, MIN(length, JIT_NAME_MAX));
    if (!length || map->full)
        return;
    code.name = map->names.length;
    buffer_append(&map->names, name, length);
    buffer_append_byte(&map->names, '\0');
    jit_map_add(map, code);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* "START SIZE NAME", the numbers in hexadecimal with or without 0x. */
static void add_line(struct jit_map *map, const char *line, const char *end, struct jit_time time)
{
    char numbers[64], *after_start, *after_size;
    size_t length = MIN((size_t)(end - line), sizeof(numbers) - 1);
    memcpy(numbers, line, length);
    numbers[length] = '\0';
    struct jit_code code = {.start = strtoull(numbers, &after_start, 16), .time = time};
    code.size = strtoull(after_start, &after_size, 16);
    if (!is_blank(*after_start) || after_size == after_start || !is_blank(*after_size))
        return;
    const char *name = line + (after_size - numbers);
    while (name < end && is_blank(*name))
        name++;
    while (name < end && is_blank(end[-1]))
        end--;
    jit_map_add_named(map, code, name, (size_t)(end - name));
}

size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size, struct jit_time time)
{
    size_t position = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (const char *end; position < size && (end = memchr(text + position, '\n', size - position));
         position = (size_t)(end - text) + 1)
        add_line(map, text + position, end, time);
    return position;
}

struct jit_unwinding jit_map_keep_unwinding(struct jit_map *map, const void *bytes, size_t size)
{
    struct buffer *kept = &map->unwinding;
    /* Trampolines all have the same. */
    if (size > kept->length || memcmp(kept->data + kept->length - size, bytes, size) != 0) {
        if (kept->length > UNWINDING_MAX || !buffer_reserve(kept, size))
            return (struct jit_unwinding){0};
        buffer_append(kept, bytes, size);
    }
    return (struct jit_unwinding){(uint32_t)(kept->length - size), (uint32_t)size};
}

void jit_map_deinit(struct jit_map *map)
{
    vector_deinit(&map->codes);
    vector_deinit(&map->links);
    buffer_deinit(&map->names);
    buffer_deinit(&map->unwinding);
    map_deinit(&map->pages);
    *map = (struct jit_map){0};
}

/* Of two codes of one time, the one that was listed later counts. */
static bool came_later(const struct jit_code *a, const struct jit_code *b)
{
    return a->time.likely != b->time.likely ? a->time.likely > b->time.likely : a > b;
}

/* Goes through the codes that cover an address: its page's chain, then that of the large ones. */
struct covering {
    const struct jit_map *map;
    uint64_t address;
    uint32_t link, steps;
    bool in_large;
};

static const struct jit_code *next_covering(struct covering *walk)
{
    const struct jit_map *map = walk->map;
    for (;;) {
        if (!walk->link || walk->steps++ == CHAIN_MAX) {
            if (walk->in_large)
                return NULL;
            *walk = (struct covering){map, walk->address, map->large, .in_large = true};
            continue;
        }
        struct jit_link link = map->links.items[walk->link - 1];
        const struct jit_code *code = &map->codes.items[link.code];
        walk->link = link.next;
        if (walk->address - code->start < code->size)
            return code;
    }
}

/* CERTAIN is the last code that had surely come by TIME, or NULL. */
static bool has_rival(struct covering walk, const struct jit_code *chosen,
                      const struct jit_code *certain, uint64_t time)
{
    for (const struct jit_code *code; (code = next_covering(&walk));)
        if (code->time.earliest <= MAX(time, chosen->time.earliest) &&
            !(certain && came_later(certain, code)) &&
            !string_equal(jit_code_name(walk.map, code), jit_code_name(walk.map, chosen)))
            return true;
    return false;
}

struct jit_match jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time)
{
    const uint64_t *page = map_find(&map->pages, address >> PAGE_BITS);
    const struct covering all = {map, address, page ? (uint32_t)*page : 0};
    struct covering walk = all;
    const struct jit_code *current = NULL, *certain = NULL, *first = NULL;
    bool contested = false;
    for (const struct jit_code *code; (code = next_covering(&walk));) {
        contested = first != NULL;
        if (code->time.likely <= time && (!current || came_later(code, current)))
            current = code;
        if (code->time.latest <= time && (!certain || came_later(code, certain)))
            certain = code;
        if (!first || code->time.likely < first->time.likely ||
            (code->time.likely == first->time.likely && code > first))
            first = code;
    }
    const struct jit_code *chosen = current ? current : first;
    /* Code that ran long before it came is dated by some other clock. */
    bool is_ambiguous = contested && (chosen->time.earliest > time + SECOND && time
                                          ? has_rival(all, chosen, NULL, UINT64_MAX)
                                          : has_rival(all, chosen, certain, time));
    return (struct jit_match){chosen, contested, is_ambiguous};
}
