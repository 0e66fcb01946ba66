#include "unwind/stub.h"

enum { MAX_INSTRUCTIONS = 40, MAX_STORES = 8, MAX_FRAME_SIZE = 256 };

/* Where the value that a register now holds was, when the walk began. */
struct source {
    enum { SOURCE_UNTOUCHED, SOURCE_REGISTER, SOURCE_STACK, SOURCE_LOST } kind;
    int32_t place; /* a register, or an offset from the stack pointer */
};

struct walk {
    const struct architecture *architecture;
    int32_t moved; /* how far the stack pointer has come */
    struct source registers[REGISTER_COUNT];
    struct store {
        int32_t offset;
        struct source source;
    } stores[MAX_STORES];
    size_t store_count;
};

static struct source register_source(const struct walk *walk, unsigned number)
{
    struct source source = walk->registers[number];
    return source.kind == SOURCE_UNTOUCHED ? (struct source){SOURCE_REGISTER, (int32_t)number}
                                           : source;
}

static struct source stack_source(const struct walk *walk, int32_t offset)
{
    for (size_t i = walk->store_count; i-- > 0;)
        if (walk->stores[i].offset == offset)
            return walk->stores[i].source;
    return (struct source){SOURCE_STACK, offset};
}

static bool move(struct walk *walk, int32_t distance)
{
    int64_t moved = (int64_t)walk->moved + distance;
    walk->moved = (int32_t)moved;
    return moved >= -MAX_FRAME_SIZE && moved <= MAX_FRAME_SIZE;
}

static bool apply(struct walk *walk, const struct instruction *instruction)
{
    if (instruction->overwrites >> walk->architecture->stack_pointer & 1 ||
        !move(walk, instruction->move_before))
        return false;
    for (int i = 0; i < instruction->transfer_count; i++) {
        int32_t offset = walk->moved + instruction->transfer_offset + 8 * i;
        unsigned number = instruction->transfers[i];
        if (instruction->loads)
            walk->registers[number] = stack_source(walk, offset);
        else if (walk->store_count < MAX_STORES)
            walk->stores[walk->store_count++] =
                (struct store){offset, register_source(walk, number)};
        else
            return false;
    }
    for (uint64_t left = instruction->overwrites; left; left &= left - 1)
        walk->registers[__builtin_ctzll(left)].kind = SOURCE_LOST;
    return move(walk, instruction->move_after);
}

static bool row_at_return(struct walk *walk, struct unwind_row *row)
{
    const struct architecture *architecture = walk->architecture;
    unsigned returns = architecture->return_register;
    if (!architecture->has_link_register) {
        walk->registers[returns] = stack_source(walk, walk->moved);
        walk->moved += 8;
    }
    *row = row_from_register(architecture->stack_pointer, walk->moved, returns);
    for (unsigned i = 0; i < architecture->register_count; i++) {
        struct source source = register_source(walk, i);
        if (source.kind == SOURCE_STACK)
            row_add_rule(row, RULE_AT_CFA, i, source.place - walk->moved);
        else if (source.kind == SOURCE_LOST || source.place != (int32_t)i)
            row_add_rule(row, RULE_UNDEFINED, i, 0);
    }
    row->flags = ROW_INFERRED;
    const struct unwind_rule *rule = row_rule(row, returns);
    return walk->moved >= 0 && (!rule || rule->kind == RULE_AT_CFA);
}

/* Whether a row is that of a function's first instruction, so that a jump to it is a tail call. */
static bool has_no_frame(const struct architecture *architecture, const struct unwind_row *row)
{
    return row->cfa.kind == RULE_IS_REGISTER && row->cfa.number == architecture->stack_pointer &&
           row->cfa.value == (architecture->has_link_register ? 0 : 8);
}

bool stub_row(const struct architecture *architecture, struct code_reader *reader, uint64_t address,
              row_finder *find, void *context, struct unwind_row *row)
{
    struct walk walk = {.architecture = architecture};
    struct instruction instruction = {0};
    for (size_t count = 0; count < MAX_INSTRUCTIONS; count++) {
        const struct unwind_row *known = find(context, address);
        if (known)
            return instruction.kind == INSTRUCTION_JUMP && has_no_frame(architecture, known) &&
                   row_at_return(&walk, row);
        if (!architecture->decode(reader, address, &instruction) || !apply(&walk, &instruction))
            return false;
        uint64_t next = address + instruction.length;
        switch (instruction.kind) {
        case INSTRUCTION_RETURN:
            return row_at_return(&walk, row);
        case INSTRUCTION_JUMP:
            next = instruction.target;
            break;
        case INSTRUCTION_BRANCH:
            /* In such code a branch passes over something optional, on its way to the return. */
            if (instruction.target <= address)
                return false;
            if (!find(context, instruction.target))
                next = instruction.target;
            break;
        case INSTRUCTION_JUMP_REGISTER:
        case INSTRUCTION_TRAP:
            return false;
        default:
            break;
        }
        address = next;
    }
    return false;
}

uint64_t stub_entry_end(const struct architecture *architecture, struct code_reader *reader)
{
    /* Older linkers give every library an entry point: its first function, which calls nothing. */
    bool starts = !object_is_library(reader->object);
    uint64_t address = object_entry(reader->object);
    struct instruction instruction;
    for (size_t count = 0; address && count < MAX_INSTRUCTIONS; count++) {
        if (!architecture->decode(reader, address, &instruction))
            return starts ? address + 1 : 0;
        address += instruction.length;
        starts |= instruction.kind == INSTRUCTION_CALL;
        if (instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_CALL)
            break;
    }
    return starts ? address : 0;
}
