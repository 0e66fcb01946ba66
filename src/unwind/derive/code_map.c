#include "unwind/derive/code_map.h"

#include "base/search/sorted.h"
#include "object/elf.h"

enum {
    MAX_SPAN = 1 << 30,        /* from the first address of code to the last */
    MAX_CODE_BYTES = 64 << 20, /* some two seconds' work */
    MAX_DATA_BYTES = 64 << 20,
    MAX_SYMBOL_BYTES = 256 << 20,
    MAX_JUMPS = 4 << 20,
    MAX_PADDING = 4096,
    FAR_AHEAD = 32 << 10,
};

void code_map_deinit(struct code_map *map)
{
    vector_deinit(&map->ranges);
    vector_deinit(&map->entries);
    vector_deinit(&map->far_jumps);
    free(map->marks[0]);
    *map = (struct code_map){0};
}

const struct address_range *find_range(const range_vector *ranges, uint64_t address)
{
    size_t count = count_at_or_below(ranges->items, ranges->count, sizeof(*ranges->items), address);
    return count && address < ranges->items[count - 1].end ? &ranges->items[count - 1] : NULL;
}

size_t code_map_count_entries(const struct code_map *map, uint64_t address)
{
    return count_at_or_below(map->entries.items, map->entries.count, sizeof(uint64_t), address);
}

size_t code_map_count_far_jumps(const struct code_map *map, uint64_t address)
{
    return count_at_or_below(map->far_jumps.items, map->far_jumps.count, sizeof(struct jump),
                             address);
}

static bool is_within(const struct code_map *map, uint64_t address)
{
    return address >= map->marked.start && address < map->marked.end;
}

static void set_mark(struct code_map *map, enum mark mark, uint64_t address)
{
    uint64_t bit = address - map->marked.start;
    if (is_within(map, address))
        map->marks[mark][bit / 64] |= UINT64_C(1) << bit % 64;
}

bool code_map_has(const struct code_map *map, enum mark mark, uint64_t address)
{
    uint64_t bit = address - map->marked.start;
    return is_within(map, address) && map->marks[mark][bit / 64] >> bit % 64 & 1;
}

uint64_t code_map_next(const struct code_map *map, enum mark mark, uint64_t start, uint64_t end)
{
    for (uint64_t address = MAX(start, map->marked.start); address < MIN(end, map->marked.end);) {
        uint64_t bit = address - map->marked.start, word = map->marks[mark][bit / 64] >> bit % 64;
        if (word)
            return MIN(end, address + (unsigned)__builtin_ctzll(word));
        address += 64 - bit % 64;
    }
    return end;
}

uint64_t code_map_previous(const struct code_map *map, enum mark mark, uint64_t start, uint64_t end)
{
    for (uint64_t after = MIN(end, map->marked.end); after > MAX(start, map->marked.start);) {
        uint64_t bit = after - 1 - map->marked.start;
        uint64_t word = map->marks[mark][bit / 64] << (63 - bit % 64);
        if (word) {
            uint64_t found = after - 1 - (unsigned)__builtin_clzll(word);
            return found >= start ? found : end;
        }
        after -= bit % 64 + 1;
    }
    return end;
}

/* Some linkers, Free Pascal's among them, pad with zeros. */
uint64_t skip_padding(struct code_reader *reader, uint64_t address, uint64_t end)
{
    struct instruction instruction;
    size_t unit = reader->set->alignment;
    for (uint64_t start = address; address < end && address - start < MAX_PADDING;) {
        uint32_t word = 0;
        if (code_read(reader, address, &word, unit) && !word)
            address += unit;
        else if (code_decode(reader, address, &instruction) && instruction.is_padding)
            address += instruction.length;
        else
            break;
    }
    return MIN(address, end);
}

/* Symbols */

static void mark_symbol(struct code_map *map, const Elf64_Sym *symbol, const char *name)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (type == STT_NOTYPE && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
        set_mark(map, MARK_POINTED_AT, symbol->st_value);
    if (type != STT_FUNC && type != STT_GNU_IFUNC)
        return;
    if (!strstr(name, ".cold")) /* that is jumped to, with the frame of the rest */
        set_mark(map, MARK_ENTRY, symbol->st_value);
    if (symbol->st_size) {
        set_mark(map, MARK_SYMBOL, symbol->st_value);
        set_mark(map, MARK_SYMBOL_END, symbol->st_value + symbol->st_size);
    }
}

static void mark_symbols(struct code_map *map, const struct object *object, const char *name)
{
    enum { LONGEST_NAME = 4096 };
    const struct elf_section *table = elf_find_section(object, name);
    if (!table || table->link >= object->sections.count)
        return;
    const struct elf_section *strings = &object->sections.items[table->link];
    if (table->size > MAX_SYMBOL_BYTES || strings->size > MAX_SYMBOL_BYTES)
        return;
    cleanup_free uint8_t *bytes = object_copy_new(object, table->offset, table->size);
    cleanup_free char *names = (char *)object_copy_new(object, strings->offset, strings->size);
    for (size_t i = 0; bytes && names && i < table->size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, bytes + i * sizeof(symbol), sizeof(symbol));
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= strings->size)
            continue;
        const char *text = names + symbol.st_name;
        mark_symbol(map, &symbol, strnlen(text, LONGEST_NAME) < LONGEST_NAME ? text : "");
    }
}

/* Data. The addends of relocations are words in a loaded segment too. */

