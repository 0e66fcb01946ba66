#include "symbol/kernel/kallsyms.h"

#include "base/os/file.h"
#include "base/search/sorted.h"

enum {
    FILE_MAX = 256 << 20,
    /* Sizes are not listed. Code further than this from a symbol is somebody else's. */
    KERNEL_FUNCTION_MAX = 1 << 20,
    MODULE_FUNCTION_MAX = 64 << 10,
};

struct kernel_symbol {
    uint64_t address;
    uint32_t name;
    uint8_t rank; /* among aliases, lower is better */
    bool is_code, in_module;
};

static const char *parse_address(const char *text, const char *end, uint64_t *address)
{
    for (*address = 0; text < end; text++) {
        unsigned digit = (unsigned char)*text - (unsigned)'0';
        unsigned letter = ((unsigned char)*text | 0x20U) - 'a';
        if (digit > 9 && letter > 5)
            break;
        *address = *address << 4 | (digit <= 9 ? digit : letter + 10);
    }
    return text;
}

/* The linker's marks for the ends of a stretch of code. */
static bool is_boundary(const char *name)
{
    return name[0] == '_' && (ends_with(name, "text_start") || ends_with(name, "text_end") ||
                              string_equal(name, "_text") || string_equal(name, "_stext") ||
                              string_equal(name, "_sinittext") || starts_with(name, "__start_"));
}

static uint8_t alias_rank(const char *name, char type)
{
    if (is_boundary(name))
        return UINT8_MAX;
    /* A system call's wrappers share an address; the native one is what perf shows. */
    if (starts_with(name, "__x64_") || starts_with(name, "__arm64_"))
        return 0;
    return (uint8_t)((type == 'T' ? 1 : type == 't' ? 32 : 64) + MIN(strspn(name, "_"), 16));
}

static struct error *parse_line(struct kallsyms *table, const char *line, const char *end)
{
    struct kernel_symbol symbol = {.name = (uint32_t)table->names.length};
    const char *type = parse_address(line, end, &symbol.address) + 1;
    if (type == line + 1 || end - type < 3 || type[-1] != ' ' || type[1] != ' ')
        return NULL;
    table->hidden |= !symbol.address;
    const char *name = type + 2, *name_end = name;
    while (name_end < end && (unsigned char)*name_end > ' ')
        name_end++;
    /* Arm's mapping symbols lie inside functions. */
    if (!symbol.address || name == name_end || name[0] == '$')
        return NULL;
    symbol.in_module = memchr(name_end, '[', (size_t)(end - name_end)) != NULL;
    symbol.is_code = (*type | 0x20) == 't' || (*type | 0x20) == 'w';
    if (symbol.is_code) {
        buffer_append(&table->names, name, (size_t)(name_end - name));
        buffer_append_byte(&table->names, '\0');
        TRY(buffer_check(&table->names));
        name = table->names.data + symbol.name;
        symbol.rank = alias_rank(name, *type);
        if (string_equal(name, "_stext"))
            table->text_start = symbol.address;
        if (string_equal(name, "_text") || !table->text)
            table->text = string_equal(name, "_text") ? symbol.address : table->text_start;
    }
    if (name_end - (type + 2) == 6 && memcmp(type + 2, "_etext", 6) == 0)
        table->text_end = symbol.address;
    if (symbol.is_code && (string_equal(name, "_etext") || string_equal(name, "_einittext")))
        symbol.is_code = false;
    TRY_ALLOC(vector_push(&table->symbols, symbol));
    return NULL;
}

/* Only what follows the kernel's own symbols is out of order. */
static void sort_symbols(struct kallsyms *table)
{
    struct kernel_symbol *symbols = table->symbols.items;
    size_t sorted = 1, count = table->symbols.count;
    while (sorted < count && symbols[sorted - 1].address <= symbols[sorted].address)
        sorted++;
    if (sorted >= count)
        return;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = sorted; i < count; i++)
        lowest = MIN(lowest, symbols[i].address);
    size_t settled = count_at_or_below(symbols, sorted, sizeof(*symbols), lowest);
    sort_array(symbols + settled, count - settled, sizeof(*symbols), compare_addresses);
}

struct error *kallsyms_parse(struct kallsyms *table, const char *text, size_t size)
{
    kallsyms_deinit(table);
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        size -= 3;
    }
    for (size_t position = 0; position < size;) {
        const char *end = memchr(text + position, '\n', size - position);
        end = end ? end : text + size;
        TRY(parse_line(table, text + position, end));
        position = (size_t)(end - text) + 1;
    }
    table->hidden &= table->symbols.count == 0;
    sort_symbols(table);
    return NULL;
}

struct error *kallsyms_read(struct kallsyms *table, const char *path)
{
    cleanup_buffer struct buffer text = {0};
    TRY(read_file(path, FILE_MAX, &text));
    return kallsyms_parse(table, text.data, text.length);
}

void kallsyms_deinit(struct kallsyms *table)
{
    vector_deinit(&table->symbols);
    buffer_deinit(&table->names);
    *table = (struct kallsyms){0};
}

const char *kallsyms_find(const struct kallsyms *table, uint64_t address)
{
    const struct kernel_symbol *symbols = table->symbols.items, *best = NULL;
    size_t after = count_at_or_below(symbols, table->symbols.count, sizeof(*symbols), address);
    for (size_t i = after; i && symbols[i - 1].address == symbols[after - 1].address; i--)
        if (symbols[i - 1].is_code && (!best || symbols[i - 1].rank <= best->rank))
            best = &symbols[i - 1];
    if (!best ||
        address - best->address >= (best->in_module ? MODULE_FUNCTION_MAX : KERNEL_FUNCTION_MAX))
        return NULL;
    return table->names.data + best->name;
}
