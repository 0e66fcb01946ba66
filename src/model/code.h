/*
 * The machine code that a profile keeps, so that its functions can be read after their files have
 * gone; and a hash of each source file, which tells whether a file is still what was compiled.
 *
 * Nothing here holds an id of the profile. A module is known by its *build*, a hash of its build id
 * or identity, and a function's code is immutable, so copies of a profile share it.
 */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

#include <stdatomic.h>

enum {
    KEPT_CODE_BYTES = 8 << 20,     /* in one profile or stream, names included */
    KEPT_FUNCTION_BYTES = 1 << 20, /* of one function's code */
    KEPT_SOURCES = 4096,
};

/* The name of what an instruction calls, jumps to, or calls through. */
struct target_name {
    uint64_t address;
    const char *name;
};

/* Its maker fills it in. Once it is shared, nothing changes it. */
struct function_code {
    atomic_uint references;
    unsigned machine; /* ELF's number for the processor */
    uint64_t build;
    uint64_t start;   /* of its first byte, as the module's locations count */
    uint64_t address; /* the same as an ELF address */
    size_t size;
    uint8_t *bytes;
    VECTOR(struct target_name) targets; /* by rising address */
    size_t name_bytes;
};

/* With room for SIZE bytes, and one reference; or NULL when memory runs out. */
struct function_code *function_code_create(size_t size);
struct function_code *function_code_retain(struct function_code *code);
/* Gives up one reference. Accepts NULL. */
void function_code_destroy(struct function_code *code);
DEFINE_DESTROY_POINTER(function_code)

/* ADDRESS must be above those added before. */
must_check bool function_code_add_target(struct function_code *code, uint64_t address,
                                         const char *name, size_t length);
/* NULL if that address has no name. */
const char *function_code_target(const struct function_code *code, uint64_t address);
/* What it counts for against KEPT_CODE_BYTES. */
size_t function_code_bytes(const struct function_code *code);

/* A source file as it was during the recording. */
struct source_hash {
    uint64_t build;
    uint64_t path;     /* a hash */
    uint64_t contents; /* a hash; or 0 if the file was already newer than the build */
};

/* A zeroed one is empty. What would pass a limit above is left out. */
struct code_store {
    VECTOR(struct function_code *) functions; /* by build, then start */
    VECTOR(struct source_hash) sources;
    size_t bytes;
};

void code_store_deinit(struct code_store *store);

/* These give false when memory runs out. What the store has already is not added again. */
must_check bool code_store_add(struct code_store *store, struct function_code *code);
must_check bool code_store_add_source(struct code_store *store, struct source_hash source);
/* Fills an empty store. */
must_check bool code_store_copy(struct code_store *copy, const struct code_store *store);

/* The function that holds a location's ADDRESS, or NULL. */
struct function_code *code_store_find(const struct code_store *store, uint64_t build,
                                      uint64_t address);
const struct source_hash *code_store_find_source(const struct code_store *store, uint64_t build,
                                                 uint64_t path);
