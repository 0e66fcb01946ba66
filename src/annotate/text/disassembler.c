#include "annotate/text/disassembler.h"

#include "annotate/text/aarch64_text.h"
#include "annotate/text/x86_vector.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <inttypes.h>

/*
 * Capstone's archive names every processor that it knows. Defining these here keeps the others out
 * of the program: relocating their tables would add 2 ms to each start of wick.
 */
#define LEAVE_OUT(processor)                                                                       \
    cs_err processor##_global_init(void);                                                          \
    cs_err processor##_global_init(void)                                                           \
    {                                                                                              \
        return CS_ERR_ARCH;                                                                        \
    }                                                                                              \
    cs_err processor##_option(void) __attribute__((alias(#processor "_global_init")))

LEAVE_OUT(ARM);
LEAVE_OUT(EVM);
LEAVE_OUT(M680X);
LEAVE_OUT(M68K);
LEAVE_OUT(Mips);
LEAVE_OUT(PPC);
LEAVE_OUT(Sparc);
LEAVE_OUT(SystemZ);
LEAVE_OUT(TMS320C64x);
LEAVE_OUT(XCore);

struct disassembler {
    const struct instruction_set *set;
    csh capstone;
    cs_insn *worded;
};

struct error *disassembler_create(unsigned machine, struct disassembler **result)
{
    if (!instruction_set_find(machine))
        return error_create(ERROR_UNSUPPORTED, "only code for x86-64 and aarch64 can be shown");
    cleanup(disassembler_destroy_pointer) struct disassembler *self = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    self->set = instruction_set_find(machine);
    bool is_x86 = machine == EM_X86_64;
    cs_err failure = cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                             is_x86 ? CS_MODE_64 : CS_MODE_LITTLE_ENDIAN, &self->capstone);
    if (!failure && is_x86)
        failure = cs_option(self->capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    if (failure)
        return error_create(ERROR_FAILED, "cannot start Capstone: %s", cs_strerror(failure));
    TRY_ALLOC(self->worded = cs_malloc(self->capstone));
    *result = TAKE(self);
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    if (disassembler->worded)
        cs_free(disassembler->worded, 1);
    if (disassembler->capstone)
        cs_close(&disassembler->capstone);
    free(disassembler);
}

static bool append_by_capstone(struct disassembler *self, const uint8_t *code, uint64_t address,
                               const struct instruction *instruction, struct buffer *text)
{
    size_t left = instruction->length;
    if (!cs_disasm_iter(self->capstone, &code, &left, &address, self->worded) || left)
        return false;
    const char *name = self->worded->mnemonic;
    const char *operands = self->worded->op_str;
    const char *space = strrchr(operands, ' '), *last = space ? space + 1 : operands;
    bool moves_constant = string_equal(name, "orr") && *last == '#' && strstr(operands, "zr, #");
    buffer_append_string(text, moves_constant || string_equal(name, "ins") ? "mov" : name);
    if (moves_constant) {
        buffer_printf(text, " %.*s, %s", (int)strcspn(operands, ","), operands, last);
    } else if (instruction_has_target(instruction) || starts_with(name, "adr")) {
        buffer_printf(text, " %.*s%" PRIx64, (int)(last - operands), operands,
                      instruction->flow == FLOW_NEXT ? instruction->reference
                                                     : instruction->target);
    } else if (*operands) {
        buffer_printf(text, " %s", operands);
    }
    return true;
}

/* What has no operands, and came after Capstone 4. */
static bool append_x86_newcomer(const uint8_t *code, size_t length, struct buffer *text)
{
    static const struct {
        const char *bytes, *name;
    } known[] = {
        {"\x0f\x01\xee", "rdpkru"},        {"\x0f\x01\xef", "wrpkru"},
        {"\x0f\x01\xe8", "serialize"},     {"\xf2\x0f\x01\xe8", "xsusldtrk"},
        {"\xf2\x0f\x01\xe9", "xresldtrk"}, {"\xf3\x0f\x01\xea", "saveprevssp"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (strlen(known[i].bytes) == length && !memcmp(known[i].bytes, code, length)) {
            buffer_append_string(text, known[i].name);
            return true;
        }
    return false;
}

/* Capstone calls a move of 64 bits between a general and a vector register `movd`. */
static void mend_wide_move(const uint8_t *code, size_t length, struct buffer *text, size_t start)
{
    struct x86_fields fields;
    if (starts_with(buffer_string(text) + start, "movd ") && x86_split(code, length, &fields) &&
        fields.wide)
        text->data[start + strlen("mov")] = 'q';
}

static bool append_x86(struct disassembler *self, const uint8_t *code, uint64_t address,
                       const struct instruction *instruction, struct buffer *text)
{
    size_t start = text->length, length = instruction->length;
    if (x86_is_evex(code, length))
        return x86_append_vector(code, length, text);
    if (x86_append_vector(code, length, text) || append_x86_newcomer(code, length, text))
        return true;
    if (!append_by_capstone(self, code, address, instruction, text))
        return false;
    mend_wide_move(code, length, text, start);
    return true;
}

/* objdump lists `fwait` and the x87 instruction after it as one: `fnstcw` becomes `fstcw`. */
static bool append_waiting(struct disassembler *self, const uint8_t *code, size_t size,
                           uint64_t address, struct instruction *instruction, struct buffer *text)
{
    enum { FWAIT = 0x9b, FIRST_X87 = 0xd8, LAST_X87 = 0xdf, REX = 0x40 };
    size_t opcode = size > 2 && (code[1] & 0xf0) == REX ? 2 : 1, start = text->length;
    struct instruction next;
    if (size < 2 || code[0] != FWAIT || code[opcode] < FIRST_X87 || code[opcode] > LAST_X87 ||
        !self->set->decode(code + 1, size - 1, address + 1, &next) ||
        !append_by_capstone(self, code + 1, address + 1, &next, text))
        return false;
    *instruction = next;
    instruction->length++;
    if (starts_with(buffer_string(text) + start, "fn"))
        memmove(text->data + start + 1, text->data + start + 2, text->length-- - start - 2);
    return true;
}

static void append_bytes(const uint8_t *code, size_t length, struct buffer *text)
{
    for (size_t i = 0; i < length; i++)
        buffer_printf(text, "%s0x%02x", i ? ", " : ".byte ", code[i]);
}

static bool append_aarch64(struct disassembler *self, const uint8_t *code, uint64_t address,
                           const struct instruction *instruction, struct buffer *text)
{
    uint32_t word;
    memcpy(&word, code, sizeof(word));
    if (aarch64_append_text(word, text) ||
        append_by_capstone(self, code, address, instruction, text))
        return true;
    buffer_printf(text, ".inst 0x%08x", word);
    return false;
}

bool disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
                 uint64_t address, struct instruction *instruction, struct buffer *text)
{
    const struct instruction_set *set = disassembler->set;
    bool is_whole = set->decode(code, size, address, instruction);
    if (!is_whole)
        *instruction = (struct instruction){.length = (unsigned)MIN(set->alignment, size)};
    if (set == &instructions_aarch64 && size >= set->alignment)
        return append_aarch64(disassembler, code, address, instruction, text);
    if (is_whole && (append_waiting(disassembler, code, size, address, instruction, text) ||
                     append_x86(disassembler, code, address, instruction, text)))
        return true;
    append_bytes(code, instruction->length, text);
    return false;
}
