#include "runtime/v8/code_cache.h"

#include "base/clock.h"
#include "base/search/sorted.h"

enum { MOST_BYTES = 64 << 20, MOST_RANGES = 1 << 16, STRETCH_BITS = 16 };

#define LONGEST_TRUST (200 * MILLISECOND)

static void destroy_code(struct v8_cached_code *cached)
{
    v8_code_deinit(&cached->code);
    free(cached);
}

void v8_code_cache_deinit(struct v8_code_cache *cache)
{
    vector_for_each (range, &cache->ranges)
        destroy_code(range->cached);
    vector_deinit(&cache->ranges);
    map_deinit(&cache->foreign);
    map_deinit(&cache->builtins);
    v8_functions_deinit(&cache->functions);
    v8_lines_deinit(&cache->lines);
    cache->bytes = 0;
}

static bool is_full(const struct v8_code_cache *cache)
{
    return cache->bytes + cache->functions.bytes + cache->lines.bytes > MOST_BYTES ||
           cache->ranges.count + cache->foreign.count + cache->builtins.count > MOST_RANGES;
}

void v8_code_cache_begin(struct v8_code_cache *cache, uint64_t time)
{
    cache->latest = MAX(cache->latest, time);
    if (is_full(cache))
        v8_code_cache_deinit(cache);
}

/* The index of the first range that ends past ADDRESS. */
static size_t find_range(const struct v8_code_cache *cache, uint64_t address)
{
    const struct v8_code_range *ranges = cache->ranges.items;
    size_t begun = count_at_or_below(ranges, cache->ranges.count, sizeof(*ranges), address);
    return begun && ranges[begun - 1].end > address ? begun - 1 : begun;
}

/* Of the thread at hand: a new worker's code comes to lie just where an ended one's was. */
static struct v8_cached_code *find_cached(const struct v8_code_cache *cache,
                                          const struct v8_heap *heap, uint64_t address)
{
    size_t index = find_range(cache, address);
    if (index == cache->ranges.count || cache->ranges.items[index].start > address)
        return NULL;
    struct v8_cached_code *cached = cache->ranges.items[index].cached;
    return cached->tid == heap->walk.tid ? cached : NULL;
}

/* In the place of all that it overlaps. */
static bool insert(struct v8_code_cache *cache, struct v8_cached_code *cached)
{
    const struct v8_code *code = &cached->code;
    const struct v8_code_range range = {code->head.start, code->head.start + code->head.size,
                                        cached};
    size_t first = find_range(cache, range.start), last = first, count = cache->ranges.count;
    if (!vector_reserve(&cache->ranges, count + 1))
        return false;
    struct v8_code_range *items = cache->ranges.items;
    for (; last < count && items[last].start < range.end; last++)
        destroy_code(items[last].cached);
    memmove(items + first + 1, items + last, (count - last) * sizeof(*items));
    items[first] = range;
    cache->ranges.count = count + 1 - (last - first);
    cache->bytes += sizeof(*cached) + code->rows.capacity * sizeof(*code->rows.items) +
                    code->calls.capacity * sizeof(*code->calls.items);
    return true;
}

static bool fits(const struct v8_cached_code *cached, const struct v8_sighting *sighting)
{
    if (sighting->function && cached->code.function)
        return v8_same_function(sighting->function, cached->code.function);
    return sighting->time >= cached->since;
}

/* Most code that dies, dies young. The longer it has stayed, the less often it is read again. */
static bool is_trusted(const struct v8_cached_code *cached, const struct v8_sighting *sighting)
{
    uint64_t age = cached->checked - MIN(cached->since, cached->checked);
    return fits(cached, sighting) &&
           sighting->time <= MAX(cached->read, cached->checked + MIN(age / 4, LONGEST_TRUST));
}

const struct v8_function *v8_sighted_function(struct v8_code_cache *cache, struct v8_heap *heap,
                                              const struct v8_sighting *sighting)
{
    if (sighting->function || !sighting->closure)
        return sighting->function;
    uint64_t shared = v8_heap_word(heap, sighting->closure, heap->walk.layout.function_shared);
    return v8_functions_read(&cache->functions, heap, shared);
}

const struct v8_function *v8_function_in_builtin(struct v8_code_cache *cache, struct v8_heap *heap,
                                                 const struct v8_sighting *sighting, uint64_t pc)
{
    uint64_t key = hash_pair(sighting->closure, pc);
    const struct v8_function *function =
        sighting->function ?: map_get_pointer(&cache->builtins, key);
    if (function || !(function = v8_sighted_function(cache, heap, sighting)) || function->script)
        return function;
    return map_set_pointer(&cache->builtins, key, (void *)function) ? function : NULL;
}

