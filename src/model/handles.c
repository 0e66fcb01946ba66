#include "model/handles.h"

static bool resize(struct handles *handles, size_t count)
{
    /* The room to give a handle back is taken now, so that that can't fail. */
    return vector_reserve(&handles->unused, count) && vector_resize(&handles->modules, count) &&
           vector_resize(&handles->labels, count) && vector_resize(&handles->threads, count) &&
           vector_resize(&handles->stacks, count);
}

struct error *handles_init(struct handles *handles, struct profile *profile)
{
    handles->profile = profile;
    TRY_ALLOC(resize(handles, 1));
    TRY(profile_hold(profile, TABLE_STACKS, &handles->stacks));
    TRY(profile_hold(profile, TABLE_THREADS, &handles->threads));
    TRY(profile_hold(profile, TABLE_LABELS, &handles->labels));
    return profile_hold(profile, TABLE_MODULES, &handles->modules);
}

void handles_deinit(struct handles *handles)
{
    u32_vector *held[] = {&handles->stacks, &handles->threads, &handles->labels, &handles->modules};
    for (size_t i = 0; handles->profile && i < ARRAY_SIZE(held); i++) {
        profile_release(handles->profile, held[i]);
        vector_deinit(held[i]);
    }
    vector_deinit(&handles->unused);
}

struct error *handles_take(struct handles *handles, uint32_t *handle)
{
    if (!*handle && handles->unused.count)
        *handle = handles->unused.items[--handles->unused.count];
    if (!*handle) {
        TRY_ALLOC(resize(handles, handles->stacks.count + 1));
        *handle = (uint32_t)handles->stacks.count - 1;
    }
    return NULL;
}

struct error *handles_set(struct handles *handles, uint32_t *handle, uint32_t stack,
                          uint32_t thread)
{
    TRY(handles_take(handles, handle));
    handles->stacks.items[*handle] = stack;
    handles->threads.items[*handle] = thread;
    return NULL;
}

void handles_release(struct handles *handles, uint32_t *handle)
{
    if (!*handle)
        return;
    handles->stacks.items[*handle] = handles->threads.items[*handle] = 0;
    handles->labels.items[*handle] = handles->modules.items[*handle] = 0;
    handles->unused.items[handles->unused.count++] = *handle;
    *handle = 0;
}
