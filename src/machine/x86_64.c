/* What an x86-64 instruction does, from the fields that x86_encoding.c finds. */
#include "machine/instruction.h"
#include "machine/registers.h"
#include "machine/x86_encoding.h"

/* DWARF numbers, by the numbers that instructions use. */
static const uint8_t dwarf_numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                        R8,  R9,  R10, R11, R12, R13, R14, R15};

/*
 * The general registers that each opcode writes, in rows of 16. A capital writes one byte.
 *
 *   r  `reg`       m  `rm`          x  both            g  it depends on the rest of the opcode
 *   a  rax         d  rax and rdx   c  rcx             s  rax, rcx, rsi and rdi
 *   .  none        *  rax, rbx, rcx and rdx
 */
static const char plain_results[] = "MmRraa..MmRraa.."
                                    "MmRraa..MmRraa.."
                                    "MmRraa..MmRraa.."
                                    "MmRraa.........."
                                    "................"
                                    "........mmmmmmmm"
                                    "...r.....r.rssss"
                                    "................"
                                    "gg.g..XxMmRrmr.m"
                                    "ggggggggad.....a"
                                    "aa..ssss..ssssss"
                                    "MMMMMMMMmmmmmmmm"
                                    "Mm....Mm........"
                                    "MmMm...a.......g"
                                    "ccc.aa......aa.."
                                    "......gg......gg";
static const char results_after_0f[] = "mgrr............"
                                       "..............g."
                                       "mm..........gg.."
                                       ".ddd............"
                                       "rrrrrrrrrrrrrrrr"
                                       "r..............."
                                       "................"
                                       "........gg....g."
                                       "................"
                                       "MMMMMMMMMMMMMMMM"
                                       "..*.mm.....mmmgr"
                                       "ggrmrrrrr.gmrrrr"
                                       "Xx...r.gmmmmmmmm"
                                       ".......r........"
                                       "................"
                                       "................";

/* The same letters, for the opcodes marked g. */
static int plain_group_result(const struct x86_fields *fields)
{
    unsigned extension = fields->reg & 7;
    int operand = fields->opcode & 1 ? 'm' : 'M';
    switch (fields->opcode) {
    case 0x80 ... 0x83: /* the last is cmp */
        return extension == 7 ? '.' : operand;
    case 0x90 ... 0x97: /* xchg with rax */
        return fields->rm ? 'e' : '.';
    case 0xdf: /* fnstsw */
        return extension == 4 && !fields->in_memory ? 'a' : '.';
    case 0xf6: /* test; not and neg; mul and div */
    case 0xf7:
        return extension < 2 ? '.' : extension < 4 ? operand : 'd';
    default: /* inc and dec */
        return extension < 2 ? operand : '.';
    }
}

static int group_result_after_0f(const struct x86_fields *fields)
{
    unsigned extension = fields->reg & 7;
    switch (fields->opcode) {
    case 0x01: /* xgetbv, rdtscp, rdpkru */
        return fields->in_memory ? '.' : 'D';
    case 0x1e: /* rdssp */
        return fields->has_f3 && extension == 1 ? 'm' : '.';
    case 0x7e: /* movd and movq */
        return fields->has_f3 ? '.' : 'm';
    case 0xae: /* rdfsbase, rdgsbase */
        return fields->has_f3 && extension < 2 ? 'm' : '.';
    case 0xb0: /* cmpxchg */
    case 0xb1:
        return fields->opcode & 1 ? 'e' : 'E';
    case 0xba: /* bt; bts, btr and btc */
        return extension == 4 ? '.' : 'm';
    case 0xc7: /* cmpxchg16b; rdrand */
        return fields->in_memory ? 'd' : 'm';
    default: /* conversions to an integer */
        return fields->has_f2 || fields->has_f3 ? 'r' : '.';
    }
}

