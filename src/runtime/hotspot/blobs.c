#include "runtime/hotspot/blobs.h"

#include "base/search/sorted.h"

enum { FREE_SEGMENT = 0xff, MOST_HOPS = 4096, LARGEST_BLOB = 16 << 20, LARGEST_FRAME = 1 << 20 };
/* From this release, a compiled method's tables lie outside the code cache. */
enum { SEPARATE_TABLES = 25, FREED_BY_COLLECTOR = 20 };

static const struct {
    const char *start; /* of its name */
    enum blob_kind kind;
} kinds[] = {
    {"nmethod", BLOB_COMPILED},
    {"native nmethod", BLOB_COMPILED},
    {"Interpreter", BLOB_INTERPRETER},
    {"I2C/C2I adapters", BLOB_ADAPTERS},
    {"MethodHandles adapters", BLOB_METHOD_HANDLES},
    {"vtable chunks", BLOB_JUMPS},
    {"InlineCacheBuffer", BLOB_JUMPS},
    {"StubRoutines (continuation", BLOB_CONTINUATIONS},
    {"DeoptimizationBlob", BLOB_DEOPTIMIZER},
    {"UncommonTrapBlob", BLOB_DEOPTIMIZER},
};

/* Where a part of a blob lies in the process. */
struct extent {
    uint64_t start, end;
};

void code_cache_deinit(struct code_cache *cache)
{
    while (cache->all) {
        struct blob *blob = cache->all;
        cache->all = blob->next;
        free(blob);
    }
    vector_deinit(&cache->blobs);
    *cache = (struct code_cache){0};
}

static void read_heaps(struct code_cache *cache, struct jvm *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct memory *memory = jvm->memory;
    uint64_t array = read_word(memory, layout->code_heaps);
    uint64_t count = read_unsigned(memory, array + layout->array_length, 4);
    uint64_t items = read_word(memory, array + layout->array_items);
    for (size_t i = 0; i < MIN(count, ARRAY_SIZE(cache->heaps)); i++) {
        uint64_t heap = read_word(memory, items + 8 * i);
        cache->heaps[cache->heap_count++] = (struct code_heap){
            read_word(memory, heap + layout->heap_memory + layout->space_start),
            read_word(memory, heap + layout->heap_memory + layout->space_end),
            read_word(memory, heap + layout->heap_segment_map + layout->space_start),
            read_unsigned(memory, heap + layout->heap_segment_shift, 4) % 32};
    }
}

