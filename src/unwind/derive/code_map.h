/*
 * An outline of the code in a file that has no unwind data: where functions are known to start, and
 * where others may. It comes from the symbols, one pass over the instructions, and the addresses
 * that lie in the file's data.
 */
#pragma once

#include "base/vector.h"
#include "unwind/code_reader.h"
#include "unwind/rows/cfi.h"

enum mark {
    MARK_ENTRY,       /* a function's symbol, or the target of a call */
    MARK_SYMBOL,      /* a symbol that has a size, of a function or of a part of one */
    MARK_SYMBOL_END,  /* the address after it */
    MARK_POINTED_AT,  /* by code or data: a function, or a label that is jumped to by its address */
    MARK_JUMPED_TO,   /* directly */
    MARK_JUMPED_INTO, /* directly, from past some entry: by a tail call, or to a cold part */
    MARK_AFTER_END,   /* the first instruction after one that does not go on, and any padding */
    MARK_AFTER_CALL,
    MARK_COUNT,
};

struct jump {
    uint64_t target, source;
};

typedef VECTOR(struct address_range) range_vector;

struct code_map {
    range_vector ranges;           /* the code: sorted, and apart from each other */
    u64_vector entries;            /* sorted */
    VECTOR(struct jump) far_jumps; /* those to MARK_JUMPED_INTO, sorted by target */
    bool has_fixed_addresses;      /* so a constant in an instruction may be one */
    struct address_range marked;
    uint64_t *marks[MARK_COUNT]; /* a bit for each address in `marked` */
};

/*
 * Fills in MAP, which has only its `ranges`. With OBJECT it also reads that file's symbols and
 * data. False when memory runs out, or there is more code than is ever read.
 */
must_check bool code_map_survey(struct code_map *map, struct code_reader *reader,
                                struct object *object);
void code_map_deinit(struct code_map *map);

/* Of sorted RANGES, the one that holds ADDRESS, or NULL. */
const struct address_range *find_range(const range_vector *ranges, uint64_t address);

static inline const struct address_range *code_map_range(const struct code_map *map,
                                                         uint64_t address)
{
    return find_range(&map->ranges, address);
}

/* How many entries, or targets of far jumps, lie at or below ADDRESS. */
size_t code_map_count_entries(const struct code_map *map, uint64_t address);
size_t code_map_count_far_jumps(const struct code_map *map, uint64_t address);

bool code_map_has(const struct code_map *map, enum mark mark, uint64_t address);
/* The first address with MARK from START up to END; else END. */
uint64_t code_map_next(const struct code_map *map, enum mark mark, uint64_t start, uint64_t end);
/* The last address with MARK from START up to END; else END. */
uint64_t code_map_previous(const struct code_map *map, enum mark mark, uint64_t start,
                           uint64_t end);

/* The first address from ADDRESS on that is no padding, but at most END. */
uint64_t skip_padding(struct code_reader *reader, uint64_t address, uint64_t end);