/* Also e, for `rm` and rax; v, for `vex_register`; w, for that and `reg`; D, for d and rcx. */
static int result_of(const struct x86_fields *fields)
{
    unsigned opcode = fields->opcode;
    switch (fields->map) {
    case MAP_PLAIN:
        return plain_results[opcode] == 'g' ? plain_group_result(fields) : plain_results[opcode];
    case MAP_0F:
        /* With VEX, the rows of cmov and set hold the instructions for mask registers. */
        if (fields->has_vex && (opcode >> 4 == 4 || opcode >> 4 == 9))
            return opcode == 0x93 ? 'r' : '.';
        return results_after_0f[opcode] == 'g' ? group_result_after_0f(fields)
                                               : results_after_0f[opcode];
    case MAP_0F38: /* movbe, crc32, adcx and the bit manipulations */
        if (fields->has_vex && (opcode == 0xf3 || opcode == 0xf6))
            return opcode == 0xf3 ? 'v' : 'w';
        return opcode >> 3 == 0xf0 >> 3 && (opcode != 0xf1 || fields->has_f2) ? 'r' : '.';
    case MAP_0F3A: /* pextr, pcmpistri, rorx */
        if (opcode >= 0x14 && opcode <= 0x17)
            return 'm';
        return opcode == 0x61 || opcode == 0x63 ? 'c' : opcode == 0xf0 ? 'r' : '.';
    default:
        return '.';
    }
}

/* Without REX, bytes 4 to 7 are ah, ch, dh and bh. */
static uint64_t operand_bit(const struct x86_fields *fields, unsigned number, bool is_byte)
{
    return register_bit(dwarf_numbers[is_byte && !fields->has_rex ? number & 3 : number]);
}

static uint64_t overwritten(const struct x86_fields *fields)
{
    int result = result_of(fields);
    uint64_t reg = operand_bit(fields, fields->reg, result < 'a');
    uint64_t rm = fields->in_memory ? 0 : operand_bit(fields, fields->rm, result < 'a');
    switch (result) {
    case 'r':
    case 'R':
        return reg;
    case 'm':
    case 'M':
        return rm;
    case 'x':
    case 'X':
        return reg | rm;
    case 'e':
    case 'E':
        return rm | 1 << RAX;
    case 'v':
    case 'w':
        return operand_bit(fields, fields->vex_register, false) | (result == 'w' ? reg : 0);
    case 'a':
        return 1 << RAX;
    case 'c':
        return 1 << RCX;
    case 'd':
        return 1 << RAX | 1 << RDX;
    case 'D':
        return 1 << RAX | 1 << RDX | 1 << RCX;
    case 's':
        return 1 << RAX | 1 << RCX | 1 << RSI | 1 << RDI;
    case '*':
        return 1 << RAX | 1 << RBX | 1 << RCX | 1 << RDX;
    default:
        return 0;
    }
}

/* Whether the operand is memory at a register plus a constant. */
static bool has_simple_address(const struct x86_fields *fields)
{
    return fields->in_memory && fields->has_base && !fields->has_index && !fields->has_odd_address;
}

/* Describes the instruction's result by one effect, in place of an overwrite. */
static void describe(struct instruction *instruction, enum effect_kind kind, unsigned subject,
                     unsigned base, int64_t amount)
{
    instruction_add_effect(instruction, kind, subject, base, amount);
    instruction->overwrites = 0;
}

/* NO_REGISTER stands for a value that is not described. */
static void describe_push(const struct x86_fields *fields, unsigned pushed,
                          struct instruction *instruction)
{
    int size = fields->has_66 && !fields->wide ? 2 : 8;
    if (size == 8)
        instruction_add_effect(instruction, EFFECT_STORE, pushed, RSP, -size);
    instruction_add_effect(instruction, EFFECT_SET, RSP, RSP, -size);
}

static void describe_pop(const struct x86_fields *fields, struct instruction *instruction)
{
    int size = fields->has_66 && !fields->wide ? 2 : 8;
    unsigned rm = dwarf_numbers[fields->rm];
    bool to_register = !fields->in_memory && rm != RSP && instruction->overwrites;
    if (size == 8 && (to_register || has_simple_address(fields)))
        describe(instruction, EFFECT_LOAD, to_register ? rm : SCRATCH_REGISTER, RSP, 0);
    instruction_add_effect(instruction, EFFECT_SET, RSP, RSP, size);
    if (size == 8 && has_simple_address(fields))
        instruction_add_effect(instruction, EFFECT_STORE, SCRATCH_REGISTER, rm,
                               fields->displacement);
}

