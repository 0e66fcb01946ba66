#include "tui/feed.h"

#include "base/cause.h"
#include "base/clock.h"

#include <poll.h>

#define REFRESH_INTERVAL (200 * MILLISECOND)
#define DEFAULT_WINDOW (10 * SECOND)

enum {
    REST_PER_WORK = 10, /* a live picture may take a tenth of a CPU */
    PATIENCE_MS = 5,    /* a scene that is made this soon is drawn with the key that asked */
    PAUSED_CHECK_MS = 500,
};

/* --from and --to become the selected range, once there are times to count from. */
static void adopt_times(struct viewer *viewer, const struct profile *profile)
{
    struct view_options *options = &viewer->query.options;
    uint64_t first, last;
    size_t event;
    if (viewer->feed.has_origin || viewer->options->old_profile || profile->differential ||
        !profile_time_span(profile, &first, &last))
        return;
    viewer->feed.origin = first;
    viewer->feed.has_origin = true;
    cleanup(error_destroy_pointer) struct error *error =
        view_find_event(profile, options->event, &event);
    if (error || !(profile->events.items[event].flags & EVENT_TIMED) ||
        !(options->from || options->to) || (options->to && options->to <= options->from))
        return;
    uint64_t end = viewer->options->session ? UINT64_MAX : last + 1;
    uint64_t to = options->to ? first + MIN(options->to, end - first) : end;
    if (options->from >= to - first)
        return;
    viewer->query.range = (struct time_range){first + options->from, to};
    options->from = options->to = 0;
}

static void install(struct viewer *viewer, struct scene *scene)
{
    scene_destroy(viewer->scene);
    viewer->scene = scene;
    viewer->scene_revision++;
    viewer->weight_revision++;
    if (viewer_obstacle(viewer, viewer->view))
        viewer->view = VIEW_FLAME;
}

struct error *feed_init(struct viewer *viewer)
{
    const struct viewer_options *options = viewer->options;
    if (options->session) {
        viewer->feed.status = session_status(options->session);
        viewer->feed.window = viewer->feed.status.window;
        return NULL;
    }
    struct scene *scene;
    adopt_times(viewer, options->profile);
    TRY(scene_create(options->profile, options->old_profile, &viewer->query, &scene));
    install(viewer, scene);
    return NULL;
}

void feed_deinit(struct viewer *viewer)
{
    struct scene *unfinished = NULL;
    if (viewer->builder.busy)
        error_destroy(builder_finish(&viewer->builder, &unfinished));
    scene_destroy(unfinished);
    scene_destroy(TAKE(viewer->scene));
    profile_destroy(TAKE(viewer->feed.shown));
    profile_destroy(TAKE(viewer->feed.building));
    error_destroy(TAKE(viewer->feed.first_error));
}

/* Goes back to the last query that had an answer. */
static void refuse_query(struct viewer *viewer, struct error *error)
{
    viewer_check(viewer, error);
    viewer->query = viewer->scene->query;
    while (viewer->undo.count && vector_last(&viewer->undo)->shape > viewer->query.shape)
        viewer->undo.count--;
    if (viewer->undo.count && vector_last(&viewer->undo)->shape == viewer->query.shape)
        viewer->undo.count--;
}

static bool collect(struct viewer *viewer, int patience)
{
    struct feed *feed = &viewer->feed;
    if (!viewer->builder.busy ||
        poll(&(struct pollfd){viewer->builder.done, POLLIN, 0}, 1, patience) <= 0)
        return false;
    struct scene *scene;
    struct error *error = builder_finish(&viewer->builder, &scene);
    cleanup(profile_destroy_pointer) struct profile *snapshot = TAKE(feed->building);
    if (snapshot)
        feed->next_take = clock_now() + MAX(REFRESH_INTERVAL, viewer->builder.cost * REST_PER_WORK);
    error_destroy(TAKE(feed->first_error));
    if (!error) {
        install(viewer, scene);
        if (snapshot) {
            profile_destroy(feed->shown);
            feed->shown = TAKE(snapshot);
        }
    } else if (!viewer->scene) {
        feed->first_error = error_worded(viewer->options->wording, error);
    } else if (snapshot) {
        viewer_check(viewer, error);
    } else {
        refuse_query(viewer, error);
    }
    return true;
}