static void mark_pointers(struct code_map *map, const struct object *object)
{
    uint64_t words[2048], budget = MAX_DATA_BYTES;
    size_t loaded = 0;
    vector_for_each (segment, &object->segments)
        loaded += segment->type == PT_LOAD;
    vector_for_each (segment, &object->segments) {
        /* With only two segments, constants and relocations share the first with the code. */
        if (segment->flags & PF_X && loaded > 2)
            continue;
        uint64_t done = -segment->address % sizeof(words[0]);
        while (segment->type == PT_LOAD && done < segment->file_size && budget) {
            size_t size = MIN(sizeof(words), segment->file_size - done);
            if (!object_copy(object, segment->offset + done, words, size))
                break;
            for (size_t i = 0; i < size / sizeof(words[0]); i++)
                set_mark(map, MARK_POINTED_AT, words[i]);
            done += size;
            budget -= sizeof(words);
        }
    }
}

/* Instructions */

/* aarch64 makes an address from its page, and some instructions later adds the rest. */
static void mark_constants(struct code_map *map, const struct instruction *instruction,
                           uint64_t constants[NO_REGISTER + 1])
{
    const struct effect *effect = instruction->effects;
    if (!instruction->effect_count || effect->kind != EFFECT_SET)
        return;
    bool is_constant = effect->base == NO_REGISTER;
    uint64_t value = constants[effect->base] + (uint64_t)effect->amount;
    bool may_be_page = instruction->reference && instruction->length == 4 && value % 4096 == 0;
    bool is_address = instruction->reference || map->has_fixed_addresses;
    if (is_constant ? is_address && !may_be_page : constants[effect->base] != 0)
        set_mark(map, MARK_POINTED_AT, value);
    constants[effect->subject] = may_be_page ? value : 0;
}

static bool sweep(struct code_map *map, struct code_reader *reader, struct address_range range)
{
    uint64_t constants[NO_REGISTER + 1] = {0}, address = range.start;
    bool ended = true, called = false;
    while (address < range.end) {
        struct instruction instruction;
        if (map->marked.end - address > FAR_AHEAD)
            code_read_ahead(reader, address);
        bool decoded = code_decode(reader, address, &instruction);
        ended |= called && decoded && instruction.is_padding;
        if (called)
            set_mark(map, MARK_AFTER_CALL, address);
        uint64_t start = ended ? skip_padding(reader, address, range.end) : address;
        if (ended)
            set_mark(map, MARK_AFTER_END, start);
        ended = called = false;
        if (start != address || !decoded) {
            address = start != address ? start : address + reader->set->alignment;
            continue;
        }
        if (instruction.flow == FLOW_CALL && code_map_range(map, instruction.target))
            set_mark(map, MARK_ENTRY, instruction.target);
        if (instruction_jumps_directly(&instruction) && map->far_jumps.count < MAX_JUMPS &&
            !vector_push(&map->far_jumps, (struct jump){instruction.target, address}))
            return false;
        mark_constants(map, &instruction, constants);
        ended = !instruction_goes_on(&instruction);
        called = instruction.flow == FLOW_CALL;
        address += instruction.length;
    }
    return true;
}

static int compare_jumps(const void *first, const void *second)
{
    const struct jump *a = first, *b = second;
    return a->target != b->target ? COMPARE(a->target, b->target) : COMPARE(a->source, b->source);
}

static void keep_far_jumps(struct code_map *map)
{
    size_t count = 0;
    vector_for_each (jump, &map->far_jumps) {
        const struct address_range *range = code_map_range(map, jump->target);
        set_mark(map, MARK_JUMPED_TO, jump->target);
        if (range && (jump->source < range->start || jump->source >= range->end ||
                      code_map_count_entries(map, jump->source) !=
                          code_map_count_entries(map, jump->target))) {
            set_mark(map, MARK_JUMPED_INTO, jump->target);
            map->far_jumps.items[count++] = *jump;
        }
    }
    map->far_jumps.count = count;
    vector_sort(&map->far_jumps, compare_jumps);
}

static bool allocate_marks(struct code_map *map)
{
    uint64_t size = 0, start = map->ranges.items[0].start, end = vector_last(&map->ranges)->end;
    vector_for_each (range, &map->ranges)
        size += range->end - range->start;
    if (end - start >= MAX_SPAN || end > INT64_MAX || size > MAX_CODE_BYTES)
        return false;
    size_t words = (end - start) / 64 + 1;
    if (!(map->marks[0] = calloc(MARK_COUNT * words, sizeof(uint64_t))))
        return false;
    for (size_t i = 1; i < MARK_COUNT; i++)
        map->marks[i] = map->marks[0] + i * words;
    map->marked = (struct address_range){start, end + 1};
    return true;
}

bool code_map_survey(struct code_map *map, struct code_reader *reader, struct object *object)
{
    if (!map->ranges.count || !allocate_marks(map))
        return false;
    if (object) {
        map->has_fixed_addresses = object->type == ET_EXEC;
        set_mark(map, MARK_ENTRY, object_entry(object));
        mark_symbols(map, object, ".symtab");
        mark_symbols(map, object, ".dynsym");
        mark_pointers(map, object);
    }
    vector_for_each (range, &map->ranges)
        if (!sweep(map, reader, *range))
            return false;
    vector_for_each (range, &map->ranges)
        for (uint64_t at = range->start;
             (at = code_map_next(map, MARK_ENTRY, at, range->end)) < range->end; at++)
            if (!vector_push(&map->entries, at))
                return false;
    keep_far_jumps(map);
    /* A function may follow a call that never returns, with no padding between. */
    for (size_t i = 0; i < (size_t)(map->marks[1] - map->marks[0]); i++)
        if (map->marks[MARK_AFTER_CALL][i] & map->marks[MARK_POINTED_AT][i])
            map->marks[MARK_AFTER_END][i] |=
                map->marks[MARK_AFTER_CALL][i] & map->marks[MARK_POINTED_AT][i];
    return true;
}