static void describe_stack(const struct x86_fields *fields, struct instruction *instruction)
{
    unsigned rm = dwarf_numbers[fields->rm];
    switch (fields->opcode) {
    case 0x50 ... 0x57:
        describe_push(fields, rm, instruction);
        break;
    case 0x68:
    case 0x6a:
        instruction_add_effect(instruction, EFFECT_SET, SCRATCH_REGISTER, NO_REGISTER,
                               fields->immediate);
        describe_push(fields, SCRATCH_REGISTER, instruction);
        break;
    case 0x9c: /* pushf */
        describe_push(fields, NO_REGISTER, instruction);
        break;
    case 0xff:
        if ((fields->reg & 7) != 6)
            break;
        if (has_simple_address(fields))
            describe(instruction, EFFECT_LOAD, SCRATCH_REGISTER, rm, fields->displacement);
        rm = has_simple_address(fields) ? SCRATCH_REGISTER : fields->in_memory ? NO_REGISTER : rm;
        describe_push(fields, rm, instruction);
        break;
    case 0x58 ... 0x5f:
    case 0x8f:
    case 0x9d: /* popf */
        describe_pop(fields, instruction);
        break;
    case 0xc2: /* a return that pops arguments too: as if its address were moved past them */
        instruction_add_effect(instruction, EFFECT_LOAD, SCRATCH_REGISTER, RSP, 0);
        instruction_add_effect(instruction, EFFECT_SET, RSP, RSP, (uint16_t)fields->immediate);
        instruction_add_effect(instruction, EFFECT_STORE, SCRATCH_REGISTER, RSP, 0);
        break;
    case 0xc8: /* enter, which compilers don't use */
        instruction->overwrites = 1 << RSP | 1 << RBP;
        break;
    case 0xc9: /* leave */
        instruction_add_effect(instruction, EFFECT_SET, RSP, RBP, 8);
        instruction_add_effect(instruction, EFFECT_LOAD, RBP, RBP, 0);
        break;
    default:
        break;
    }
}

/* Moves and sums of 64 bits, between two registers or a register and a constant. */
static void describe_arithmetic(const struct x86_fields *fields, struct instruction *instruction)
{
    enum { ADD = 0, SUB = 5 };
    unsigned reg = dwarf_numbers[fields->reg], rm = dwarf_numbers[fields->rm];
    unsigned to = fields->opcode & 2 ? reg : rm, from = fields->opcode & 2 ? rm : reg;
    unsigned extension = fields->reg & 7;
    switch (fields->opcode) {
    case 0x01:
    case 0x03:
        describe(instruction, EFFECT_ADD, to, to, from);
        break;
    case 0x29:
    case 0x2b:
        describe(instruction, EFFECT_SUBTRACT, to, to, from);
        break;
    case 0x39:
    case 0x3b:
        describe(instruction, EFFECT_COMPARE, to, from, 0);
        break;
    case 0x81:
    case 0x83:
        if (extension == ADD || extension == SUB)
            describe(instruction, EFFECT_SET, rm, rm,
                     extension == ADD ? fields->immediate : -fields->immediate);
        break;
    case 0x89:
    case 0x8b:
        describe(instruction, EFFECT_SET, to, from, 0);
        break;
    default:
        break;
    }
}

static void describe_data(const struct x86_fields *fields, struct instruction *instruction)
{
    unsigned reg = dwarf_numbers[fields->reg], rm = dwarf_numbers[fields->rm];
    unsigned opcode = fields->opcode;
    bool whole_register = !fields->in_memory && (fields->wide || !fields->has_66);
    if (whole_register && (opcode >> 3 == 0xb8 >> 3 || (opcode == 0xc7 && !(fields->reg & 7))))
        describe(instruction, EFFECT_SET, rm, NO_REGISTER,
                 fields->wide ? fields->immediate : (uint32_t)fields->immediate);
    else if (whole_register && (opcode == 0x31 || opcode == 0x33) && reg == rm)
        describe(instruction, EFFECT_SET, rm, NO_REGISTER, 0);
    else if (fields->wide && !fields->in_memory)
        describe_arithmetic(fields, instruction);
    else if (fields->wide && opcode == 0x8d && fields->from_rip)
        describe(instruction, EFFECT_SET, reg, NO_REGISTER, (int64_t)instruction->reference);
    else if (fields->wide && has_simple_address(fields) && opcode == 0x8d)
        describe(instruction, EFFECT_SET, reg, rm, fields->displacement);
    else if (fields->wide && has_simple_address(fields) && (opcode == 0x89 || opcode == 0x8b))
        describe(instruction, opcode == 0x89 ? EFFECT_STORE : EFFECT_LOAD, reg, rm,
                 fields->displacement);
}

