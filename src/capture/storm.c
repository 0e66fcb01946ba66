#include "capture/storm.h"

struct error *storm_init(struct storm *storm, struct profile *profile)
{
    return handles_init(&storm->handles, profile);
}

void storm_deinit(struct storm *storm)
{
    handles_deinit(&storm->handles);
    map_deinit(&storm->sites);
    map_deinit(&storm->older_sites);
}

struct error *storm_take(struct storm *storm, struct collector *collector,
                         struct occurrence *occurrence)
{
    uint64_t key = occurrence->message->site;
    uint64_t *site = map_find(&storm->sites, key) ?: map_find(&storm->older_sites, key);
    uint32_t known = site ? storm->handles.stacks.items[*site] : 0;
    if (!occurrence->has_stack) {
        occurrence->has_stack = true;
        occurrence->stack = site ? known : unknown_stack(collector->recording->profile);
        return NULL;
    }
    collector->sites_checked += site != NULL;
    collector->sites_wrong += site && known != occurrence->stack;
    TRY_ALLOC(site = site ?: map_insert(&storm->sites, key));
    uint32_t handle = (uint32_t)*site;
    TRY(handles_set(&storm->handles, &handle, occurrence->stack, 0));
    *site = handle;
    return NULL;
}

void storm_expire(struct storm *storm, uint64_t time)
{
    if (time < storm->next_turn)
        return;
    /* A site lasts through two turns, which is longer than its key does. */
    storm->next_turn = time + (UINT64_C(2) << SITE_LIFETIME_BITS);
    size_t position = 0;
    for (const struct map_slot *site; (site = map_next(&storm->older_sites, &position));)
        handles_release(&storm->handles, &(uint32_t){(uint32_t)site->value});
    map_deinit(&storm->older_sites);
    storm->older_sites = storm->sites;
    storm->sites = (struct map){0};
}
