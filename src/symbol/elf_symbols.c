#include "symbol/elf_symbols.h"

#include "base/search/sorted.h"

enum {
    SIZE_MAXIMUM = 0x7fffffff,
    /* How many labels and nested symbols may lie inside one function. */
    LOOK_BACK = 64,
};

struct candidate {
    uint64_t address, size;
    uint64_t section_end;
    uint32_t name;
    uint8_t binding, type;
};

typedef VECTOR(struct candidate) candidate_vector;

enum wanted { FUNCTIONS, VARIABLES };

static bool parse_symbol(const struct object *object, struct cursor entry, enum wanted wanted,
                         struct candidate *symbol)
{
    *symbol = (struct candidate){.name = cursor_u32(&entry)};
    if (!object->wide) {
        symbol->address = cursor_u32(&entry);
        symbol->size = cursor_u32(&entry);
    }
    uint8_t info = cursor_u8(&entry);
    cursor_skip(&entry, 1);
    uint16_t index = cursor_u16(&entry);
    if (object->wide) {
        symbol->address = cursor_u64(&entry);
        symbol->size = cursor_u64(&entry);
    }
    symbol->binding = ELF64_ST_BIND(info);
    symbol->type = ELF64_ST_TYPE(info);
    if (entry.failed || index == SHN_UNDEF)
        return false;
    if (wanted == VARIABLES)
        return symbol->type == STT_OBJECT && symbol->size;
    const struct elf_section *section = object->section_names && index < object->sections.count
                                            ? &object->sections.items[index]
                                            : NULL;
    if (section && (section->flags & SHF_EXECINSTR))
        symbol->section_end = section->address + section->size;
    if (symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC)
        return symbol->type == STT_NOTYPE && symbol->section_end;
    /* The lowest bit of a 32-bit Arm function says that it is Thumb code. */
    if (object->machine == EM_ARM)
        symbol->address &= ~UINT64_C(1);
    return true;
}

/* Marks that tools leave in code: Arm's $x and $d, local labels, and annobin's notes. */
static bool is_mark(const struct candidate *symbol, const char *name)
{
    return !name[0] || (symbol->type == STT_NOTYPE && (name[0] == '$' || name[0] == '.'));
}

/* Lower is better: the name that a programmer would have called it by. */
static uint64_t alias_rank(const struct candidate *symbol, const char *name)
{
    size_t length = strcspn(name, "@");
    bool old_version = name[length] && name[length + 1] != '@';
    uint64_t rank = symbol->size == 0;
    rank = rank << 1 | (symbol->type == STT_NOTYPE);
    rank = rank << 1 | (symbol->binding == STB_LOCAL);
    rank = rank << 1 | old_version;
    rank = rank << 8 | MIN(strspn(name, "_"), UINT8_MAX);
    return rank << 32 | (uint32_t)length;
}

static bool is_better_alias(const struct candidate *a, const struct candidate *b, const char *names)
{
    uint64_t first = alias_rank(a, names + a->name), second = alias_rank(b, names + b->name);
    return first != second ? first < second : strcmp(names + a->name, names + b->name) < 0;
}

static struct error *keep_best_aliases(struct elf_symbols *table, const candidate_vector *all,
                                       const char *names)
{
    TRY_ALLOC(vector_reserve(&table->symbols, all->count));
    for (size_t next = 0; next < all->count;) {
        const struct candidate *best = &all->items[next++];
        for (; next < all->count && all->items[next].address == best->address; next++)
            if (is_better_alias(&all->items[next], best, names))
                best = &all->items[next];
        uint64_t end =
            MIN(best->section_end, next < all->count ? all->items[next].address : UINT64_MAX);
        uint64_t size = best->size ? best->size : end - MIN(end, best->address);
        table->symbols.items[table->symbols.count++] = (struct elf_symbol){
            best->address, MIN(size, SIZE_MAXIMUM) & SIZE_MAXIMUM, best->size == 0, best->name};
    }
    return NULL;
}

