#include "runtime/needless_names.h"

#include "runtime/runtime.h"

struct error *needless_names_init(struct needless_names *names, const struct profile *profile)
{
    TRY_ALLOC(names->by_stack = calloc(profile->stacks.count, sizeof(bool)));
    TRY_ALLOC(names->by_location = calloc(profile->locations.count, sizeof(bool)));
    if (!runtime_mark_script_stacks(profile, names->by_stack))
        return NULL;
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];
        const struct frame *frame = &profile->frames.items[location->first_frame];
        names->by_location[id] = location->frame_count &&
                                 (frame->flags & (FRAME_UNNAMED | FRAME_SCRIPT)) == FRAME_UNNAMED &&
                                 runtime_is_dispatch(profile_module_name(profile, location->module),
                                                     profile_string(profile, frame->name), frame);
    }
    return NULL;
}

void needless_names_deinit(struct needless_names *names)
{
    free(names->by_stack);
    free(names->by_location);
}
