#include "symbol/code_file.h"

#include "object/elf.h"
#include "object/search.h"
#include "symbol/demangle.h"
#include "unwind/table.h"

void code_file_deinit(struct code_file *file)
{
    code_file_unload(file);
    object_destroy(file->object);
    object_destroy(file->debug);
    object_destroy(file->supplement);
    *file = (struct code_file){0};
}

void code_file_find_debug(struct code_file *file, const struct object_request *places)
{
    if (!file->debug)
        file->debug = object_has_section(file->object, ".debug_info")
                          ? object_retain(file->object)
                          : object_find_debug_file(file->object, places);
    if (file->debug && !file->supplement)
        file->supplement = object_find_supplement(file->debug, places);
}

bool code_file_has_dwarf(const struct code_file *file)
{
    return file->debug && object_has_section(file->debug, ".debug_info");
}

bool code_file_is_unchanged(const struct code_file *file)
{
    return object_is_unchanged(file->object) && (!file->debug || object_is_unchanged(file->debug));
}

struct error *code_file_load(struct code_file *file)
{
    if (file->loaded)
        return NULL;
    file->loaded = true;
    file->go = go_table_create(file->object);
    if (file->debug && object_has_section(file->debug, ".symtab"))
        return elf_symbols_init(file->debug, ".symtab", &file->tables[FULL_SYMBOLS]);
    TRY(elf_symbols_init(file->object, ".symtab", &file->tables[FULL_SYMBOLS]));
    if (!file->tables[FULL_SYMBOLS].symbols.count) {
        cleanup(object_destroy_pointer) struct object *mini =
            object_open_mini_debug_info(file->object);
        elf_symbols_deinit(&file->tables[FULL_SYMBOLS]);
        if (mini)
            TRY(elf_symbols_init(mini, ".symtab", &file->tables[FULL_SYMBOLS]));
        file->tables[FULL_SYMBOLS].complete = false;
    }
    return NULL;
}

static void forget_names(struct code_file *file)
{
    buffer_deinit(&file->names);
    map_deinit(&file->name_by_symbol);
}

void code_file_unload(struct code_file *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(file->tables); i++)
        elf_symbols_deinit(&file->tables[i]);
    elf_symbols_deinit(&file->variables);
    plt_deinit(&file->plt);
    go_table_destroy(TAKE(file->go));
    unwind_table_destroy(TAKE(file->unwind));
    buffer_deinit(&file->symbol);
    forget_names(file);
    file->loaded = file->dynamic_loaded = file->variables_loaded = false;
}

void code_file_release_pages(const struct code_file *file)
{
    object_release_pages(file->object);
    object_release_pages(file->debug);
}

/* Its built-in code has no unwind data, and following that to find its functions takes seconds. */
static bool holds_v8(const struct object *object)
{
    size_t size = 0;
    cleanup_free uint8_t *names =
        elf_section_read_new(object, elf_find_section(object, ".dynstr"), &size);
    return names && memmem(names, size, "v8dbg_", strlen("v8dbg_"));
}

struct unwind_table *code_file_unwind_table(struct code_file *file)
{
    if (file->unwind)
        return file->unwind;
    error_destroy(unwind_table_create(file->object, &file->unwind));
    if (file->unwind && holds_v8(file->object))
        unwind_table_mark_runtime(file->unwind);
    return file->unwind;
}

static bool described_start(struct code_file *file, uint64_t address, uint64_t *start)
{
    return code_file_unwind_table(file) &&
           unwind_table_function_start(file->unwind, address, start);
}

bool code_file_function_start(struct code_file *file, uint64_t address, uint64_t *start)
{
    return described_start(file, address, start) ||
           (file->unwind && unwind_table_derived_start(file->unwind, address, start));
}

/* A symbol with no size may be followed by functions whose own symbols were stripped. */
static bool reaches(struct code_file *file, const struct elf_symbols *table,
                    const struct elf_symbol *symbol, uint64_t address)
{
    uint64_t start;
    if (!symbol->unsized)
        return true;
    if (described_start(file, address, &start))
        return table->complete ? start <= symbol->address : start == symbol->address;
    return table->complete;
}

static const struct elf_symbol *find_symbol(struct code_file *file, uint64_t address,
                                            struct elf_symbols **result)
{
    for (size_t i = 0; i < ARRAY_SIZE(file->tables); i++) {
        struct elf_symbols *table = *result = &file->tables[i];
        if (i == DYNAMIC_SYMBOLS && !file->dynamic_loaded) {
            file->dynamic_loaded = true;
            error_destroy(elf_symbols_init(file->object, ".dynsym", table));
        }
        const struct elf_symbol *symbol = elf_symbols_find(table, address);
        if (symbol && reaches(file, table, symbol, address))
            return symbol;
    }
    return NULL;
}

static bool read_symbol(struct code_file *file, uint64_t address)
{
    struct elf_symbols *table;
    const struct elf_symbol *symbol = find_symbol(file, address, &table);
    return symbol && elf_symbols_append_name(table, symbol, &file->symbol);
}

static bool read_plt_target(struct code_file *file, struct plt_target target)
{
    return target.name_offset
               ? object_append_string(file->object, target.name_offset, &file->symbol)
               : read_symbol(file, target.resolver);
}

static bool read_stub_target(struct code_file *file, uint64_t address)
{
    struct plt_target target;
    return plt_find(&file->plt, file->object, address, &target) && read_plt_target(file, target);
}