static enum flow plain_flow(const struct x86_fields *fields)
{
    static const enum flow indirect[8] = {[2] = FLOW_CALL, FLOW_CALL, FLOW_JUMP, FLOW_JUMP};
    switch (fields->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3: /* loop, jrcxz */
        return FLOW_BRANCH;
    case 0xc7: /* xbegin */
        return (fields->reg & 7) == 7 ? FLOW_BRANCH : FLOW_NEXT;
    case 0xe8:
        return FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return FLOW_JUMP;
    case 0xff:
        return indirect[fields->reg & 7];
    case 0xc2:
    case 0xc3:
        return FLOW_RETURN;
    case 0xca: /* far returns */
    case 0xcb:
    case 0xcf:
    case 0xcc: /* int3, int1, hlt */
    case 0xf1:
    case 0xf4:
        return FLOW_TRAP;
    default:
        return FLOW_NEXT;
    }
}

static enum flow flow_of(const struct x86_fields *fields)
{
    unsigned opcode = fields->opcode;
    if (fields->map == MAP_PLAIN)
        return plain_flow(fields);
    if (fields->map != MAP_0F || fields->has_vex)
        return FLOW_NEXT;
    if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff) /* ud2, ud1, ud0 */
        return FLOW_TRAP;
    return opcode >> 4 == 8 ? FLOW_BRANCH : FLOW_NEXT;
}

static void describe_flow(const struct x86_fields *fields, uint64_t next,
                          struct instruction *instruction)
{
    enum flow flow = instruction->flow = flow_of(fields);
    if (flow == FLOW_NEXT || flow == FLOW_RETURN || flow == FLOW_TRAP)
        return;
    instruction->is_indirect = fields->opcode == 0xff;
    instruction->is_linker_jump = flow == FLOW_JUMP && fields->from_rip;
    instruction->target = instruction->is_indirect ? 0 : next + (uint64_t)fields->immediate;
    if (flow == FLOW_BRANCH && (fields->opcode & 14) == 4)
        instruction->condition = fields->opcode & 1 ? IF_NOT_EQUAL : IF_EQUAL;
}

static bool decode(const uint8_t *code, size_t size, uint64_t address,
                   struct instruction *instruction)
{
    struct x86_fields fields;
    /* Two zeros are `add %al, (%rax)`, which is never meant. */
    if (!x86_split(code, size, &fields) || (!code[0] && !code[1]))
        return false;
    uint64_t next = address + fields.length;
    *instruction = (struct instruction){
        .length = fields.length,
        .reference = fields.from_rip ? next + (uint64_t)fields.displacement : 0,
        .overwrites = overwritten(&fields),
    };
    describe_flow(&fields, next, instruction);
    unsigned opcode = fields.opcode;
    if (fields.map == MAP_PLAIN) {
        instruction->is_padding =
            opcode == 0xcc || (opcode == 0x90 && !fields.rm && !fields.has_f3);
        instruction->reads_table = fields.has_index && opcode != 0x8d;
        describe_stack(&fields, instruction);
        if (!instruction->effect_count)
            describe_data(&fields, instruction);
    } else if (fields.map == MAP_0F && !fields.has_vex) {
        instruction->is_padding = opcode == 0x1f;
        instruction->is_system_call = opcode == 0x05;
        if (instruction->is_system_call)
            instruction->overwrites = 1 << RAX | 1 << RCX | 1 << R11;
        if ((opcode & 0xf6) == 0xa0) /* push and pop of fs and gs */
            instruction_add_effect(instruction, EFFECT_SET, RSP, RSP, opcode & 1 ? 8 : -8);
    }
    return true;
}

const struct instruction_set instructions_x86_64 = {
    .alignment = 1,
    .stack_pointer = RSP,
    .link_register = NO_REGISTER,
    .preserved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .decode = decode,
};
