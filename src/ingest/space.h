/* The executable mappings of a process. A child shares its parent's until either changes them. */
#pragma once

#include "ingest/files.h"

struct mapping {
    uint64_t start, end, offset;
    struct mapped_file *file; /* NULL: generated code */
};

struct address_space {
    size_t references;
    /* Never used twice, and changes whenever an address comes to mean something else. */
    uint64_t version;
    uint64_t revision; /* the same, and also changes when an address is mapped for the first time */
    bool has_generated_code;
    enum jit_frames jit; /* what jit_frames_of found at `jit_revision` */
    uint64_t jit_revision;
    VECTOR(struct mapping) mappings; /* sorted, without overlaps */
};

/* These accept NULL, which is the space with no mappings. */
struct address_space *address_space_retain(struct address_space *space);
void address_space_release(struct address_space *space);
/* The first mapping that overlaps the addresses from START up to END, or NULL. */
const struct mapping *address_space_overlap(const struct address_space *space, uint64_t start,
                                            uint64_t end);

static inline const struct mapping *address_space_find(const struct address_space *space,
                                                       uint64_t address)
{
    return address_space_overlap(space, address, address + 1);
}

/* The open file whose writable data holds ADDRESS, or NULL; and the ELF address there. */
struct mapped_file *address_space_find_data(const struct address_space *space, uint64_t address,
                                            uint64_t *inside);

/*
 * Adds MAPPING in place of whatever it overlaps, to a copy if *SPACE is shared. *LAST_VERSION
 * counts the versions of all spaces. False when memory runs out.
 */
must_check bool address_space_map(struct address_space **space, const struct mapping *mapping,
                                  uint64_t *last_version);
