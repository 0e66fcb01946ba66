/* Follows the function's branches and jumps, and lists the returns that they reach. */
#include "capture/probe/exits.h"

#include "symbol/plt.h"
#include "unwind/table.h"

enum { MOST_INSTRUCTIONS = 20000, MOST_EXITS = 64 };

struct exit_search {
    struct object *object;
    struct unwind_table *table;
    struct plt plt;
    struct buffer callee; /* the name that a stub leads to */
    uint64_t resolver;    /* or the function that chooses where it leads */
    bool reached_memset;
    u64_vector ahead;
    struct map seen;
};

static void exit_search_deinit(struct exit_search *search)
{
    unwind_table_destroy(search->table);
    plt_deinit(&search->plt);
    buffer_deinit(&search->callee);
    vector_deinit(&search->ahead);
    map_deinit(&search->seen);
}

static struct error *follow_if_callee(void *context, const struct elf_function *function)
{
    struct exit_search *search = context;
    if (!string_equal(function->name, buffer_string(&search->callee)) &&
        function->address != search->resolver)
        return NULL;
    search->reached_memset |= string_equal(function->name, "memset");
    TRY_ALLOC(function->indirect || vector_push(&search->ahead, function->address));
    return NULL;
}

/* Sets `reached_memset`, which is no one function: each processor has its own. */
static struct error *follow_jump(struct exit_search *search, uint64_t target)
{
    struct plt_target stub;
    search->reached_memset = false;
    if (!plt_find(&search->plt, search->object, target, &stub)) {
        TRY_ALLOC(vector_push(&search->ahead, target));
        return NULL;
    }
    buffer_clear(&search->callee);
    search->resolver = stub.name_offset ? 0 : stub.resolver;
    if (stub.name_offset)
        object_append_string(search->object, stub.name_offset, &search->callee);
    search->reached_memset = string_equal(buffer_string(&search->callee), "memset");
    const char *table = object_has_section(search->object, ".dynsym") ? ".dynsym" : ".symtab";
    return elf_for_each_function(search->object, table, follow_if_callee, search);
}

/* What follows a call that never returns need not be code. */
static bool in_one_function(struct exit_search *search, uint64_t first, uint64_t second)
{
    uint64_t starts[2];
    return unwind_table_function_start(search->table, first, &starts[0]) &&
           unwind_table_function_start(search->table, second, &starts[1]) && starts[0] == starts[1];
}

static struct error *visit(struct exit_search *search, uint64_t address, function_exits *exits)
{
    struct instruction instruction;
    if (map_find(&search->seen, address) ||
        !code_decode(unwind_table_reader(search->table), address, &instruction))
        return NULL;
    TRY_ALLOC(map_set(&search->seen, address, 0));
    if (instruction.flow == FLOW_RETURN)
        TRY_ALLOC(vector_push(exits, (struct function_exit){address}));
    uint64_t next = address + instruction.length;
    if (instruction_goes_on(&instruction) && in_one_function(search, address, next))
        TRY_ALLOC(vector_push(&search->ahead, next));
    if (!instruction_jumps_directly(&instruction))
        return NULL;
    TRY(follow_jump(search, instruction.target));
    if (search->reached_memset && instruction.flow == FLOW_JUMP)
        TRY_ALLOC(vector_push(exits, (struct function_exit){address, true}));
    return NULL;
}

struct error *find_exits(const struct binary *binary, uint64_t function, function_exits *exits)
{
    cleanup(exit_search_deinit) struct exit_search search = {binary->object};
    TRY(unwind_table_create(binary->object, &search.table));
    TRY_ALLOC(vector_push(&search.ahead, function));
    size_t most = exits->count + MOST_EXITS;
    while (search.ahead.count && search.seen.count < MOST_INSTRUCTIONS && exits->count < most)
        TRY(visit(&search, search.ahead.items[--search.ahead.count], exits));
    return NULL;
}