/* Only optimised code points to its function. Bytecode's must be guessed, and then checked. */
static const struct v8_function *find_owner(struct v8_code_cache *cache, struct v8_heap *heap,
                                            const struct v8_sighting *sighting,
                                            const struct v8_code_head *head)
{
    if (head->kind == V8_OPTIMISED)
        return head->shared ? v8_functions_read(&cache->functions, heap, head->shared)
                            : v8_sighted_function(cache, heap, sighting);
    const struct v8_cached_code *guesses[] = {find_cached(cache, heap, head->start),
                                              find_cached(cache, heap, head->bytecode)};
    for (size_t i = 0; i < ARRAY_SIZE(guesses); i++)
        if (guesses[i] && v8_has_bytecode(heap, guesses[i]->code.function, head->bytecode))
            return guesses[i]->code.function;
    const struct v8_function *function = v8_sighted_function(cache, heap, sighting);
    return v8_has_bytecode(heap, function, head->bytecode) ? function : NULL;
}

static bool is_same_code(const struct v8_code *old, const struct v8_code *new)
{
    return old->head.kind == new->head.kind && old->head.start == new->head.start &&
           old->head.size == new->head.size && old->head.number == new->head.number &&
           (!new->function || v8_same_function(old->function, new->function));
}

/* Where other code has been, a late look at the closure can't tell which of the two ran. */
static void confirm(struct v8_code_cache *cache, struct v8_heap *heap,
                    const struct v8_sighting *sighting, struct v8_cached_code *cached)
{
    const struct v8_function *function = cached->code.function;
    if (sighting->time < cached->since && (sighting->function || !cached->is_replacement) &&
        (!function || v8_same_function(v8_sighted_function(cache, heap, sighting), function)))
        cached->since = sighting->time;
}

/* Notes that HEAD's code is there now. OLD is what was thought to be, or NULL. */
static const struct v8_cached_code *update(struct v8_code_cache *cache, struct v8_heap *heap,
                                           const struct v8_sighting *sighting,
                                           const struct v8_code_head *head,
                                           struct v8_cached_code *old)
{
    bool is_script = head->kind <= V8_OPTIMISED;
    struct v8_code code = {*head, is_script ? find_owner(cache, heap, sighting, head) : NULL};
    if (is_script && !code.function)
        return old && sighting->function && old->code.function ? old : NULL;
    if (old && is_same_code(&old->code, &code)) {
        old->code.function = code.function;
        old->checked = cache->latest;
        old->read = cache->now;
        memory_end_trail(&heap->memory, &old->trail);
        confirm(cache, heap, sighting, old);
        return old;
    }
    struct v8_cached_code *cached = is_full(cache) ? NULL : malloc(sizeof(*cached));
    if (!cached)
        return NULL;
    *cached =
        (struct v8_cached_code){code,           ++cache->serials, cache->latest + 1, cache->latest,
                                heap->walk.tid, old != NULL,      cache->now};
    memory_end_trail(&heap->memory, &cached->trail);
    confirm(cache, heap, sighting, cached);
    if ((!is_script || v8_read_tables(heap, &cache->functions, &cache->lines, &cached->code)) &&
        insert(cache, cached))
        return cached;
    destroy_code(cached);
    return NULL;
}

enum v8_search v8_find_machine_code(struct v8_code_cache *cache, struct v8_heap *heap,
                                    const struct v8_sighting *sighting, uint64_t pc,
                                    const struct v8_cached_code **result)
{
    struct v8_cached_code *old = find_cached(cache, heap, pc);
    *result = old;
    if (old && is_trusted(old, sighting))
        return V8_CODE_FOUND;
    const uint64_t *until = old ? NULL : map_find(&cache->foreign, pc >> STRETCH_BITS);
    if (until && sighting->time < *until)
        return V8_CODE_FOREIGN;
    struct v8_code_head head;
    memory_begin_trail(&heap->memory, old ? &old->trail : NULL);
    enum v8_search search = v8_read_code_head(heap, pc, old ? old->code.head.start : 0, &head);
    if (search == V8_CODE_FOREIGN && !old)
        return map_set(&cache->foreign, pc >> STRETCH_BITS, sighting->time + SECOND) ? search
                                                                                     : V8_CODE_GONE;
    if (search == V8_CODE_FOUND)
        *result = update(cache, heap, sighting, &head, old);
    else if (!sighting->function)
        *result = NULL;
    if (*result && !fits(*result, sighting))
        *result = NULL;
    return *result ? V8_CODE_FOUND : V8_CODE_GONE;
}

const struct v8_cached_code *v8_find_bytecode(struct v8_code_cache *cache, struct v8_heap *heap,
                                              const struct v8_sighting *sighting, uint64_t bytecode)
{
    struct v8_cached_code *old = find_cached(cache, heap, bytecode);
    if (old && (old->code.head.kind != V8_BYTECODE || old->code.head.start != bytecode))
        old = NULL;
    /* One function's bytecode is always the same. */
    if (old && (sighting->function ? fits(old, sighting) : is_trusted(old, sighting)))
        return old;
    struct v8_code_head head;
    memory_begin_trail(&heap->memory, old ? &old->trail : NULL);
    const struct v8_cached_code *found = v8_read_bytecode_head(heap, bytecode, &head)
                                             ? update(cache, heap, sighting, &head, old)
                                             : NULL;
    return found && fits(found, sighting) ? found : NULL;
}
