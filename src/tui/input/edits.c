#include "tui/input/edits.h"

#include "model/difference.h"
#include "query/groups.h"

static struct string_list *filter_list(struct view_options *options, enum filter_kind kind)
{
    return kind == FILTER_FOCUS    ? &options->focus
           : kind == FILTER_IGNORE ? &options->ignore
                                   : &options->hide;
}

/* Lists never change, since older queries point to them. */
static struct error *add_filter(struct viewer *viewer, enum filter_kind kind,
                                struct buffer *expression)
{
    TRY(buffer_check(expression));
    struct string_list old = *filter_list(&viewer->query.options, kind);
    const char **items = arena_allocate(&viewer->arena, (old.count + 1) * sizeof(*items));
    TRY_ALLOC(items);
    for (size_t i = 0; i < old.count; i++)
        items[i] = old.items[i];
    TRY_ALLOC(items[old.count] = arena_copy_string(&viewer->arena, buffer_string(expression)));
    *filter_list(&viewer_edit(viewer)->options, kind) = (struct string_list){items, old.count + 1};
    return NULL;
}

void edit_filter(struct viewer *viewer, int kind)
{
    if (viewer->search.pattern) {
        if (viewer_check(viewer, add_filter(viewer, kind, &viewer->search.expression)))
            viewer_set_search(viewer, "");
        return;
    }
    struct subject subject;
    if (!viewer_subject(viewer, &subject) || !subject.row.function ||
        subject.tree->functions.items[subject.row.function].kind == FRAME_GROUP) {
        viewer_say(viewer, "first select a function, or search with /");
        return;
    }
    cleanup_buffer struct buffer expression = {0};
    buffer_append_byte(&expression, '^');
    append_literal(&expression, subject.tree->functions.items[subject.row.function].name);
    buffer_append_byte(&expression, '$');
    viewer_check(viewer, add_filter(viewer, kind, &expression));
}

void edit_toggle(struct viewer *viewer, int toggle)
{
    struct query *query = viewer_edit(viewer);
    bool *const flags[] = {
        [TOGGLE_REVERSE] = &query->options.reverse,
        [TOGGLE_INLINE] = &query->options.no_inline,
        [TOGGLE_RECURSION] = &query->options.fold_recursion,
        [TOGGLE_WAKERS] = &query->options.wakers,
        [TOGGLE_BESIDE] = &query->beside,
        [TOGGLE_NORMALIZE] = &query->normalize,
    };
    *flags[toggle] = !*flags[toggle];
    if (toggle == TOGGLE_BESIDE)
        viewer->on_second_pane = false;
    if (toggle == TOGGLE_BESIDE || toggle == TOGGLE_REVERSE)
        viewer_open(viewer, VIEW_FLAME);
}

const char *grouping_title(enum grouping group)
{
    static const char *const titles[] = {
        [GROUP_DEFAULT] = "by name",  [GROUP_ALL] = "ungrouped",
        [GROUP_COMM] = "by name",     [GROUP_PROCESS] = "by process",
        [GROUP_THREAD] = "by thread", [GROUP_CPU] = "by CPU",
        [GROUP_TREE] = "by ancestry", [GROUP_CONTAINER] = "by container",
        [GROUP_FILE] = "by file",     [GROUP_LOCK] = "by lock",
    };
    return titles[group];
}

static bool can_group(const struct scene *scene, enum grouping group)
{
    if (group == GROUP_CPU)
        return scene->event->flags & EVENT_HAS_CPU;
    if (group == GROUP_CONTAINER)
        return profile_has_containers(scene->profile);
    if (groups_by_sample_label(group))
        return event_can_group_by_label(scene->profile, scene->event, group);
    vector_for_each (thread, &scene->profile->threads)
        if (group == GROUP_TREE      ? thread->parent
            : group == GROUP_PROCESS ? thread->pid
                                     : thread->tid)
            return true;
    return group == GROUP_DEFAULT || group == GROUP_ALL;
}

void edit_next_group(struct viewer *viewer, int unused)
{
    (void)unused;
    static const enum grouping after[] = {
        [GROUP_DEFAULT] = GROUP_FILE, [GROUP_COMM] = GROUP_FILE,      [GROUP_FILE] = GROUP_LOCK,
        [GROUP_LOCK] = GROUP_PROCESS, [GROUP_PROCESS] = GROUP_THREAD, [GROUP_THREAD] = GROUP_CPU,
        [GROUP_CPU] = GROUP_TREE,     [GROUP_TREE] = GROUP_CONTAINER, [GROUP_CONTAINER] = GROUP_ALL,
        [GROUP_ALL] = GROUP_DEFAULT,
    };
    const struct scene *scene = viewer->scene;
    if (scene->profile->threads.count <= 1 && !can_group(scene, GROUP_CPU) &&
        !can_group(scene, GROUP_CONTAINER) && !can_group(scene, GROUP_FILE) &&
        !can_group(scene, GROUP_LOCK)) {
        viewer_say(viewer, "these samples name no tasks or CPUs to group by");
        return;
    }
    struct query *query = viewer_edit(viewer);
    bool whole = viewer->on_second_pane && scene->whole && viewer->view == VIEW_FLAME;
    enum grouping *group = whole ? &query->whole_group : &query->options.group;
    do
        *group = after[*group];
    while (!can_group(scene, *group));
}

void edit_next_rows(struct viewer *viewer, int unused)
{
    (void)unused;
    struct query *query = viewer_edit(viewer);
    do
        query->rows = (query->rows + 1) % ROW_KIND_COUNT;
    while (rows_lack(viewer->scene->profile, query->rows));
    viewer_open(viewer, VIEW_FUNCTIONS);
}

void edit_next_event(struct viewer *viewer, int unused)
{
    (void)unused;
    const struct profile *profile = viewer->scene->profile;
    const char *current = viewer->query.options.event;
    ptrdiff_t index = current ? profile_find_event(profile, current) : -1;
    index = index < 0 ? viewer->scene->event - profile->events.items : index;
    const char *next = profile->events.items[(size_t)(index + 1) % profile->events.count].name;
    char *name = arena_copy_string(&viewer->arena, next);
    /* The two events of a difference are one stop. */
    if (name && ends_with(name, EVENT_BEFORE_SUFFIX)) {
        size_t length = strlen(name) - strlen(EVENT_BEFORE_SUFFIX);
        name[length] = '\0';
        if (!profile_find_difference(profile, name))
            name[length] = next[length];
    }
    if (viewer_check(viewer, name ? NULL : error_no_memory()))
        viewer_edit(viewer)->options.event = name;
}

void edit_undo(struct viewer *viewer, int unused)
{
    (void)unused;
    uint64_t slide = viewer->query.slide;
    viewer->query = viewer->undo.items[--viewer->undo.count];
    viewer->query.slide = slide;
    viewer->editing_range = false;
}

void edit_reset(struct viewer *viewer, int unused)
{
    (void)unused;
    struct query *query = viewer_edit(viewer);
    *query = (struct query){
        .shape = query->shape,
        .options = {.event = query->options.event, .weight = query->options.weight},
        .slide = query->slide,
    };
    viewer_set_search(viewer, "");
}
