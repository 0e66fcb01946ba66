#include "capture/memory/origins.h"

static uint64_t ids_of(const struct origins *origins, uint32_t origin)
{
    return pack_pair(origins->handles.stacks.items[origin], origins->handles.threads.items[origin]);
}

static struct error *follow_compaction(void *context)
{
    struct origins *origins = context;
    map_deinit(&origins->by_ids);
    for (uint32_t origin = 1; origin < origins->references.count; origin++)
        if (origins->references.items[origin])
            TRY_ALLOC(map_set(&origins->by_ids, ids_of(origins, origin), origin));
    return NULL;
}

struct error *origins_init(struct origins *origins, struct profile *profile)
{
    TRY(handles_init(&origins->handles, profile));
    return profile_watch(profile, follow_compaction, origins);
}

void origins_deinit(struct origins *origins)
{
    map_deinit(&origins->by_ids);
    vector_deinit(&origins->references);
    if (origins->handles.profile)
        profile_release(origins->handles.profile, origins);
    handles_deinit(&origins->handles);
}

struct error *origins_take(struct origins *origins, uint32_t stack, uint32_t thread,
                           uint32_t *origin)
{
    uint64_t *known = map_insert(&origins->by_ids, pack_pair(stack, thread));
    TRY_ALLOC(known);
    uint32_t handle = (uint32_t)*known;
    TRY(handles_set(&origins->handles, &handle, stack, thread));
    TRY_ALLOC(vector_resize(&origins->references, origins->handles.stacks.count));
    *known = *origin = handle;
    origins_retain(origins, handle);
    return NULL;
}

void origins_release(struct origins *origins, uint32_t origin)
{
    if (!origin || --origins->references.items[origin])
        return;
    map_remove(&origins->by_ids, ids_of(origins, origin));
    handles_release(&origins->handles, &origin);
}
