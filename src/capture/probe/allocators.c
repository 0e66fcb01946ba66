/*
 * An allocator has the C library's names, often behind a prefix. jemalloc's is chosen when it is
 * built, so any prefix counts that also stands before its own `mallocx`.
 */
#include "capture/probe/allocators.h"

struct named_signature {
    const char *name;
    struct alloc_signature signature;
};

static const struct named_signature common[] = {
    {"malloc", {.size = 1}},
    {"valloc", {.size = 1}},
    {"pvalloc", {.size = 1}},
    {"calloc", {.count = 1, .size = 2}},
    {"realloc", {.old = 1, .size = 2}},
    {"memalign", {.alignment = 1, .size = 2}},
    {"aligned_alloc", {.alignment = 1, .size = 2}},
    {"posix_memalign", {.result = 1, .alignment = 2, .size = 3}},
    {"free", {.old = 1}},
    {"cfree", {.old = 1}},
    {"free_sized", {.old = 1}},
    {"free_aligned_sized", {.old = 1}},
    /* jemalloc's */
    {"mallocx", {.size = 1}},
    {"rallocx", {.old = 1, .size = 2}},
    {"dallocx", {.old = 1}},
    {"sdallocx", {.old = 1}},
    /* Redis adds these to it. */
    {"malloc_with_usize", {.size = 1}},
    {"calloc_with_usize", {.count = 1, .size = 2}},
    {"realloc_with_usize", {.old = 1, .size = 2}},
    {"free_with_usize", {.old = 1}},
};

/* mimalloc's: "mi_", perhaps "heap_", one of these, and perhaps one of the endings. */
static const struct named_signature mimalloc[] = {
    {"malloc", {.size = 1}},
    {"zalloc", {.size = 1}},
    {"calloc", {.count = 1, .size = 2}},
    {"mallocn", {.count = 1, .size = 2}},
    {"realloc", {.old = 1, .size = 2}},
    {"reallocf", {.old = 1, .size = 2}},
    {"rezalloc", {.old = 1, .size = 2}},
    {"reallocn", {.old = 1, .count = 2, .size = 3}},
    {"recalloc", {.old = 1, .count = 2, .size = 3}},
    {"new", {.size = 1, .flags = ALLOC_THROWS}},
    {"new_n", {.count = 1, .size = 2, .flags = ALLOC_THROWS}},
    {"alloc_new", {.size = 1, .flags = ALLOC_THROWS}},
    {"alloc_new_n", {.count = 1, .size = 2, .flags = ALLOC_THROWS}},
    {"new_realloc", {.old = 1, .size = 2, .flags = ALLOC_THROWS}},
    {"new_reallocn", {.old = 1, .count = 2, .size = 3, .flags = ALLOC_THROWS}},
    {"free", {.old = 1}},
    {"free_size", {.old = 1}},
};
static const char *const mimalloc_endings[] = {"",         "_small",      "_nothrow",
                                               "_aligned", "_aligned_at", "_aligned_nothrow"};

/* Redis's own layer, into which the linker inlines its jemalloc. zlib has another zcalloc. */
static const struct named_signature redis[] = {
    {"zmalloc", {.size = 1}},
    {"zmalloc_usable", {.size = 1}},
    {"ztrymalloc", {.size = 1}},
    {"ztrymalloc_usable", {.size = 1}},
    {"zcalloc", {.size = 1}},
    {"zcalloc_usable", {.size = 1}},
    {"zcalloc_num", {.count = 1, .size = 2}},
    {"ztrycalloc", {.size = 1}},
    {"ztrycalloc_usable", {.size = 1}},
    {"zrealloc", {.old = 1, .size = 2}},
    {"zrealloc_usable", {.old = 1, .size = 2}},
    {"ztryrealloc", {.old = 1, .size = 2}},
    {"ztryrealloc_usable", {.old = 1, .size = 2}},
    {"zfree", {.old = 1}},
    {"zfree.part.0", {.old = 1}},
    {"zfree_usable", {.old = 1}},
    {"zfree_with_size", {.old = 1}},
};
/* What stands for the prefix of those; no hash is even. */
enum { REDIS_PREFIX = 2 };

static const char *const known_prefixes[] = {"je_", "_rjem_", "tc_", "mi_"};

struct candidate {
    struct allocator_function function;
    uint64_t prefix;  /* a hash; 0 for none */
    bool is_operator; /* C++'s new or delete */
};

struct finder {
    VECTOR(struct candidate) candidates;
    struct map prefixes; /* the hashes of those that count */
    bool is_redis, has_jemalloc;
    bool own_operators; /* its `new` may not go through malloc, as the C++ library's does */
};

static void finder_deinit(struct finder *finder)
{
    vector_deinit(&finder->candidates);
    map_deinit(&finder->prefixes);
}

/* False for any other function, and for the placement forms. */
static bool parse_operator(const char *name, struct alloc_signature *signature)
{
    if (!starts_with(name, "_Z") || strchr(name, '.'))
        return false;
    if (starts_with(name, "_Znwm") || starts_with(name, "_Znam")) {
        *signature = (struct alloc_signature){.size = 1,
                                              .alignment = strstr(name, "align_val_t") ? 2 : 0,
                                              .flags = strstr(name, "nothrow") ? 0 : ALLOC_THROWS};
        return name[5] != 'P';
    }
    *signature = (struct alloc_signature){.old = 1};
    return (starts_with(name, "_ZdlPv") || starts_with(name, "_ZdaPv")) &&
           !string_equal(name + 6, "S_");
}

