#include "model/code.h"

#include "base/search/sorted.h"

struct function_code *function_code_create(size_t size)
{
    struct function_code *code = malloc(sizeof(*code) + size);
    if (code)
        *code =
            (struct function_code){.references = 1, .size = size, .bytes = (uint8_t *)(code + 1)};
    return code;
}

struct function_code *function_code_retain(struct function_code *code)
{
    atomic_fetch_add(&code->references, 1);
    return code;
}

void function_code_destroy(struct function_code *code)
{
    if (!code || atomic_fetch_sub(&code->references, 1) > 1)
        return;
    vector_for_each (target, &code->targets)
        free((char *)target->name);
    vector_deinit(&code->targets);
    free(code);
}

bool function_code_add_target(struct function_code *code, uint64_t address, const char *name,
                              size_t length)
{
    char *copy = strndup(name, length);
    if (!copy || !vector_push(&code->targets, (struct target_name){address, copy})) {
        free(copy);
        return false;
    }
    code->name_bytes += length;
    return true;
}

static int compare_targets(const void *address, const void *target)
{
    return COMPARE(*(const uint64_t *)address, ((const struct target_name *)target)->address);
}

const char *function_code_target(const struct function_code *code, uint64_t address)
{
    if (!code->targets.count)
        return NULL;
    const struct target_name *target = bsearch(&address, code->targets.items, code->targets.count,
                                               sizeof(*target), compare_targets);
    return target ? target->name : NULL;
}

size_t function_code_bytes(const struct function_code *code)
{
    return sizeof(*code) + code->size + code->targets.count * sizeof(struct target_name) +
           code->name_bytes;
}

void code_store_deinit(struct code_store *store)
{
    vector_for_each (code, &store->functions)
        function_code_destroy(*code);
    vector_deinit(&store->functions);
    vector_deinit(&store->sources);
    store->bytes = 0;
}

/* How many functions start at that place or before it. */
static size_t count_up_to(const struct code_store *store, uint64_t build, uint64_t address)
{
    struct function_code *const *codes = store->functions.items;
    return count_leading(store->functions.count, i,
                         codes[i]->build < build ||
                             (codes[i]->build == build && codes[i]->start <= address));
}

struct function_code *code_store_find(const struct code_store *store, uint64_t build,
                                      uint64_t address)
{
    size_t count = count_up_to(store, build, address);
    struct function_code *code = count ? store->functions.items[count - 1] : NULL;
    return code && code->build == build && address - code->start < code->size ? code : NULL;
}

bool code_store_add(struct code_store *store, struct function_code *code)
{
    const struct function_code *known = code_store_find(store, code->build, code->start);
    if ((known && known->start == code->start) ||
        store->bytes + function_code_bytes(code) > KEPT_CODE_BYTES)
        return true;
    size_t position = count_up_to(store, code->build, code->start);
    if (!vector_reserve(&store->functions, store->functions.count + 1))
        return false;
    struct function_code **slot = &store->functions.items[position];
    memmove(slot + 1, slot,
            (store->functions.count++ - position) * vector_item_size(&store->functions));
    *slot = function_code_retain(code);
    store->bytes += function_code_bytes(code);
    return true;
}

const struct source_hash *code_store_find_source(const struct code_store *store, uint64_t build,
                                                 uint64_t path)
{
    vector_for_each (source, &store->sources)
        if (source->path == path && source->build == build)
            return source;
    return NULL;
}

bool code_store_add_source(struct code_store *store, struct source_hash source)
{
    return store->sources.count == KEPT_SOURCES ||
           code_store_find_source(store, source.build, source.path) ||
           vector_push(&store->sources, source);
}

bool code_store_copy(struct code_store *copy, const struct code_store *store)
{
    if (!vector_resize(&copy->sources, store->sources.count) ||
        !vector_resize(&copy->functions, store->functions.count))
        return false;
    for (size_t i = 0; i < store->sources.count; i++)
        copy->sources.items[i] = store->sources.items[i];
    for (size_t i = 0; i < store->functions.count; i++)
        copy->functions.items[i] = function_code_retain(store->functions.items[i]);
    copy->bytes = store->bytes;
    return true;
}
