/*
 * Follows every way through a function from one place, until the values at each join no longer
 * change, and gives each instruction a row. The first such piece starts at the entry. Others start
 * where only a jump table or an exception leads.
 *
 * The hard part is the call that never returns, since other code follows it, with another frame.
 * So the way on from a call is the last to be believed, and is dropped if it contradicts the rest.
 */
#pragma once

#include "machine/values.h"
#include "unwind/derive/code_map.h"
#include "unwind/rows/row_store.h"

#define UNKNOWN_HEIGHT INT32_MIN

/* What is known on the way to an instruction. */
struct way {
    struct values values;
    uint64_t last_call;      /* its address, or 0 */
    uint8_t table_countdown; /* above 0 for some instructions after a table was read */
    bool follows_call;       /* with nothing but padding since */
    bool follows_system_call;
    bool is_root; /* a thread starts here, so there is no caller */
};

struct covered_instruction {
    uint64_t address;
    const struct unwind_row *row; /* or NULL */
    int32_t height;               /* how far the stack pointer is below its place at the entry */
    uint8_t length;
    bool may_end; /* what follows it may be reached only from elsewhere */
};

/* What all the pieces of a function share. */
struct function_walk {
    const struct architecture *architecture;
    struct code_reader *reader;
    const struct code_map *map;
    struct row_store *rows;
    struct map *never_returning; /* for never_returns */
    struct address_range extent; /* from the entry to its symbol's end, or else to the next entry */
    bool has_size;
    uint64_t steps_left;

    /* Of the pieces so far. */
    VECTOR(struct covered_instruction) covered;
    struct map covered_index;
    u64_vector tail_calls;
    bool leaves_indirectly;
    VECTOR(struct way) switches; /* at its jumps through a table: one for each height */
    struct way body;             /* after the call with the least height, if `last_call` is set */
};

/* What speaks for and against the values that a piece was started with. */
struct evidence {
    bool rejoins;       /* it jumps into an earlier piece, at the same height */
    bool returns;       /* or makes a tail call, with the stack pointer back at its first place */
    bool calls_soundly; /* with an aligned stack and a saved return address */
    bool is_odd;        /* it calls otherwise, or runs into bytes that are no instruction */
    bool loses_stack;   /* it returns with a stack pointer that is not known */
};

/* Decides whether a piece without contradictions is kept. */
typedef bool piece_judge(const struct evidence *evidence);

static inline int32_t way_height(const struct way *way)
{
    struct value sp = values_stack_pointer(&way->values);
    bool known = sp.origin == first_value(way->values.set->stack_pointer).origin;
    return known && sp.offset != INT32_MIN ? -sp.offset : UNKNOWN_HEIGHT;
}

/*
 * Adds the piece that starts at ADDRESS to WALK. False if it contradicts itself or the earlier
 * pieces, JUDGE refuses it, or steps or memory ran out.
 */
bool piece_add(struct function_walk *walk, uint64_t address, const struct way *start,
               piece_judge *judge, struct evidence *evidence);
void function_walk_deinit(struct function_walk *walk);
