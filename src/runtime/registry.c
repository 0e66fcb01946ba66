#include "runtime/hotspot/hotspot.h"
#include "runtime/python/python.h"
#include "runtime/v8/v8.h"

static const struct runtime_type *const runtimes[] = {
    &python_runtime,
    &v8_runtime,
    &hotspot_runtime,
    NULL,
};

struct error *runtime_recognize(struct object *object, struct unwind_table *table,
                                struct runtime_file **result)
{
    *result = NULL;
    for (const struct runtime_type *const *type = runtimes; *type && !*result; type++) {
        TRY((*type)->recognize(object, table, result));
        if (*result)
            (*result)->type = *type;
    }
    return NULL;
}

void runtime_file_destroy(struct runtime_file *file)
{
    if (file)
        file->type->destroy_file(file);
}

struct runtime_process *runtime_process_create(struct runtime_process common)
{
    struct runtime_process *process = calloc(1, common.file->type->process_size);
    if (process)
        *process = common;
    return process;
}

void runtime_process_destroy(struct runtime_process *process)
{
    if (process)
        process->file->type->deinit_process(process);
    free(process);
}

bool runtime_is_dispatch(const char *module, const char *name, const struct frame *frame)
{
    for (const struct runtime_type *const *type = runtimes; *type; type++)
        if ((*type)->is_dispatch(module, name, frame))
            return true;
    return false;
}

bool runtime_mark_script_stacks(const struct profile *profile, bool *by_stack)
{
    const struct frame *frames = profile->frames.items;
    bool any = false;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        const struct location *location = &profile->locations.items[stack->location];
        by_stack[id] =
            by_stack[stack->parent] ||
            (location->frame_count && frames[location->first_frame].flags & FRAME_SCRIPT);
        any |= by_stack[id];
    }
    return any;
}