bool code_file_append_slot_name(struct code_file *file, uint64_t slot, struct buffer *name)
{
    struct plt_target target;
    buffer_clear(&file->symbol);
    if (!plt_find_slot(&file->plt, file->object, slot, &target) || !read_plt_target(file, target))
        return false;
    demangle_append(name, file->symbol.data, file->symbol.length);
    return true;
}

/* The first point past ADDRESS that neither the code before it nor a branch of it goes on from. */
static bool find_end(struct code_file *file, uint64_t start, uint64_t address, uint64_t *end)
{
    enum { LONGEST_BARE_FUNCTION = 64 << 10 };
    struct instruction instruction;
    for (*end = start; *end - start < LONGEST_BARE_FUNCTION &&
                       code_decode(unwind_table_reader(file->unwind), *end, &instruction);) {
        *end += instruction.length;
        if (instruction.flow == FLOW_BRANCH && instruction.target - start < LONGEST_BARE_FUNCTION)
            address = MAX(address, instruction.target);
        if (*end > address && !instruction_goes_on(&instruction))
            return true;
    }
    return false;
}

bool code_file_function_range(struct code_file *file, uint64_t address, uint64_t *start,
                              uint64_t *end)
{
    if (plt_stub_range(&file->plt, file->object, address, start, end))
        return true;
    struct elf_symbols *table;
    const struct elf_symbol *symbol = find_symbol(file, address, &table);
    if (symbol && !symbol->unsized) {
        *start = symbol->address;
        *end = symbol->address + symbol->size;
        return true;
    }
    if (described_start(file, address, start))
        return unwind_table_function_range(file->unwind, address, start, end);
    if (symbol)
        *start = symbol->address;
    return file->unwind && (symbol || unwind_table_derived_start(file->unwind, address, start)) &&
           find_end(file, *start, address, end);
}

/* Where a function leads that is nothing but a jump, or 0. */
static uint64_t jump_target(struct code_file *file, const struct elf_symbol *symbol)
{
    enum { LONGEST_STUB = 9 }; /* with a landing pad before the jump */
    struct instruction jump;
    for (uint64_t at = symbol->address;
         symbol->size <= LONGEST_STUB && at - symbol->address < symbol->size &&
         code_decode(unwind_table_reader(file->unwind), at, &jump) && !jump.effect_count &&
         !jump.overwrites;
         at += jump.length)
        if (jump.flow != FLOW_NEXT)
            return jump.flow == FLOW_JUMP ? jump.target : 0;
    return 0;
}

/* The vDSO exports only jumps, to functions that do the work and have no symbol. */
static bool read_vdso_entry(struct code_file *file, uint64_t address)
{
    struct elf_symbols *table = &file->tables[DYNAMIC_SYMBOLS];
    uint64_t start;
    if (!string_equal(file->object->path, "[vdso]") ||
        !code_file_function_start(file, address, &start))
        return false;
    vector_for_each (symbol, &table->symbols)
        if (jump_target(file, symbol) == start)
            return elf_symbols_append_name(table, symbol, &file->symbol);
    return false;
}

/* Reading and demangling a name cost far more than finding its symbol. */
static bool append_symbol_name(struct code_file *file, uint64_t address, struct buffer *name)
{
    enum { MOST_NAME_BYTES = 1 << 20 };
    struct elf_symbols *table;
    const struct elf_symbol *symbol = find_symbol(file, address, &table);
    if (!symbol)
        return false;
    if (file->names.length > MOST_NAME_BYTES)
        forget_names(file);
    uint64_t *known = map_insert(&file->name_by_symbol, (uintptr_t)symbol);
    if (known && !*known) {
        size_t start = file->names.length;
        if (!elf_symbols_append_name(table, symbol, &file->symbol))
            return false;
        demangle_append(&file->names, file->symbol.data, file->symbol.length);
        *known = pack_pair((uint32_t)start, (uint32_t)(file->names.length - start));
    }
    if (known && !file->names.failed)
        buffer_append(name, file->names.data + (*known >> 32), (uint32_t)*known);
    else
        name->failed = true;
    return true;
}

bool code_file_append_name(struct code_file *file, uint64_t address, struct buffer *name)
{
    buffer_clear(&file->symbol);
    bool stub = read_stub_target(file, address);
    if (!stub && append_symbol_name(file, address, name))
        return true;
    if (!stub && !read_vdso_entry(file, address))
        return false;
    demangle_append(name, file->symbol.data, file->symbol.length);
    buffer_append_string(name, stub ? "@plt" : "");
    return true;
}

bool code_file_append_variable(struct code_file *file, uint64_t address, struct buffer *name,
                               uint64_t *start)
{
    if (!file->variables_loaded) {
        struct object *object =
            file->debug && object_has_section(file->debug, ".symtab") ? file->debug : file->object;
        error_destroy(elf_variables_init(
            object, object_has_section(object, ".symtab") ? ".symtab" : ".dynsym",
            &file->variables));
        file->variables_loaded = true;
    }
    const struct elf_symbol *symbol = elf_symbols_find(&file->variables, address);
    buffer_clear(&file->symbol);
    if (!symbol || !elf_symbols_append_name(&file->variables, symbol, &file->symbol))
        return false;
    demangle_append(name, file->symbol.data, file->symbol.length);
    *start = symbol->address;
    return true;
}
