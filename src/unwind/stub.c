#include "unwind/stub.h"

enum { MAX_INSTRUCTIONS = 40, MAX_STORES = 8, MAX_FRAME_SIZE = 256 };
enum { MAX_SEARCHED = 256, MAX_UNTRIED = 24 };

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

struct search {
    struct code_reader *reader;
    row_finder *find;
    void *context;
    uint64_t seen[MAX_SEARCHED];
    struct way {
        struct walk walk;
        uint64_t address;
    } untried[MAX_UNTRIED];
    size_t seen_count, untried_count;
};

static bool visit(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == address)
            return false;
    if (search->seen_count == MAX_SEARCHED || search->find(search->context, address))
        return false;
    search->seen[search->seen_count++] = address;
    return true;
}

/*
 * Whether WAY comes to a return. It never goes past a call, which may not return and be followed by
 * another function's code. The branches that it passes are kept for later.
 */
static bool leads_to_return(struct search *search, struct way *way)
{
    struct instruction instruction;
    while (visit(search, way->address) &&
           way->walk.architecture->decode(search->reader, way->address, &instruction) &&
           apply(&way->walk, &instruction)) {
        enum instruction_kind kind = instruction.kind;
        if (kind != INSTRUCTION_PLAIN && kind != INSTRUCTION_BRANCH && kind != INSTRUCTION_JUMP)
            return kind == INSTRUCTION_RETURN;
        if (kind == INSTRUCTION_BRANCH && search->untried_count < MAX_UNTRIED)
            search->untried[search->untried_count++] = (struct way){way->walk, instruction.target};
        way->address =
            kind == INSTRUCTION_JUMP ? instruction.target : way->address + instruction.length;
    }
    return false;
}

/* Tries each way out of loops and branches; all that reach a return give the same row. */
static bool search_leaf(struct search *search, struct way way, struct unwind_row *row)
{
    while (!leads_to_return(search, &way)) {
        if (!search->untried_count)
            return false;
        way = search->untried[--search->untried_count];
    }
    return row_at_return(&way.walk, row);
}

static bool follow_stub(const struct architecture *architecture, struct code_reader *reader,
                        uint64_t address, row_finder *find, void *context, struct unwind_row *row)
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

bool stub_row(const struct architecture *architecture, struct code_reader *reader, uint64_t address,
              row_finder *find, void *context, struct unwind_row *row)
{
    if (follow_stub(architecture, reader, address, find, context, row))
        return true;
    /* With a link register, a leaf leaves no trace on the stack for any other method to find. */
    struct search search = {reader, find, context};
    return architecture->has_link_register &&
           search_leaf(&search, (struct way){{.architecture = architecture}, address}, row);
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
