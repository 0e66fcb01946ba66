#include "capture/event/tail_calls.h"

#include "symbol/code_file.h"
#include "unwind/table.h"

enum { NEAREST_FRAMES = 6, MOST_KERNEL_FRAMES = 128 };

void tail_calls_deinit(struct tail_calls *calls)
{
    map_deinit(&calls->restored);
    buffer_deinit(&calls->name);
}

/* Sets *MISSING to a location for the function that CALLER called, unless CALLEE lies in that. */
static struct error *find_missing(struct tail_calls *calls, struct location caller,
                                  struct location callee, uint32_t *missing)
{
    struct profile *profile = calls->recording->profile;
    struct code_file *file;
    uint64_t address, target = 0, start, end;
    *missing = 0;
    TRY(ingest_find_code(calls->recording->ingest, &caller, &file, &address));
    struct unwind_table *table = file && callee.has_address ? code_file_unwind_table(file) : NULL;
    if (!table || !unwind_table_follows_call(table, address + 1, &target) || !target ||
        !code_file_function_range(file, target, &start, &end))
        return NULL;
    uint64_t bias = address - caller.address;
    buffer_clear(&calls->name);
    /* Without a name, a stub that leads to a library can't be told from a function. */
    if ((callee.module == caller.module && callee.address + bias - start < end - start) ||
        !code_file_append_name(file, target, &calls->name) ||
        ends_with(buffer_string(&calls->name), "@plt"))
        return NULL;
    struct frame frame = {profile_intern_string(profile, buffer_string(&calls->name)),
                          .kind = profile->modules.items[caller.module].kind};
    *missing = profile_intern_named(profile, caller.module, &frame, 1);
    return buffer_check(&calls->name);
}

struct error *restore_tail_calls(struct tail_calls *calls, uint32_t *stack)
{
    struct profile *profile = calls->recording->profile;
    if (calls->epoch != profile->epoch)
        map_deinit(&calls->restored);
    calls->epoch = profile->epoch;
    const uint64_t *known = map_find(&calls->restored, *stack);
    if (known) {
        *stack = (uint32_t)*known;
        return NULL;
    }
    uint32_t locations[MOST_KERNEL_FRAMES + NEAREST_FRAMES], count = 0, in_kernel = 0,
                                                             result = *stack;
    for (; result && count < MIN(in_kernel, MOST_KERNEL_FRAMES) + NEAREST_FRAMES;
         result = profile->stacks.items[result].parent) {
        uint32_t location = locations[count++] = profile->stacks.items[result].location;
        in_kernel +=
            profile->modules.items[profile->locations.items[location].module].kind == FRAME_KERNEL;
    }
    while (count--) {
        uint32_t missing = 0;
        result = profile_intern_stack(profile, result, locations[count]);
        if (count > in_kernel)
            TRY(find_missing(calls, profile->locations.items[locations[count]],
                             profile->locations.items[locations[count - 1]], &missing));
        if (missing)
            result = profile_intern_stack(profile, result, missing);
    }
    TRY_ALLOC(map_set(&calls->restored, *stack, result));
    *stack = result;
    return NULL;
}
