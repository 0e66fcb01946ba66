#include "capture/probe/nearest.h"

#include "base/text.h"

/* A distance counts in these parts of an edit, so that ties can be broken. */
enum { EDIT = 16 };

void nearest_deinit(struct nearest *nearest)
{
    for (size_t i = 0; i < NEAREST_COUNT; i++)
        free(nearest->best[i].name);
}

/* A name that only lacks its namespace, category or prefix is as good as a slip of one key. */
static size_t distance_to(const char *wanted, const char *name)
{
    const char *colon = strrchr(name, ':'), *wanted_colon = strrchr(wanted, ':');
    size_t distance = EDIT * text_distance(wanted, name);
    if (colon) {
        size_t of_ends = text_distance(wanted_colon ? wanted_colon + 1 : wanted, colon + 1);
        distance = MIN(distance, EDIT * (of_ends + 1) + 1);
    }
    if (strstr(name, wanted))
        distance = MIN(distance, EDIT + MIN(strlen(name) - strlen(wanted), EDIT));
    return distance;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    struct near_name offered = {NULL, distance_to(nearest->wanted, name)}, *best = nearest->best;
    size_t rank = 0;
    for (; rank < NEAREST_COUNT && best[rank].name && best[rank].distance <= offered.distance;
         rank++)
        if (string_equal(best[rank].name, name))
            return;
    if (rank == NEAREST_COUNT || !(offered.name = strdup(name)))
        return;
    free(best[NEAREST_COUNT - 1].name);
    memmove(&best[rank + 1], &best[rank], (NEAREST_COUNT - 1 - rank) * sizeof(*best));
    best[rank] = offered;
}

struct error *nearest_suggest(const struct nearest *nearest, struct error *error)
{
    cleanup_buffer struct buffer names = {0};
    const struct near_name *best = nearest->best;
    for (size_t i = 0; i < NEAREST_COUNT && best[i].name; i++)
        if (best[i].distance <= best[0].distance + (size_t)2 * EDIT)
            buffer_printf(&names, "%s%s", i ? ", " : "", best[i].name);
    return names.length ? error_add_remedy(error, "nearest: %s", buffer_string(&names)) : error;
}
