#include "capture/preload/library/symbols.h"

#include <link.h>

#pragma weak dl_iterate_phdr

enum { HIDDEN_VERSION = 0x8000 };

struct tables {
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash, *hash;
    const uint16_t *versions;
};

struct search {
    const char *name;
    enum { BEFORE_OURS, AFTER_OURS, IN_OURS, ANYWHERE } where;
    Elf64_Sym *symbol;
    uintptr_t base;
};

static struct tables tables_of(const Elf64_Dyn *entry, uintptr_t base)
{
    struct tables tables = {0};
    for (; entry->d_tag; entry++) {
        /* glibc has added the base to these where it could write; musl never does. */
        uintptr_t value = entry->d_un.d_ptr;
        void *address = as_pointer(value < base ? value + base : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(tables->versions && tables->versions[index] & HIDDEN_VERSION) &&
           bare_equal(tables->names + symbol->st_name, name);
}

/* Both give the symbol's index, or 0. */
static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash, *buckets = header + 4 + 2 * (size_t)header[2];
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        uint32_t stored = chains[index - header[1]];
        if ((stored | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (stored & 1)
            break;
    }
    return 0;
}

/* The older table is rare, and serves here only for its count of symbols. */
static uint32_t find_among_all(const struct tables *tables, const char *name)
{
    for (uint32_t index = 1; tables->hash && index < tables->hash[1]; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

/* The objects come in the order in which the loader searches them. */
static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const Elf64_Dyn *dynamic = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = as_pointer(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    if (search->where == BEFORE_OURS) {
        search->where = dynamic == _DYNAMIC ? AFTER_OURS : BEFORE_OURS;
        return 0;
    }
    if (!dynamic || (search->where == IN_OURS && dynamic != _DYNAMIC))
        return 0;
    struct tables tables = tables_of(dynamic, object->dlpi_addr);
    if (!tables.symbols || !tables.names)
        return 0;
    uint32_t index = tables.gnu_hash ? find_by_gnu_hash(&tables, search->name)
                                     : find_among_all(&tables, search->name);
    search->symbol = index ? &tables.symbols[index] : NULL;
    search->base = object->dlpi_addr;
    return index != 0;
}

static struct definition find(struct search *search)
{
    if (!dl_iterate_phdr || !dl_iterate_phdr(search_object, search))
        return (struct definition){0};
    void *address = as_pointer(search->base + search->symbol->st_value);
    if (ELF64_ST_TYPE(search->symbol->st_info) == STT_GNU_IFUNC)
        address = ((void *(*)(uint64_t, void *))address)(0, NULL);
    return (struct definition){address, search->base};
}

struct definition find_next(const char *name)
{
    return find(&(struct search){name, BEFORE_OURS});
}

void *find_in_vdso(const char *name)
{
    return find(&(struct search){name, ANYWHERE}).address;
}

/* layout.ld has put the symbols in writable memory for this. */
void withdraw(const char *name)
{
    struct search search = {name, IN_OURS};
    if (find(&search).address) {
        search.symbol->st_value = 0;
        search.symbol->st_shndx = SHN_UNDEF;
    }
}