/* *NAMES, to free, stays NULL if the section is missing or damaged. */
static struct error *read_candidates(const struct object *object, const struct elf_section *symbols,
                                     enum wanted wanted, char **names, candidate_vector *all)
{
    if (!symbols || symbols->link >= object->sections.count)
        return NULL;
    const struct elf_section *strings = &object->sections.items[symbols->link];
    cleanup_free uint8_t *bytes = object_copy_new(object, symbols->offset, symbols->size);
    if (!bytes || !(*names = (char *)object_copy_new(object, strings->offset, strings->size)))
        return NULL;
    struct cursor cursor = elf_cursor(object, bytes, symbols->size);
    size_t entry_size = object->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    while (cursor_left(&cursor)) {
        struct candidate symbol;
        if (parse_symbol(object, cursor_slice(&cursor, entry_size), wanted, &symbol) &&
            symbol.name < strings->size && !is_mark(&symbol, *names + symbol.name))
            TRY_ALLOC(vector_push(all, symbol));
    }
    return NULL;
}

/* A radix sort: with the 100,000 symbols of a large program, qsort takes most of the loading. */
static struct error *sort_by_address(candidate_vector *all)
{
    enum { BITS = 9, DIGITS = 1 << BITS };
    cleanup_vector candidate_vector sorted = {0};
    uint64_t differing = 0;
    vector_for_each (symbol, all)
        differing |= symbol->address ^ all->items[0].address;
    TRY_ALLOC(vector_reserve(&sorted, all->count));
    sorted.count = all->count;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += BITS) {
        size_t next[DIGITS + 1] = {0};
        vector_for_each (symbol, all)
            next[(symbol->address >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        vector_for_each (symbol, all)
            sorted.items[next[(symbol->address >> shift) % DIGITS]++] = *symbol;
        candidate_vector unsorted = *all;
        *all = sorted;
        sorted = unsorted;
    }
    return NULL;
}

static struct error *read_table(struct object *object, const char *section, enum wanted wanted,
                                struct elf_symbols *table)
{
    *table = (struct elf_symbols){0};
    const struct elf_section *symbols = elf_find_section(object, section);
    cleanup_free char *names = NULL;
    cleanup_vector candidate_vector all = {0};
    TRY(read_candidates(object, symbols, wanted, &names, &all));
    if (!names)
        return NULL;
    TRY(sort_by_address(&all));
    table->object = object_retain(object);
    table->names_offset = object->sections.items[symbols->link].offset;
    table->complete = symbols->type == SHT_SYMTAB;
    return keep_best_aliases(table, &all, names);
}

struct error *elf_symbols_init(struct object *object, const char *section,
                               struct elf_symbols *table)
{
    return read_table(object, section, FUNCTIONS, table);
}

struct error *elf_variables_init(struct object *object, const char *section,
                                 struct elf_symbols *table)
{
    return read_table(object, section, VARIABLES, table);
}

struct error *elf_for_each_function(const struct object *object, const char *section,
                                    elf_function_visitor *visit, void *context)
{
    cleanup_free char *names = NULL;
    cleanup_vector candidate_vector all = {0};
    TRY(read_candidates(object, elf_find_section(object, section), FUNCTIONS, &names, &all));
    vector_for_each (symbol, &all) {
        struct elf_function function = {names + symbol->name, symbol->address,
                                        symbol->type == STT_GNU_IFUNC};
        if (symbol->type != STT_NOTYPE)
            TRY(visit(context, &function));
    }
    return NULL;
}

void elf_symbols_deinit(struct elf_symbols *table)
{
    object_destroy(table->object);
    vector_deinit(&table->symbols);
    *table = (struct elf_symbols){0};
}

const struct elf_symbol *elf_symbols_find(const struct elf_symbols *table, uint64_t address)
{
    const struct elf_symbol *symbols = table->symbols.items;
    size_t after = count_at_or_below(symbols, table->symbols.count, sizeof(*symbols), address);
    for (size_t i = after; i > after - MIN(after, LOOK_BACK); i--)
        if (!symbols[i - 1].unsized && address - symbols[i - 1].address < symbols[i - 1].size)
            return &symbols[i - 1];
    const struct elf_symbol *nearest = after ? &symbols[after - 1] : NULL;
    return nearest && address - nearest->address < nearest->size ? nearest : NULL;
}

bool elf_symbols_append_name(const struct elf_symbols *table, const struct elf_symbol *symbol,
                             struct buffer *name)
{
    return object_append_string(table->object, table->names_offset + symbol->name, name);
}