static struct alloc_signature mimalloc_signature(struct alloc_signature signature, bool has_heap,
                                                 const char *ending)
{
    if (signature.size && starts_with(ending, "_aligned"))
        signature.alignment = (uint8_t)(signature.size + 1);
    if (strstr(ending, "_nothrow"))
        signature.flags = 0;
    uint8_t *positions[] = {&signature.size, &signature.count, &signature.alignment,
                            &signature.old};
    for (size_t i = 0; has_heap && i < ARRAY_SIZE(positions); i++)
        if (*positions[i])
            ++*positions[i];
    return signature;
}

static bool parse_mimalloc(const char *name, struct alloc_signature *signature)
{
    if (!starts_with(name, "mi_"))
        return false;
    bool has_heap = starts_with(name, "mi_heap_");
    name += strlen(has_heap ? "mi_heap_" : "mi_");
    /* This one makes a heap. */
    if (has_heap && starts_with(name, "new"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(mimalloc); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(mimalloc_endings); j++) {
            if (starts_with(name, mimalloc[i].name) &&
                string_equal(name + strlen(mimalloc[i].name), mimalloc_endings[j])) {
                *signature =
                    mimalloc_signature(mimalloc[i].signature, has_heap, mimalloc_endings[j]);
                return true;
            }
        }
    }
    return false;
}

static uint64_t hash_prefix(const char *name, size_t length)
{
    return length ? hash_bytes(name, length) | 1 : 0;
}

static struct error *consider(void *context, const struct elf_function *function)
{
    struct finder *finder = context;
    const char *name = function->name;
    struct candidate found = {{function->address}};
    if (function->indirect)
        return NULL;
    found.is_operator = parse_operator(name, &found.function.signature);
    if (found.is_operator || parse_mimalloc(name, &found.function.signature)) {
        found.prefix = found.is_operator ? 0 : hash_prefix(name, strlen("mi_"));
        TRY_ALLOC(vector_push(&finder->candidates, found));
        return NULL;
    }
    finder->is_redis |= string_equal(name, "zmalloc_used_memory");
    for (size_t i = 0; name[0] == 'z' && i < ARRAY_SIZE(redis); i++) {
        struct candidate wrapper = {{function->address, redis[i].signature}, REDIS_PREFIX};
        wrapper.function.signature.flags = redis[i].signature.size ? ALLOC_AWAITED : 0;
        TRY_ALLOC(!string_equal(name, redis[i].name) || vector_push(&finder->candidates, wrapper));
    }
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
        size_t own = strlen(common[i].name);
        if (own > length || memcmp(name + length - own, common[i].name, own) != 0)
            continue;
        found.prefix = hash_prefix(name, length - own);
        found.function.signature = common[i].signature;
        TRY_ALLOC(vector_push(&finder->candidates, found));
        if (string_equal(common[i].name, "mallocx")) {
            finder->own_operators = finder->has_jemalloc = true;
            TRY_ALLOC(map_set(&finder->prefixes, found.prefix, 0));
        }
    }
    return NULL;
}

static struct error *add_function(allocator_functions *functions, struct allocator_function added)
{
    vector_for_each (alias, functions) {
        if (alias->address == added.address) {
            alias->signature.flags |= added.signature.flags;
            return NULL;
        }
    }
    TRY_ALLOC(vector_push(functions, added));
    return NULL;
}

struct error *find_allocator(const struct binary *binary, const struct symbol_options *options,
                             allocator_functions *functions)
{
    cleanup(finder_deinit) struct finder finder = {0};
    TRY_ALLOC(map_set(&finder.prefixes, 0, 0));
    for (size_t i = 0; i < ARRAY_SIZE(known_prefixes); i++)
        TRY_ALLOC(map_set(&finder.prefixes,
                          hash_prefix(known_prefixes[i], strlen(known_prefixes[i])), 0));
    TRY(binary_for_each_function(binary, options, consider, &finder));
    if (finder.is_redis && finder.has_jemalloc)
        TRY_ALLOC(map_set(&finder.prefixes, REDIS_PREFIX, 0));
    bool allocates = false, is_mimalloc = false;
    vector_for_each (candidate, &finder.candidates) {
        if (candidate->is_operator || !map_find(&finder.prefixes, candidate->prefix))
            continue;
        allocates |= candidate->function.signature.size != 0;
        finder.own_operators |= candidate->prefix != 0;
        is_mimalloc |= candidate->prefix == hash_prefix("mi_", strlen("mi_"));
    }
    vector_for_each (candidate, &finder.candidates) {
        /* These call each other through helpers, so only a return shows where a call ends. */
        struct alloc_signature *signature = &candidate->function.signature;
        if (is_mimalloc && signature->size && (signature->old || signature->alignment))
            signature->flags |= ALLOC_AWAITED;
        if (allocates && map_find(&finder.prefixes, candidate->prefix) &&
            (!candidate->is_operator || finder.own_operators))
            TRY(add_function(functions, candidate->function));
    }
    return NULL;
}
