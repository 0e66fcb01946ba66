/*
 * Rows for a file's bare code: that which its unwind data does not describe. They are derived from
 * the instructions, only for the places that are asked about. Addresses are ELF addresses.
 */
#pragma once

#include "unwind/derive/return_path.h"
#include "unwind/rows/cfi.h"

struct bare_code;

/* Whether unwind data describes ADDRESS. RANGE becomes its function, or else the gap around it. */
typedef bool range_finder(void *context, uint64_t address, struct address_range *range);

struct bare_code_options {
    struct return_search search; /* its `context` is also that of `find_range` */
    range_finder *find_range;
    struct object *object;
    struct row_store *rows;
};

/* What OPTIONS point at must outlive it. NULL when memory runs out. */
struct bare_code *bare_code_create(const struct bare_code_options *options);
void bare_code_destroy(struct bare_code *code);
DEFINE_DESTROY_POINTER(bare_code)

/* The row from the entry of the function that holds ADDRESS, or NULL. *ENTRY becomes that, or 0. */
const struct unwind_row *bare_code_row(struct bare_code *code, uint64_t address, uint64_t *entry);
/*
 * The row from the way to a return that passes no call, or NULL. ADDRESS is yet to be run. If
 * unwind data describes it, that is taken to be wrong, and ignored.
 */
const struct unwind_row *bare_code_leaf_row(struct bare_code *code, uint64_t address);

enum reach {
    REACH_NEVER,
    REACH_PERHAPS, /* through a pointer, or through a linker's stub */
    REACH_SURELY,
};

/*
 * Whether a call to TARGET can come, by jumps alone, to the function that starts at ENTRY. An ENTRY
 * of 0 stands for a function in another file. TARGET need not be bare.
 */
enum reach bare_code_reach(struct bare_code *code, uint64_t target, uint64_t entry);