static void drop_expired_ranges(struct viewer *viewer, const struct profile *snapshot)
{
    struct query *query = &viewer->query;
    uint64_t first, last;
    if (!query->range.to || !profile_time_span(snapshot, &first, &last) ||
        (query->range.to > first && (!query->baseline.to || query->baseline.to > first)))
        return;
    viewer_say(viewer, "the selected time has left the window; p pauses the picture");
    query->range = query->baseline = (struct time_range){0};
    query->shape = ++viewer->shapes;
}

/* The status is read first: once it says "ended", the last snapshot is there to be taken. */
static bool take_snapshot(struct viewer *viewer)
{
    struct feed *feed = &viewer->feed;
    struct session_status before = feed->status;
    feed->status = session_status(viewer->options->session);
    bool changed = before.running != feed->status.running;
    if (feed->paused || viewer->builder.busy || clock_now() < feed->next_take)
        return changed;
    feed->drained = !feed->status.running;
    cleanup(profile_destroy_pointer) struct profile *snapshot =
        session_take(viewer->options->session);
    if (snapshot && snapshot->events.count) {
        adopt_times(viewer, snapshot);
        drop_expired_ranges(viewer, snapshot);
        if (viewer_check(viewer, builder_start(&viewer->builder, snapshot, NULL, &viewer->query)))
            feed->building = TAKE(snapshot);
    }
    return changed || feed->drained;
}

bool feed_is_behind(const struct viewer *viewer)
{
    return viewer->scene && !scene_can_weigh(viewer->scene, &viewer->query);
}

bool feed_advance(struct viewer *viewer)
{
    bool changed = collect(viewer, 0);
    if (feed_is_behind(viewer) && !viewer->builder.busy) {
        struct error *error = builder_start(&viewer->builder, viewer->scene->profile,
                                            viewer->scene->old_profile, &viewer->query);
        if (error)
            refuse_query(viewer, error);
        collect(viewer, PATIENCE_MS);
        changed = true;
    }
    struct scene *scene = viewer->scene;
    if (scene && scene->timed && !feed_is_behind(viewer) &&
        (!range_equal(scene->query.range, viewer->query.range) ||
         scene->query.slide != viewer->query.slide)) {
        scene_weigh(scene, &viewer->query);
        viewer->weight_revision++;
        changed = true;
    }
    if (viewer->options->session && !viewer->feed.drained)
        changed |= take_snapshot(viewer);
    return changed;
}

bool feed_is_hungry(const struct viewer *viewer, int *timeout)
{
    const struct feed *feed = &viewer->feed;
    uint64_t now = clock_now();
    if (!viewer->options->session || feed->drained || viewer->builder.busy ||
        (feed->paused && !feed->status.running))
        return false;
    if (!feed->paused && now >= feed->next_take && feed->status.running)
        return true;
    uint64_t rest = feed->next_take > now ? (feed->next_take - now) / MILLISECOND + 1 : 0;
    int wait = feed->paused ? PAUSED_CHECK_MS : (int)MIN(rest, PAUSED_CHECK_MS);
    *timeout = *timeout < 0 ? wait : MIN(*timeout, wait);
    return false;
}

bool feed_came_to_nothing(const struct viewer *viewer)
{
    if (!viewer->feed.drained || viewer->builder.busy)
        return false;
    if (viewer->scene)
        vector_for_each (event, &viewer->scene->profile->events)
            if (event->count || event->expired)
                return false;
    return true;
}

uint64_t feed_window(const struct viewer *viewer)
{
    return viewer->query.slide ? viewer->query.slide : viewer->feed.status.window;
}

/* Samples are only ever dropped where the user asked for a window; otherwise the picture slides. */
void feed_toggle_window(struct viewer *viewer, int unused)
{
    (void)unused;
    struct feed *feed = &viewer->feed;
    if (feed->window) {
        feed->status.window = feed->status.window ? 0 : feed->window;
        session_set_window(viewer->options->session, feed->status.window);
    } else if (viewer->scene->timed) {
        viewer->query.slide = viewer->query.slide ? 0 : DEFAULT_WINDOW;
    } else {
        viewer_say(viewer, "these samples have no times, so there is no window to slide");
    }
}

void feed_toggle_pause(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->feed.paused = !viewer->feed.paused;
}
