#include "symbol/plt.h"

#include "symbol/sorted.h"

struct plt_slot {
    uint64_t address, addend;
    uint32_t symbol;
};

enum { X86_STUB_SIZE = 16, ARM_STUB_INSTRUCTIONS = 6 };

/* The second is large, and only stubs in .plt.got need it. */
static const char *const relocation_sections[] = {".rela.plt", ".rela.dyn"};

static const struct elf_section *find_stub_section(struct plt *plt, const struct object *object,
                                                   uint64_t address)
{
    static const char *const names[PLT_SECTIONS] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; !plt->searched && i < PLT_SECTIONS; i++)
        plt->stubs[i] = elf_find_section(object, names[i]);
    plt->searched = true;
    for (size_t i = 0; i < PLT_SECTIONS; i++)
        if (plt->stubs[i] && address - plt->stubs[i]->address < plt->stubs[i]->size)
            return plt->stubs[i];
    return NULL;
}

static bool skip_prefix(struct cursor *code, const char *bytes)
{
    size_t length = strlen(bytes);
    bool found = cursor_left(code) >= length && !memcmp(code->data + code->position, bytes, length);
    cursor_skip(code, found ? length : 0);
    return found;
}

/* A lazy stub that only pushes the number of its relocation, and jumps to the loader. */
static uint64_t slot_of_relocation(const struct object *object, uint64_t index)
{
    const struct elf_section *section = elf_find_section(object, ".rela.plt");
    uint64_t slot = 0;
    if (section && index < section->size / sizeof(Elf64_Rela))
        object_copy(object, section->offset + index * sizeof(Elf64_Rela), &slot, sizeof(slot));
    return slot;
}

static uint64_t x86_slot(const struct object *object, const struct elf_section *section,
                         uint64_t position)
{
    uint8_t bytes[X86_STUB_SIZE];
    if (!object_copy(object, section->offset, bytes, 8))
        return 0;
    /* Stubs that are a jump and padding are half as long, and the header may not say so. */
    bool short_stubs = !memcmp(bytes, "\xff\x25", 2) && !memcmp(bytes + 6, "\x66\x90", 2);
    size_t size = short_stubs ? X86_STUB_SIZE / 2 : X86_STUB_SIZE;
    position -= position % size;
    if (!object_copy(object, section->offset + position, bytes, size))
        return 0;
    struct cursor code = cursor_over(bytes, size);
    skip_prefix(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (skip_prefix(&code, "\x68"))         /* push $index */
        return slot_of_relocation(object, cursor_u32(&code));
    if (skip_prefix(&code, "\x41\xbb")) /* mov $index, %r11d */
        cursor_skip(&code, 4);
    skip_prefix(&code, "\xf2");          /* bnd */
    if (!skip_prefix(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return 0;
    uint64_t distance = (uint64_t)(int32_t)cursor_u32(&code);
    return section->address + position + code.position + distance;
}

/* A stub is an optional `bti c`, then `adrp x16, page` and `ldr x17, [x16, offset]`. */
static uint64_t arm_slot(const struct object *object, const struct elf_section *section,
                         uint64_t position)
{
    uint32_t code[2];
    position &= ~UINT64_C(3);
    if (object_copy(object, section->offset + position, code, 4) && code[0] == 0xd503245f)
        position += 4;
    for (int i = 0; i < ARM_STUB_INSTRUCTIONS && position < section->size; i++, position -= 4) {
        if (!object_copy(object, section->offset + position, code, sizeof(code)) ||
            (code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);
        pages = (pages ^ 0x100000) - 0x100000;
        return ((section->address + position) & ~UINT64_C(0xfff)) + (pages << 12) +
               (code[1] >> 10 & 0xfff) * 8;
    }
    return 0;
}

static bool fills_a_slot(unsigned machine, uint32_t type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
               type == R_X86_64_IRELATIVE;
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_IRELATIVE;
}

static void read_relocations(struct plt *plt, const struct object *object, const char *name)
{
    size_t size;
    cleanup_free uint8_t *bytes =
        elf_section_read_new(object, elf_find_section(object, name), &size);
    struct cursor cursor = cursor_over(bytes, size);
    while (cursor_left(&cursor) >= sizeof(Elf64_Rela)) {
        struct plt_slot slot = {.address = cursor_u64(&cursor)};
        uint32_t type = cursor_u32(&cursor);
        slot.symbol = cursor_u32(&cursor);
        slot.addend = cursor_u64(&cursor);
        if (fills_a_slot(object->machine, type) && !vector_push(&plt->slots, slot))
            break;
    }
    vector_sort(&plt->slots, compare_addresses);
}

static const struct plt_slot *find_slot(struct plt *plt, const struct object *object,
                                        uint64_t address)
{
    for (;;) {
        const struct plt_slot *slots = plt->slots.items;
        size_t after = count_at_or_below(slots, plt->slots.count, sizeof(*slots), address);
        if (after && slots[after - 1].address == address)
            return &slots[after - 1];
        if (plt->sections_read == ARRAY_SIZE(relocation_sections))
            return NULL;
        read_relocations(plt, object, relocation_sections[plt->sections_read++]);
    }
}

bool plt_find(struct plt *plt, const struct object *object, uint64_t address,
              struct plt_target *target)
{
    const struct elf_section *section = find_stub_section(plt, object, address);
    if (!section || !object->wide || object->big_endian)
        return false;
    uint64_t position = address - section->address;
    uint64_t got = object->machine == EM_X86_64    ? x86_slot(object, section, position)
                   : object->machine == EM_AARCH64 ? arm_slot(object, section, position)
                                                   : 0;
    const struct plt_slot *slot = got ? find_slot(plt, object, got) : NULL;
    if (!slot)
        return false;
    *target = (struct plt_target){.resolver = slot->addend};
    if (!slot->symbol)
        return true;
    const struct elf_section *symbols = elf_find_section(object, ".dynsym");
    const struct elf_section *names = elf_find_section(object, ".dynstr");
    uint32_t name;
    if (!symbols || !names || slot->symbol >= symbols->size / sizeof(Elf64_Sym) ||
        !object_copy(object, symbols->offset + slot->symbol * sizeof(Elf64_Sym), &name, 4))
        return false;
    target->name_offset = names->offset + name;
    return name < names->size;
}

void plt_deinit(struct plt *plt)
{
    vector_deinit(&plt->slots);
    *plt = (struct plt){0};
}
