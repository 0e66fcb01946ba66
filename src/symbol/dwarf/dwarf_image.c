#include "symbol/dwarf/dwarf_image.h"

#include <sys/mman.h>

#define IMAGE_MAX (UINT64_C(4) << 30)

/* The last is a view's own table of section names: this very array. */
static const char section_names[DWARF_SECTION_COUNT + 1][24] = {
    [DWARF_INFO] = ".debug_info",         [DWARF_ABBREV] = ".debug_abbrev",
    [DWARF_STR] = ".debug_str",           [DWARF_LINE] = ".debug_line",
    [DWARF_LINE_STR] = ".debug_line_str", [DWARF_STR_OFFSETS] = ".debug_str_offsets",
    [DWARF_ADDR] = ".debug_addr",         [DWARF_RANGES] = ".debug_ranges",
    [DWARF_RNGLISTS] = ".debug_rnglists", [DWARF_SECTION_COUNT] = ".shstrtab",
};

/* One for each view lies at the start of the image, since ELF's offsets only lead forwards. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[ARRAY_SIZE(section_names) + 1];
    char names[sizeof(section_names)];
};

struct dwarf_view {
    Elf *elf;
    Dwarf *dwarf;
};

/* A string that runs to the end of its section finds a NUL in the gap. */
static uint64_t with_gap(uint64_t size)
{
    return (size + 16) & ~UINT64_C(7);
}

static const struct elf_section *find_section(const struct object *object, size_t index,
                                              bool is_split)
{
    char name[sizeof(section_names[0]) + 4];
    snprintf(name, sizeof(name), "%.23s%s", section_names[index], is_split ? ".dwo" : "");
    return elf_find_section(object, name);
}

/* Gives where the last section ends. */
static uint64_t lay_out(const struct object *object, bool is_split, uint64_t offset,
                        struct dwarf_layout *layout)
{
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        const struct elf_section *section = find_section(object, i, is_split);
        uint64_t size = section ? elf_section_size(object, section) : 0;
        layout->sections[i] = (struct dwarf_extent){offset, size};
        offset += with_gap(size);
    }
    return offset;
}

uint64_t dwarf_image_size(const struct object *object)
{
    struct dwarf_layout layout;
    return object ? lay_out(object, false, sizeof(struct headers), &layout) : 0;
}

static void prepare_libelf(void)
{
    elf_version(EV_CURRENT);
}

bool dwarf_image_init(const struct object *object, bool is_split, size_t most_views,
                      struct dwarf_image *image)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, prepare_libelf);
    *image = (struct dwarf_image){.machine = object->machine, .most_views = most_views};
    image->size = lay_out(object, is_split, most_views * sizeof(struct headers), &image->layout);
    if (object->big_endian || image->size > IMAGE_MAX || !image->layout.sections[DWARF_INFO].size)
        return false;
    /* Not malloc, which would keep the memory once the image is dropped. */
    void *bytes =
        mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    /* All of it is written at once: large pages save most of the faults. */
    madvise(bytes, image->size, MADV_HUGEPAGE);
    image->bytes = bytes;
    bool filled = true;
    for (size_t i = 0; filled && i < DWARF_SECTION_COUNT; i++) {
        struct dwarf_extent extent = image->layout.sections[i];
        filled = !extent.size || elf_section_read(object, find_section(object, i, is_split),
                                                  (uint8_t *)bytes + extent.offset, extent.size);
    }
    object_release_pages(object);
    return filled;
}

/* HEADERS lie at START in the image. */
static void fill_headers(struct headers *headers, uint64_t start, unsigned machine,
                         const struct dwarf_layout *layout)
{
    memcpy(headers->names, section_names, sizeof(section_names));
    headers->sections[1] = (Elf64_Shdr){.sh_name = DWARF_SECTION_COUNT * sizeof(*section_names),
                                        .sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof(section_names)};
    uint16_t count = 2;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        if (layout->sections[i].size)
            headers->sections[count++] =
                (Elf64_Shdr){.sh_name = (uint32_t)(i * sizeof(*section_names)),
                             .sh_type = SHT_PROGBITS,
                             .sh_offset = layout->sections[i].offset - start,
                             .sh_size = layout->sections[i].size};
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = (uint16_t)machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = count,
        .e_shstrndx = 1};
}

Dwarf *dwarf_image_view(struct dwarf_image *image, const struct dwarf_layout *layout)
{
    size_t start = image->views.count * sizeof(struct headers);
    if (image->views.count == image->most_views ||
        !vector_push(&image->views, (struct dwarf_view){0}))
        return NULL;
    struct dwarf_view *view = vector_last(&image->views);
    fill_headers((struct headers *)(image->bytes + start), start, image->machine, layout);
    view->elf = elf_memory(image->bytes + start, image->size - start);
    view->dwarf = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
    return view->dwarf;
}

void dwarf_image_deinit(struct dwarf_image *image)
{
    vector_for_each (view, &image->views) {
        dwarf_end(view->dwarf);
        elf_end(view->elf);
    }
    vector_deinit(&image->views);
    if (image->bytes)
        munmap(image->bytes, image->size);
    *image = (struct dwarf_image){0};
}
