#include "capture/places.h"

struct error *places_init(struct places *places, struct profile *profile)
{
    places->profile = profile;
    TRY_ALLOC(vector_resize(&places->stacks, 1) && vector_resize(&places->threads, 1));
    TRY(profile_hold(profile, TABLE_STACKS, &places->stacks));
    return profile_hold(profile, TABLE_THREADS, &places->threads);
}

void places_deinit(struct places *places)
{
    if (places->profile) {
        profile_release(places->profile, &places->stacks);
        profile_release(places->profile, &places->threads);
    }
    vector_deinit(&places->stacks);
    vector_deinit(&places->threads);
    vector_deinit(&places->unused);
}

struct error *places_set(struct places *places, uint32_t *place, uint32_t stack, uint32_t thread)
{
    if (!*place && places->unused.count)
        *place = places->unused.items[--places->unused.count];
    if (!*place) {
        size_t count = places->stacks.count + 1;
        /* The room to give it back is taken now, so that that can't fail. */
        TRY_ALLOC(vector_reserve(&places->unused, count) &&
                  vector_resize(&places->threads, count) && vector_resize(&places->stacks, count));
        *place = (uint32_t)count - 1;
    }
    places->stacks.items[*place] = stack;
    places->threads.items[*place] = thread;
    return NULL;
}

void places_release(struct places *places, uint32_t *place)
{
    if (!*place)
        return;
    places->stacks.items[*place] = places->threads.items[*place] = 0;
    places->unused.items[places->unused.count++] = *place;
    *place = 0;
}