static const struct code_heap *heap_of(struct code_cache *cache, struct jvm *jvm, uint64_t address)
{
    if (!cache->heap_count)
        read_heaps(cache, jvm);
    for (size_t i = 0; i < cache->heap_count; i++)
        if (address >= cache->heaps[i].start && address < cache->heaps[i].end)
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_holds(struct code_cache *cache, struct jvm *jvm, uint64_t address)
{
    return heap_of(cache, jvm, address) != NULL;
}

/* A heap's map has a byte for each segment: how far to go back towards the start of its block. */
static uint64_t find_start(const struct code_heap *heap, struct jvm *jvm, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (size_t hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t back;
        if (!memory_read(jvm->memory, heap->segment_map + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return heap->start + (segment << heap->segment_shift) + jvm->layout.sizeof_block;
        segment -= back;
    }
    return 0;
}

/* All 0 if no blob starts there. */
static struct blob_identity read_identity(struct jvm *jvm, uint64_t start, bool is_compiled)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct memory *memory = jvm->memory;
    if (!read_unsigned(memory, start - layout->sizeof_block + layout->block_is_used, 1))
        return (struct blob_identity){0};
    return (struct blob_identity){
        read_word(memory, start + layout->blob_name),
        read_unsigned(memory, start + layout->blob_size, 4),
        is_compiled ? read_unsigned(memory, start + layout->compiled_id, 4) : 0};
}

static bool is_still_there(struct code_cache *cache, struct jvm *jvm, const struct blob *blob)
{
    struct blob_identity now = read_identity(jvm, blob->start, blob->kind == BLOB_COMPILED);
    /* A block that is merged into a free one before it keeps its old header. */
    return memcmp(&now, &blob->identity, sizeof(now)) == 0 &&
           find_start(heap_of(cache, jvm, blob->code_start), jvm, blob->code_start) == blob->start;
}

/* BASE plus the offset that FIELD of the blob holds. */
static uint64_t offset_from(struct jvm *jvm, const struct blob *blob, uint64_t base, uint64_t field)
{
    return base + read_unsigned(jvm->memory, blob->start + field, 4);
}

/* Of a field that was an address, and has become an offset. */
static uint64_t address_in(struct jvm *jvm, const struct blob *blob, uint64_t field)
{
    return jvm->file->release >= SEPARATE_TABLES ? offset_from(jvm, blob, blob->start, field)
                                                 : read_word(jvm->memory, blob->start + field);
}

static bool read_header(struct jvm *jvm, struct blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct memory *memory = jvm->memory;
    read_c_string(memory, read_word(memory, blob->start + layout->blob_name), blob->name,
                  sizeof(blob->name));
    blob->kind = BLOB_STUBS;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (starts_with(blob->name, kinds[i].start))
            blob->kind = kinds[i].kind;
    blob->identity = read_identity(jvm, blob->start, blob->kind == BLOB_COMPILED);
    blob->end = blob->start + blob->identity.size;
    if (blob->kind == BLOB_INTERPRETER) { /* the rest has been given back */
        uint64_t queue = read_word(memory, layout->interpreter_queue);
        blob->end = MIN(blob->end, read_word(memory, queue + layout->queue_buffer) +
                                       read_unsigned(memory, queue + layout->queue_end, 4));
    }
    blob->code_start = address_in(jvm, blob, layout->blob_code);
    blob->code_end = MIN(offset_from(jvm, blob, blob->start, layout->blob_data), blob->end);
    uint64_t words = read_unsigned(memory, blob->start + layout->blob_frame_words, 4);
    blob->frame_size = words < LARGEST_FRAME ? (uint32_t)words * 8 : 0;
    uint64_t complete = read_unsigned(memory, blob->start + layout->blob_frame_complete, 2);
    blob->frame_complete = complete <= INT16_MAX ? blob->code_start + complete : 0;
    return blob->name[0] && blob->identity.size <= LARGEST_BLOB && blob->start < blob->code_start &&
           blob->code_start < blob->code_end;
}

/* TABLES become its methods, its pcs and its scopes. */
static void read_compiled_header(struct jvm *jvm, struct blob *blob, struct extent tables[3])
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t start = blob->start;
    blob->method = read_word(jvm->memory, start + layout->compiled_method);
    blob->stubs_start = offset_from(jvm, blob, start, layout->compiled_stubs);
    blob->deopt_handlers[0] = address_in(jvm, blob, layout->compiled_deopt);
    blob->deopt_handlers[1] = address_in(jvm, blob, layout->compiled_deopt_mh);
    blob->original_pc_at = offset_from(jvm, blob, 0, layout->compiled_original_pc);
    if (jvm->file->release < SEPARATE_TABLES) {
        uint64_t scopes = read_word(jvm->memory, start + layout->compiled_scopes);
        uint64_t pcs = offset_from(jvm, blob, start, layout->compiled_pcs);
        tables[0] =
            (struct extent){offset_from(jvm, blob, start, layout->compiled_metadata), scopes};
        tables[1] = (struct extent){pcs, offset_from(jvm, blob, start, layout->compiled_after_pcs)};
        tables[2] = (struct extent){scopes, pcs};
        return;
    }
    uint64_t changing = read_word(jvm->memory, start + layout->blob_mutable_data);
    uint64_t fixed = read_word(jvm->memory, start + layout->compiled_immutable_data);
    uint64_t scopes = offset_from(jvm, blob, fixed, layout->compiled_scopes);
    tables[0] = (struct extent){offset_from(jvm, blob, changing, layout->blob_relocation_size),
                                offset_from(jvm, blob, changing, layout->blob_mutable_size)};
    tables[1] = (struct extent){offset_from(jvm, blob, fixed, layout->compiled_pcs), scopes};
    tables[2] =
        (struct extent){scopes, offset_from(jvm, blob, fixed, layout->compiled_immutable_size)};
}

/* PARTS are the code and then the tables. */
static struct blob *copy_blob(struct jvm *jvm, const struct blob *header,
                              const struct extent parts[4])
{
    size_t size = 0;
    for (size_t i = 0; i < 4; i++) {
        if (parts[i].end - parts[i].start > LARGEST_BLOB)
            return NULL;
        size += parts[i].end - parts[i].start;
    }
    cleanup_free struct blob *blob = jvm_allocate(jvm, sizeof(*blob) + size);
    if (!blob)
        return NULL;
    *blob = *header;
    struct byte_range code, *copies[] = {&code, &blob->methods, &blob->pcs, &blob->scopes};
    uint8_t *next = blob->copies;
    for (size_t i = 0; i < 4; i++) {
        size = parts[i].end - parts[i].start;
        if (size > MEMORY_BLOCK_SIZE ? !jvm->memory->fetch(jvm->memory, parts[i].start, next, size)
                                     : !memory_read(jvm->memory, parts[i].start, next, size))
            return NULL;
        *copies[i] = (struct byte_range){next, size};
        next += size;
    }
    blob->code = code.size ? code.bytes : NULL;
    return TAKE(blob);
}

/* How many of the blobs end at or before ADDRESS. */
static size_t count_before(const struct code_cache *cache, uint64_t address)
{
    return count_leading(cache->blobs.count, i, cache->blobs.items[i]->end <= address);
}

/* Drops the blobs that overlap a range, and gives the index where they were. */
static size_t drop_blobs(struct code_cache *cache, struct jvm *jvm, uint64_t start, uint64_t end)
{
    struct blob **blobs = cache->blobs.items;
    size_t first = count_before(cache, start), after = first;
    for (; after < cache->blobs.count && blobs[after]->start < end; after++) {
        blobs[after]->is_freed = true;
        jvm_note_reuse(jvm, blobs[after]->lifetime.used);
    }
    if (after > first)
        memmove(blobs + first, blobs + after, (cache->blobs.count - after) * sizeof(*blobs));
    cache->blobs.count -= after - first;
    return first;
}

static struct blob *add_blob(struct code_cache *cache, struct jvm *jvm, uint64_t address)
{
    const struct code_heap *heap = heap_of(cache, jvm, address);
    struct blob header = {.start = heap ? find_start(heap, jvm, address) : 0};
    struct extent parts[4] = {0};
    if (!header.start || !read_header(jvm, &header) || address < header.code_start ||
        address >= header.code_end || header.end > heap->end)
        return NULL;
    if (header.kind == BLOB_COMPILED)
        read_compiled_header(jvm, &header, parts + 1);
    if (header.kind == BLOB_COMPILED || header.kind == BLOB_INTERPRETER)
        parts[0] = (struct extent){header.code_start, header.code_end};
    struct blob *blob = vector_reserve(&cache->blobs, cache->blobs.count + 1)
                            ? copy_blob(jvm, &header, parts)
                            : NULL;
    if (!blob)
        return NULL;
    size_t index = drop_blobs(cache, jvm, blob->start, blob->end);
    struct blob **slot = cache->blobs.items + index;
    memmove(slot + 1, slot, (cache->blobs.count++ - index) * sizeof(*slot));
    blob->lifetime = lifetime_start(jvm, blob->kind != BLOB_COMPILED ||
                                             jvm->file->release >= FREED_BY_COLLECTOR);
    blob->first_read = jvm->read_time;
    blob->next = cache->all;
    return cache->all = *slot = blob;
}

bool blob_is_current(struct code_cache *cache, struct jvm *jvm, struct blob *blob)
{
    if (blob->is_freed || blob->kind == BLOB_INTERPRETER || lifetime_covers(jvm, &blob->lifetime))
        return !blob->is_freed;
    if (jvm->is_gone)
        return false;
    memory_begin_trail(jvm->memory, &blob->trail);
    if (is_still_there(cache, jvm, blob))
        lifetime_extend(jvm, &blob->lifetime);
    else
        drop_blobs(cache, jvm, blob->start, blob->end);
    memory_end_trail(jvm->memory, &blob->trail);
    return !blob->is_freed;
}

struct blob *code_cache_find(struct code_cache *cache, struct jvm *jvm, uint64_t address)
{
    size_t index = count_before(cache, address);
    struct blob *blob = index < cache->blobs.count ? cache->blobs.items[index] : NULL;
    if (!blob || address < blob->start || !blob_is_current(cache, jvm, blob))
        return add_blob(cache, jvm, address);
    return address >= blob->code_start && address < blob->code_end ? blob : NULL;
}

size_t blob_read(const struct blob *blob, const struct jvm *jvm, uint64_t address, void *bytes,
                 size_t size)
{
    if (address < blob->code_start || address >= blob->code_end)
        return 0;
    size = MIN(size, blob->code_end - address);
    if (!blob->code)
        return memory_read(jvm->memory, address, bytes, size) ? size : 0;
    memcpy(bytes, blob->code + (address - blob->code_start), size);
    return size;
}

bool blob_decode(const struct blob *blob, const struct jvm *jvm, uint64_t address,
                 struct instruction *instruction)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = blob_read(blob, jvm, address, bytes, sizeof(bytes));
    return size && instruction_set_find(jvm->file->architecture->machine)
                       ->decode(bytes, size, address, instruction);
}
