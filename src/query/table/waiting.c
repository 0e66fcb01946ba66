#include "query/table/waiting.h"

/* Where a wait happened: the library's call that blocked, and the program's own caller of it. */
struct wait_site {
    uint32_t state, call, caller; /* functions */
};

static struct wait_site find_wait_site(const struct tree *tree, uint32_t node)
{
    struct wait_site site = {0};
    /* Past the waker's stack, if that is shown. */
    while (node && tree_function(tree, node)->kind != FRAME_WAIT)
        node = tree->nodes.items[node].parent;
    for (; node && !site.caller; node = tree->nodes.items[node].parent) {
        uint32_t function = tree->nodes.items[node].function;
        unsigned kind = tree->functions.items[function].kind;
        if (kind == FRAME_WAIT)
            site.state = function;
        else if (kind == FRAME_LIBRARY && !(tree->functions.items[function].flags & FRAME_UNNAMED))
            site.call = function;
        else if (kind == FRAME_USER || kind == FRAME_JIT)
            site.caller = function;
    }
    return site;
}

static struct error *describe_heaviest_wait(const struct view *view, struct buffer *line)
{
    const struct tree *tree = view->tree;
    cleanup(map_deinit) struct map weights = {0};
    struct wait_site heaviest = {0};
    uint64_t most = 0;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        if (!tree->self[node] || !view->node_waits[node])
            continue;
        struct wait_site site = find_wait_site(tree, node);
        if (!starts_with(tree->functions.items[site.state].name, "[sleep") &&
            !starts_with(tree->functions.items[site.state].name, "[disk"))
            site.call = site.caller = 0;
        uint64_t *weight =
            map_insert(&weights, hash_pair(site.state, pack_pair(site.call, site.caller)));
        TRY_ALLOC(weight);
        *weight += tree->self[node];
        if (*weight > most) {
            most = *weight;
            heaviest = site;
        }
    }
    const struct function *functions = tree->functions.items;
    const char *state = functions[heaviest.state].name;
    int length = (int)strlen(state) - 2;
    buffer_printf(line, "; %s of the waiting is %.*s",
                  format_share((double)most, (double)tree->waiting[0]).text, MAX(length, 0),
                  length > 0 ? state + 1 : "");
    if (heaviest.call)
        buffer_printf(line, " in %s", functions[heaviest.call].name);
    if (heaviest.caller)
        buffer_printf(line, "%s %s", heaviest.call ? ", called by" : " in",
                      functions[heaviest.caller].name);
    return NULL;
}

struct error *describe_view_waiting(const struct view *view, struct buffer *line)
{
    const struct tree *tree = view->tree;
    uint64_t waiting = tree->waiting ? tree->waiting[0] : 0;
    uint64_t running = tree->total[0] - waiting;
    bool is_wall = string_equal(view->event->name, "wall");
    if ((!waiting && !is_wall) || !tree->total[0] || view->hides_waits ||
        string_equal(view->event->name, "lock"))
        return NULL;
    /* An off-cpu event has no running time of its own, but knows the whole target's. */
    if (!is_wall && tree->total[0] == view->event->total && !view->event->expired)
        running = view->event->cpu_time;
    double whole = (double)waiting + (double)running;
    if (running || is_wall)
        buffer_printf(line, "mostly %s: %s of the threads' time is on a CPU, %s off it",
                      waiting > running ? "waiting" : "computing",
                      format_share((double)running, whole).text,
                      format_share((double)waiting, whole).text);
    else
        buffer_printf(line, "waiting for %s", tree_format_weight(tree, waiting).text);
    return waiting ? describe_heaviest_wait(view, line) : NULL;
}

struct error *describe_waiting(const struct profile *profile, const struct event *event,
                               struct buffer *line)
{
    if (!string_equal(event->name, "wall") && !string_equal(event->name, "off-cpu"))
        return NULL;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(profile, &(struct view_options){.event = event->name}, &view));
    return describe_view_waiting(view, line);
}
