/* Which function a PLT stub leads to: its code names a GOT slot, and a relocation fills that. */
#pragma once

#include "base/hash.h"
#include "object/elf.h"

enum { PLT_SECTIONS = 4 };

/* A zeroed one has read nothing yet. */
struct plt {
    VECTOR(struct plt_slot) slots;
    struct map slot_by_stub; /* for the addresses that have been decoded */
    size_t sections_read;
    bool searched;
    const struct elf_section *stubs[PLT_SECTIONS]; /* the object's, each of which may be NULL */
};

struct plt_target {
    uint64_t name_offset; /* in the file, of the symbol's name; or 0 */
    uint64_t resolver;    /* without a name: the address of the ifunc that picks the function */
};

bool plt_find(struct plt *plt, const struct object *object, uint64_t address,
              struct plt_target *target);
/* The same for the address of a GOT slot, which code may call through without a stub. */
bool plt_find_slot(struct plt *plt, const struct object *object, uint64_t address,
                   struct plt_target *target);
/* Where the stub that holds ADDRESS starts and ends. */
bool plt_stub_range(struct plt *plt, const struct object *object, uint64_t address, uint64_t *start,
                    uint64_t *end);
void plt_deinit(struct plt *plt);
