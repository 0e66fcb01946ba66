#include "symbol/dwarf/dwarf_image.h"

#include <sys/mman.h>

#define IMAGE_MAX (UINT64_C(4) << 30)

/* The first is the image's own table of section names: this very array. */
static const char section_names[][24] = {
    ".shstrtab",       ".debug_info",        ".debug_abbrev", ".debug_str",    ".debug_line",
    ".debug_line_str", ".debug_str_offsets", ".debug_addr",   ".debug_ranges", ".debug_rnglists",
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[ARRAY_SIZE(section_names) + 1];
    char names[sizeof(section_names)];
};

/* A string that runs to the end of its section finds a NUL in the gap. */
static uint64_t with_gap(uint64_t size)
{
    return (size + 16) & ~UINT64_C(7);
}

static uint64_t section_size(const struct object *object, size_t index)
{
    const struct elf_section *section = elf_find_section(object, section_names[index]);
    return section ? elf_section_size(object, section) : 0;
}

uint64_t dwarf_image_size(const struct object *object)
{
    uint64_t size = sizeof(struct headers);
    for (size_t i = 1; object && i < ARRAY_SIZE(section_names); i++)
        size += with_gap(section_size(object, i));
    return size;
}

static bool fill(const struct object *object, struct dwarf_image *image)
{
    struct headers *headers = (struct headers *)image->bytes;
    memcpy(headers->names, section_names, sizeof(section_names));
    headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof(section_names)};
    uint16_t count = 2;
    uint64_t offset = sizeof(*headers);
    for (size_t i = 1; i < ARRAY_SIZE(section_names); i++) {
        uint64_t size = section_size(object, i);
        if (!size)
            continue;
        if (with_gap(size) > image->size - offset ||
            !elf_section_read(object, elf_find_section(object, section_names[i]),
                              (uint8_t *)image->bytes + offset, size))
            return false;
        headers->sections[count++] = (Elf64_Shdr){.sh_name = (uint32_t)(i * sizeof(*section_names)),
                                                  .sh_type = SHT_PROGBITS,
                                                  .sh_offset = offset,
                                                  .sh_size = size};
        offset += with_gap(size);
    }
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = (uint16_t)object->machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = count,
        .e_shstrndx = 1};
    return true;
}

static void prepare_libelf(void)
{
    elf_version(EV_CURRENT);
}

bool dwarf_image_init(const struct object *object, struct dwarf_image *image)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, prepare_libelf);
    *image = (struct dwarf_image){.size = dwarf_image_size(object)};
    if (object->big_endian || image->size > IMAGE_MAX)
        return false;
    /* Not malloc, which would keep the memory once the image is dropped. */
    void *bytes =
        mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    /* All of it is written at once: large pages save most of the faults. */
    madvise(bytes, image->size, MADV_HUGEPAGE);
    image->bytes = bytes;
    bool filled = fill(object, image) && object_is_unchanged(object);
    object_release_pages(object);
    return filled && (image->elf = elf_memory(image->bytes, image->size)) &&
           (image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL));
}

void dwarf_image_deinit(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    if (image->bytes)
        munmap(image->bytes, image->size);
    *image = (struct dwarf_image){0};
}
