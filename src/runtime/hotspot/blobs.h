/*
 * The code cache. All that HotSpot generates lies in "blobs": each compiled method, the
 * interpreter, and stubs. A compiled method is copied whole when it is first met, with its tables,
 * so it can still be read after it has been freed, or its process has ended.
 */
#pragma once

#include "machine/instruction.h"
#include "runtime/hotspot/jvm.h"

struct byte_range {
    const uint8_t *bytes;
    size_t size;
};

struct blob {
    enum blob_kind {
        BLOB_COMPILED,
        BLOB_INTERPRETER,
        BLOB_ADAPTERS,       /* move arguments between interpreted and compiled methods */
        BLOB_METHOD_HANDLES, /* pass on the interpreter's calls */
        BLOB_JUMPS,          /* choose a call's target, and make no frame */
        BLOB_CONTINUATIONS,  /* bring a virtual thread's frames back from the heap */
        BLOB_DEOPTIMIZER,    /* replaces a compiled frame with interpreted ones */
        BLOB_STUBS,
    } kind;
    struct lifetime lifetime;
    struct memory_trail trail; /* of the last comparison with the process */
    bool is_freed;
    char name[48];
    struct blob_identity {
        uint64_t name, size, compile_id;
    } identity;
    uint64_t start, end, code_start, code_end;
    uint64_t frame_complete; /* the address where the prologue ends, or 0 */
    uint32_t frame_size;     /* with the return address; 0 if it has no fixed size */
    const uint8_t *code;     /* a copy; NULL for stubs, which may be added to */

    /* Of a compiled method. */
    uint64_t method;
    uint64_t first_read;  /* its methods have lived from then on, for as long as it has */
    uint64_t stubs_start; /* its handlers, and stubs that it calls, follow its code */
    /* A frame that is to be deoptimised returns to one of these, and keeps its own pc at sp plus:
     */
    uint64_t deopt_handlers[2], original_pc_at;
    struct byte_range methods, pcs, scopes; /* see scopes.h */

    struct blob *next; /* of all that have been read */
    uint8_t copies[];
};

/* A zeroed one is empty. */
struct code_cache {
    struct code_heap {
        uint64_t start, end, segment_map;
        unsigned segment_shift;
    } heaps[4];
    size_t heap_count;
    VECTOR(struct blob *) blobs; /* in order of address, less those that were freed */
    struct blob *all;
};

void code_cache_deinit(struct code_cache *cache);

bool code_cache_holds(struct code_cache *cache, struct jvm *jvm, uint64_t address);
/* The blob whose code holds ADDRESS, or NULL. It lasts as long as the cache. */
struct blob *code_cache_find(struct code_cache *cache, struct jvm *jvm, uint64_t address);
/* Whether BLOB is still good for the sample at hand. */
bool blob_is_current(struct code_cache *cache, struct jvm *jvm, struct blob *blob);

/* Copies up to SIZE bytes of its code, and gives how many there were. */
size_t blob_read(const struct blob *blob, const struct jvm *jvm, uint64_t address, void *bytes,
                 size_t size);
bool blob_decode(const struct blob *blob, const struct jvm *jvm, uint64_t address,
                 struct instruction *instruction);
