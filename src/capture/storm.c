#include "capture/storm.h"

#include "base/clock.h"
#include "capture/recording.h"

#define MERGED_STRETCH (10 * MILLISECOND)

void storm_deinit(struct storm *storm)
{
    handles_deinit(&storm->places);
    map_deinit(&storm->sites);
    map_deinit(&storm->older_sites);
    map_deinit(&storm->open_rows);
}

static uint64_t *find_site(const struct storm *storm, uint64_t key)
{
    return map_find(&storm->sites, key) ?: map_find(&storm->older_sites, key);
}

struct error *storm_learn_site(struct storm *storm, uint64_t key, uint32_t stack,
                               struct site_checks *checks)
{
    uint64_t *site = find_site(storm, key);
    if (site) {
        checks->made++;
        checks->failed += storm->places.stacks.items[*site] != stack;
    } else {
        TRY_ALLOC(site = map_insert(&storm->sites, key));
    }
    uint32_t place = (uint32_t)*site;
    TRY(handles_set(&storm->places, &place, stack, 0));
    *site = place;
    return NULL;
}

uint32_t storm_expand_repeat(struct storm *storm, const struct record *note, struct record *sample)
{
    const uint64_t *detail = note->note.detail, *site = find_site(storm, detail[DETAIL_SITE]);
    *sample = *note;
    sample->type = RECORD_SAMPLE;
    sample->sample = (struct sample_record){.weight = detail[DETAIL_REPEAT_WEIGHT],
                                            .role = note->note.role - ROLE_REPEAT,
                                            .detail = {detail[0], detail[1]}};
    return site ? storm->places.stacks.items[*site] : unknown_stack(storm->places.profile);
}

void storm_add_row(struct storm *storm, size_t index, const struct sample *row)
{
    struct profile *profile = storm->places.profile;
    struct event *event = &profile->events.items[index];
    uint64_t when = hash_pair(row->time / MERGED_STRETCH, pack_pair((uint32_t)index, row->cpu));
    uint64_t *open =
        map_insert(&storm->open_rows, hash_pair(when, pack_pair(row->stack, row->thread)));
    if (open && *open && *open <= event->count && event->stacks[*open - 1] == row->stack &&
        event->threads[*open - 1] == row->thread && row->weight <= UINT64_MAX - event->total) {
        event->weights[*open - 1] += row->weight;
        event->total += row->weight;
        return;
    }
    profile_add_sample(profile, index, row);
    if (open)
        *open = event->count;
}

void storm_end_poll(struct storm *storm, uint64_t time)
{
    map_deinit(&storm->open_rows);
    if (time < storm->next_turn)
        return;
    /* A site lasts through two turns, which is longer than its key does. */
    storm->next_turn = time + (UINT64_C(2) << SITE_LIFETIME_BITS);
    size_t position = 0;
    for (const struct map_slot *site; (site = map_next(&storm->older_sites, &position));)
        handles_release(&storm->places, &(uint32_t){(uint32_t)site->value});
    map_deinit(&storm->older_sites);
    storm->older_sites = storm->sites;
    storm->sites = (struct map){0};
}
