#include "model/handles.h"

struct error *handles_init(struct handles *handles, struct profile *profile)
{
    handles->profile = profile;
    TRY_ALLOC(vector_resize(&handles->stacks, 1) && vector_resize(&handles->threads, 1));
    TRY(profile_hold(profile, TABLE_STACKS, &handles->stacks));
    return profile_hold(profile, TABLE_THREADS, &handles->threads);
}

void handles_deinit(struct handles *handles)
{
    if (handles->profile) {
        profile_release(handles->profile, &handles->stacks);
        profile_release(handles->profile, &handles->threads);
    }
    vector_deinit(&handles->stacks);
    vector_deinit(&handles->threads);
    vector_deinit(&handles->unused);
}

struct error *handles_set(struct handles *handles, uint32_t *handle, uint32_t stack,
                          uint32_t thread)
{
    if (!*handle && handles->unused.count)
        *handle = handles->unused.items[--handles->unused.count];
    if (!*handle) {
        size_t count = handles->stacks.count + 1;
        /* The room to give it back is taken now, so that that can't fail. */
        TRY_ALLOC(vector_reserve(&handles->unused, count) &&
                  vector_resize(&handles->threads, count) &&
                  vector_resize(&handles->stacks, count));
        *handle = (uint32_t)count - 1;
    }
    handles->stacks.items[*handle] = stack;
    handles->threads.items[*handle] = thread;
    return NULL;
}

void handles_release(struct handles *handles, uint32_t *handle)
{
    if (!*handle)
        return;
    handles->stacks.items[*handle] = handles->threads.items[*handle] = 0;
    handles->unused.items[handles->unused.count++] = *handle;
    *handle = 0;
}
