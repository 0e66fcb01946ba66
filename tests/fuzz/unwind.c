/* The input is an ELF file, and also the stack that is unwound through it. */
#include "base/cursor.h"
#include "fuzz.h"
#include "unwind/unwinder.h"

enum { STACK_ADDRESS = 0x100000, PLACES = 96, MAX_DEPTH = 64 };

struct process {
    struct unwind_table *table;
    struct code found;
};

static const struct code *find_code(void *context, uint64_t address)
{
    struct process *process = context;
    process->found = (struct code){address >> 63 ? CODE_GENERATED : CODE_UNMAPPED};
    if (address < STACK_ADDRESS * 16)
        process->found =
            (struct code){CODE_FILE, process->table, 0, unwind_table_row(process->table, address)};
    return &process->found;
}

static void unwind_everywhere(struct object *object, struct process *process, const uint8_t *data,
                              size_t size)
{
    uint64_t chain[8], start;
    struct cursor words = cursor_over(data + size / 2, size - size / 2);
    for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
        chain[i] = cursor_u64(&words);
    struct unwind_request request = {.architecture = architecture_find(object_machine(object)),
                                     .stack = {data, size, STACK_ADDRESS},
                                     .chain = chain,
                                     .chain_depth = ARRAY_SIZE(chain),
                                     .max_depth = MAX_DEPTH,
                                     .find_code = find_code,
                                     .context = process};
    struct unwind_history history = {0};
    struct unwind_result result;
    for (uint64_t place = 0; request.architecture && place < PLACES; place++) {
        uint64_t pc = object_entry(object) + 4 * place;
        for (unsigned i = 0; i < REGISTER_PC; i++)
            register_assign(&request.registers, i, STACK_ADDRESS + 8 * (place + i));
        register_assign(&request.registers, REGISTER_PC, pc);
        request.jit = (enum jit_frames)(place % 4);
        request.code_version = 1 + request.jit;
        if (unwind(&request, &history, &result) && (!result.count || result.count > MAX_DEPTH))
            abort();
        if (unwind_table_function_start(process->table, pc, &start) && start > pc)
            abort();
    }
    unwind_history_deinit(&history);
}

void fuzz_unwind(const uint8_t *data, size_t size)
{
    cleanup(object_destroy_pointer) struct object *object = NULL;
    struct process process = {0};
    error_destroy(object_from_memory(data, size, "input", &object));
    if (object)
        error_destroy(unwind_table_create(object, &process.table));
    if (process.table)
        unwind_everywhere(object, &process, data, size);
    unwind_table_destroy(process.table);
}
