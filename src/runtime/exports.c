#include "runtime/exports.h"

#include "object/elf.h"

enum { LONGEST_NAME = 127, LONGEST_CHAIN = 1024 };

static bool copy_from_section(const struct object *object, const struct elf_section *section,
                              uint64_t offset, void *bytes, size_t size)
{
    return section && offset <= section->size && size <= section->size - offset &&
           object_copy(object, section->offset + offset, bytes, size);
}

static struct export read_if_named(const struct object *object, uint64_t index, const char *name)
{
    Elf64_Sym symbol;
    char found[LONGEST_NAME + 1];
    size_t size = strlen(name) + 1;
    bool matches = size <= sizeof(found) &&
                   copy_from_section(object, elf_find_section(object, ".dynsym"),
                                     index * sizeof(symbol), &symbol, sizeof(symbol)) &&
                   symbol.st_shndx != SHN_UNDEF &&
                   copy_from_section(object, elf_find_section(object, ".dynstr"), symbol.st_name,
                                     found, size) &&
                   memcmp(found, name, size) == 0;
    return matches ? (struct export){symbol.st_value, symbol.st_size} : (struct export){0};
}

/* A bucket gives the first of a run of symbols, whose hashes follow; an odd one ends the run. */
static struct export look_up(const struct object *object, const struct elf_section *table,
                             const char *name)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    uint32_t hash = 5381, index, other;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    if (!copy_from_section(object, table, 0, &header, sizeof(header)) || !header.buckets)
        return (struct export){0};
    uint64_t buckets = sizeof(header) + header.filter_words * UINT64_C(8);
    uint64_t hashes = buckets + header.buckets * UINT64_C(4);
    if (!copy_from_section(object, table, buckets + hash % header.buckets * UINT64_C(4), &index, 4))
        return (struct export){0};
    for (size_t i = 0; index && index >= header.first_symbol && i < LONGEST_CHAIN; i++, index++) {
        if (!copy_from_section(object, table, hashes + (index - header.first_symbol) * UINT64_C(4),
                               &other, 4))
            break;
        struct export found =
            (other | 1) == (hash | 1) ? read_if_named(object, index, name) : (struct export){0};
        if (found.address || other & 1)
            return found;
    }
    return (struct export){0};
}

static struct export search(const struct object *object, const char *table, const char *strings,
                            const char *name)
{
    size_t size = 0, names_size = 0;
    cleanup_free uint8_t *symbols =
        elf_section_read_new(object, elf_find_section(object, table), &size);
    cleanup_free uint8_t *names =
        elf_section_read_new(object, elf_find_section(object, strings), &names_size);
    Elf64_Sym symbol;
    for (size_t at = 0; symbols && names && at + sizeof(symbol) <= size; at += sizeof(symbol)) {
        memcpy(&symbol, symbols + at, sizeof(symbol));
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names_size &&
            string_equal((const char *)names + symbol.st_name, name))
            return (struct export){symbol.st_value, symbol.st_size};
    }
    return (struct export){0};
}

struct export find_export(struct object *object, const char *name)
{
    if (!object->wide || object->big_endian)
        return (struct export){0};
    const struct elf_section *table = elf_find_section(object, ".gnu.hash");
    return table ? look_up(object, table, name) : search(object, ".dynsym", ".dynstr", name);
}

struct export find_any_symbol(struct object *object, const char *name)
{
    struct export found = find_export(object, name);
    return found.address || !object->wide || object->big_endian
               ? found
               : search(object, ".symtab", ".strtab", name);
}
