#include "symbol/plt.h"

#include "base/search/sorted.h"
#include "machine/instruction.h"

struct plt_slot {
    uint64_t address, addend;
    uint32_t symbol;
};

enum { X86_STUB_SIZE = 16, X86_SHORT_STUB_SIZE = 8, ARM_STUB_INSTRUCTIONS = 6 };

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

static bool decode_at(const struct object *object, const struct elf_section *section,
                      uint64_t position, struct instruction *instruction)
{
    uint8_t code[LONGEST_INSTRUCTION];
    size_t size = position < section->size ? MIN(sizeof(code), section->size - position) : 0;
    return size && object_copy(object, section->offset + position, code, size) &&
           instruction_set_find(object->machine)
               ->decode(code, size, section->address + position, instruction);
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

/* Stubs that are a jump and padding are half as long, and the header may not say so. */
static bool has_short_stubs(const struct object *object, const struct elf_section *section)
{
    struct instruction jump, padding;
    return decode_at(object, section, 0, &jump) && jump.is_linker_jump &&
           decode_at(object, section, jump.length, &padding) && padding.is_padding &&
           jump.length + padding.length == X86_SHORT_STUB_SIZE;
}

static uint64_t x86_slot(const struct object *object, const struct elf_section *section,
                         uint64_t position)
{
    size_t size = has_short_stubs(object, section) ? X86_SHORT_STUB_SIZE : X86_STUB_SIZE;
    struct instruction instruction;
    for (uint64_t start = position - position % size, at = start;
         at < start + size && decode_at(object, section, at, &instruction);
         at += instruction.length) {
        const struct effect *first = instruction.effects;
        if (instruction.flow != FLOW_NEXT)
            return instruction.is_linker_jump ? instruction.reference : 0;
        if (instruction.effect_count > 1) /* a push: of a constant, but in the loader's own stub */
            return first->kind == EFFECT_SET ? slot_of_relocation(object, (uint64_t)first->amount)
                                             : 0;
    }
    return 0;
}

/* A stub is an optional `bti c`, then `adrp x16, page` and `ldr x17, [x16, offset]`. */
static uint64_t arm_slot(const struct object *object, const struct elf_section *section,
                         uint64_t position)
{
    struct instruction page, load;
    position &= ~UINT64_C(3);
    if (decode_at(object, section, position, &page) && page.flow == FLOW_NEXT &&
        !page.effect_count && !page.is_padding && decode_at(object, section, position + 4, &page) &&
        page.reference)
        position += 4;
    for (int i = 0; i < ARM_STUB_INSTRUCTIONS; i++, position -= 4)
        if (decode_at(object, section, position, &page) && page.reference &&
            decode_at(object, section, position + 4, &load) && load.effect_count &&
            load.effects[0].kind == EFFECT_LOAD && load.effects[0].base == page.effects[0].subject)
            return page.reference + (uint64_t)load.effects[0].amount;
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

/* The GOT slot of the stub that holds ADDRESS, or 0. */
static uint64_t slot_of_stub(struct plt *plt, const struct object *object, uint64_t address)
{
    const struct elf_section *section = find_stub_section(plt, object, address);
    if (!section || !object->wide || object->big_endian)
        return 0;
    uint64_t position = address - section->address;
    uint64_t *known = map_insert(&plt->slot_by_stub, address), slot = known ? *known : 0;
    if (!slot && object->machine == EM_X86_64)
        slot = x86_slot(object, section, position);
    if (!slot && object->machine == EM_AARCH64)
        slot = arm_slot(object, section, position);
    if (known)
        *known = slot;
    return slot;
}

bool plt_stub_range(struct plt *plt, const struct object *object, uint64_t address, uint64_t *start,
                    uint64_t *end)
{
    enum { STEP = 4, LONGEST_STUB = STEP * ARM_STUB_INSTRUCTIONS };
    uint64_t slot = slot_of_stub(plt, object, address);
    if (!slot)
        return false;
    *start = *end = address - address % STEP;
    while (address - *start < LONGEST_STUB && slot_of_stub(plt, object, *start - STEP) == slot)
        *start -= STEP;
    while (*end < address + LONGEST_STUB && slot_of_stub(plt, object, *end) == slot)
        *end += STEP;
    return true;
}

bool plt_find(struct plt *plt, const struct object *object, uint64_t address,
              struct plt_target *target)
{
    return plt_find_slot(plt, object, slot_of_stub(plt, object, address), target);
}

bool plt_find_slot(struct plt *plt, const struct object *object, uint64_t address,
                   struct plt_target *target)
{
    const struct plt_slot *slot = address ? find_slot(plt, object, address) : NULL;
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
    map_deinit(&plt->slot_by_stub);
    *plt = (struct plt){0};
}
