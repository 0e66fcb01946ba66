#include "model/wakers.h"

/* Rows are of one wait if they follow without a gap, and differ only by the frame of the waker. */
static struct error *spread(const struct profile *profile, struct event *event)
{
    cleanup_free size_t *next_rows = calloc(profile->threads.count, sizeof(*next_rows));
    TRY_ALLOC(next_rows);
    for (size_t row = event->count; row--;) {
        size_t next = next_rows[event->threads[row]];
        next_rows[event->threads[row]] = row;
        if (next && event->wakers[next] && !event->wakers[row] &&
            event->times[next] - event->weights[next] == event->times[row] &&
            profile->stacks.items[event->stacks[next]].parent == event->stacks[row]) {
            event->stacks[row] = event->stacks[next];
            event->wakers[row] = event->wakers[next];
        }
    }
    return NULL;
}

struct error *profile_spread_wakers(struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (event->wakers)
            TRY(spread(profile, event));
    return NULL;
}
