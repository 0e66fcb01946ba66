#include "capture/probe/allocators.h"

/* glibc's, jemalloc's, tcmalloc's and mimalloc's, after any of the prefixes. */
static const struct {
    const char *name;
    enum alloc_shape shape;
} known[] = {
    {"malloc", SHAPE_SIZE},
    {"valloc", SHAPE_SIZE},
    {"pvalloc", SHAPE_SIZE},
    {"mallocx", SHAPE_SIZE},
    {"calloc", SHAPE_COUNT_SIZE},
    {"realloc", SHAPE_OLD_SIZE},
    {"rallocx", SHAPE_OLD_SIZE},
    {"memalign", SHAPE_ALIGNMENT_SIZE},
    {"aligned_alloc", SHAPE_ALIGNMENT_SIZE},
    {"posix_memalign", SHAPE_RESULT_SIZE},
    {"free", SHAPE_OLD},
    {"free_sized", SHAPE_OLD},
    {"free_aligned_sized", SHAPE_OLD},
    {"dallocx", SHAPE_OLD},
    {"sdallocx", SHAPE_OLD},
};

static const char *const prefixes[] = {"je_", "_rjem_", "tc_", "mi_"};

struct finder {
    allocator_functions *functions;
    bool own_operators; /* its `new` may not go through malloc, as the C++ library's does */
};

/* SHAPE_COUNT for any other function, and for the placement forms. */
static enum alloc_shape shape_of_operator(const char *name)
{
    if (strchr(name, '.'))
        return SHAPE_COUNT;
    if (starts_with(name, "_Znwm") || starts_with(name, "_Znam"))
        return name[5] == 'P' ? SHAPE_COUNT : strstr(name, "nothrow") ? SHAPE_SIZE : SHAPE_NEW;
    bool deletes = starts_with(name, "_ZdlPv") || starts_with(name, "_ZdaPv");
    return deletes && !string_equal(name + 6, "S_") ? SHAPE_OLD : SHAPE_COUNT;
}

static struct error *consider(void *context, const struct elf_function *function)
{
    struct finder *finder = context;
    const char *name = function->name;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes) && name == function->name; i++)
        if (starts_with(name, prefixes[i]))
            name += strlen(prefixes[i]);
    struct allocator_function found = {function->address, shape_of_operator(name)};
    found.is_operator = found.shape != SHAPE_COUNT;
    for (size_t i = 0; i < ARRAY_SIZE(known) && found.shape == SHAPE_COUNT; i++)
        if (starts_with(name, known[i].name) && strchr("@", name[strlen(known[i].name)]))
            found.shape = known[i].shape;
    if (found.shape == SHAPE_COUNT || function->indirect)
        return NULL;
    finder->own_operators |= name != function->name || string_equal(name, "mallocx");
    vector_for_each (earlier, finder->functions) {
        if (earlier->address == found.address) {
            earlier->is_operator &= found.is_operator;
            earlier->shape = found.shape == SHAPE_NEW ? SHAPE_NEW : earlier->shape;
            return NULL;
        }
    }
    TRY_ALLOC(vector_push(finder->functions, found));
    return NULL;
}

struct error *find_allocator(const struct binary *binary, const struct symbol_options *options,
                             allocator_functions *functions)
{
    struct finder finder = {functions, false};
    TRY(binary_for_each_function(binary, options, consider, &finder));
    size_t kept = 0;
    bool allocates = false;
    vector_for_each (function, functions) {
        allocates |= !function->is_operator &&
                     (function->shape == SHAPE_SIZE || function->shape == SHAPE_NEW);
        if (!function->is_operator || finder.own_operators)
            functions->items[kept++] = *function;
    }
    functions->count = allocates ? kept : 0;
    return NULL;
}
