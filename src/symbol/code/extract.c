#include "symbol/code/extract.h"

#include "machine/instruction.h"

#include <inttypes.h>

/* An address that needs a name. */
struct wanted {
    uint64_t address;
    bool is_slot; /* it holds a function's address */
};

typedef VECTOR(struct wanted) wanted_vector;

static int compare_wanted(const void *a, const void *b)
{
    return COMPARE(((const struct wanted *)a)->address, ((const struct wanted *)b)->address);
}

static struct error *find_targets(const struct function_code *code, wanted_vector *targets)
{
    const struct instruction_set *set = instruction_set_find(code->machine);
    for (size_t at = 0; at < code->size;) {
        struct instruction instruction;
        if (!set->decode(code->bytes + at, code->size - at, code->address + at, &instruction)) {
            at += set->alignment;
            continue;
        }
        at += instruction.length;
        if (instruction.flow != FLOW_CALL && instruction.flow != FLOW_JUMP &&
            instruction.flow != FLOW_BRANCH)
            continue;
        uint64_t address = instruction.is_indirect ? instruction.reference : instruction.target;
        if (address && address - code->address >= code->size)
            TRY_ALLOC(vector_push(targets, (struct wanted){address, instruction.is_indirect}));
    }
    vector_sort(targets, compare_wanted);
    return NULL;
}

static bool append_target_name(struct code_file *file, struct wanted target, struct buffer *name)
{
    if (target.is_slot)
        return code_file_append_slot_name(file, target.address, name);
    cleanup(source_frames_deinit) struct source_frames found = {0};
    if (file->go && go_table_find(file->go, target.address, &found) && found.frames.count)
        buffer_append_string(name, source_frames_text(&found, found.frames.items[0].name));
    else if (!code_file_append_name(file, target.address, name))
        return false;
    uint64_t start, end;
    if (code_file_function_range(file, target.address, &start, &end) && start != target.address)
        buffer_printf(name, "+0x%" PRIx64, target.address - start);
    return true;
}

static struct error *name_targets(struct code_file *file, struct function_code *code)
{
    cleanup_vector wanted_vector targets = {0};
    cleanup_buffer struct buffer name = {0};
    TRY(find_targets(code, &targets));
    vector_for_each (target, &targets) {
        buffer_clear(&name);
        if ((target == targets.items || target->address != target[-1].address) &&
            append_target_name(file, *target, &name))
            TRY_ALLOC(
                function_code_add_target(code, target->address, buffer_string(&name), name.length));
    }
    return buffer_check(&name);
}

/* A symbol may claim any size, so the bytes must be shown to be code, and none of the data. */
static bool find_code_offset(const struct object *object, uint64_t address, uint64_t size,
                             uint64_t *offset)
{
    vector_for_each (segment, &object->segments) {
        uint64_t into = address - segment->address;
        if (segment->type == PT_LOAD && segment->flags & PF_X && into < segment->file_size &&
            size <= segment->file_size - into) {
            *offset = segment->offset + into;
            return true;
        }
    }
    return false;
}

/* A debug file has the addresses of the code, but not its bytes. */
static bool lacks_code(const struct object *object)
{
    vector_for_each (section, &object->sections)
        if (section->flags & SHF_EXECINSTR && section->type == SHT_NOBITS)
            return true;
    return false;
}

struct error *function_code_extract(struct code_file *file, const struct module *module,
                                    uint64_t address, struct function_code **result)
{
    const struct object *object = file->object;
    uint64_t start, end, offset;
    if (!object->wide || !instruction_set_find(object->machine) || lacks_code(object) ||
        !code_file_function_range(file, address, &start, &end) || address < start ||
        address >= end || end - start > KEPT_FUNCTION_BYTES ||
        !find_code_offset(object, start, end - start, &offset))
        return NULL;
    cleanup(function_code_destroy_pointer) struct function_code *code =
        function_code_create(end - start);
    TRY_ALLOC(code);
    code->machine = object->machine;
    code->build = module_build(module);
    code->start = module->virtual_addresses ? start : offset;
    code->address = start;
    if (!object_copy(object, offset, code->bytes, code->size))
        return NULL;
    TRY(name_targets(file, code));
    *result = TAKE(code);
    return NULL;
}
