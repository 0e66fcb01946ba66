#include "query/groups.h"

#include "ingest/label/container.h"
#include "model/labels.h"

/* Other tools name only threads. A process goes by its main thread, else by the first one seen. */
static struct error *name_processes(struct groups *groups)
{
    vector_for_each (thread, &groups->profile->threads) {
        if (!thread->pid)
            continue;
        uint64_t *name = map_insert(&groups->process_names, thread->pid);
        TRY_ALLOC(name);
        if (thread->process_name || !*name)
            *name = thread->process_name ? thread->process_name : thread->name;
    }
    return NULL;
}

static struct error *find_grouped_stacks(struct groups *groups)
{
    const struct profile *profile = groups->profile;
    bool any = false;
    vector_for_each (frame, &profile->frames)
        any |= frame->kind == FRAME_GROUP;
    TRY_ALLOC(vector_resize(&groups->grouped, any ? profile->stacks.count : 0));
    for (size_t id = 1; id < groups->grouped.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        const struct location *location = &profile->locations.items[stack->location];
        groups->grouped.items[id] =
            groups->grouped.items[stack->parent] ||
            profile->frames.items[location->first_frame].kind == FRAME_GROUP;
    }
    return NULL;
}

bool profile_has_containers(const struct profile *profile)
{
    for (uint32_t set = 1; set < profile->labels.count; set++)
        if (labels_find_owner(profile, set))
            return true;
    return false;
}

static struct error *find_containers(struct groups *groups)
{
    TRY_ALLOC(vector_resize(&groups->containers, groups->profile->labels.count));
    for (uint32_t set = 1; set < groups->containers.count; set++)
        groups->containers.items[set] = labels_find_owner(groups->profile, set);
    return NULL;
}

static uint32_t make_container_root(struct groups *groups, uint32_t row)
{
    const struct profile *profile = groups->profile;
    const char *name = profile_string(profile, profile->labels.items[row].text);
    struct cgroup_owner owner;
    /* Another tool's file may give the path alone. */
    if (labels_belonging(profile, row) == IN_CGROUP) {
        cgroup_owner_of(name, &owner);
        name = *owner.container ? owner.container : *owner.unit ? owner.unit : "[no container]";
    }
    return groups->extend(groups->context, 0, row ? name : "[unknown container]");
}

/* The value of the label of SET that has this key, or NULL. */
static const char *label_text(const struct profile *profile, uint32_t set, const char *key)
{
    const struct label *label = labels_find(profile, set, key);
    return label && label->text ? profile_string(profile, label->text) : NULL;
}

bool profile_can_group_by_label(const struct profile *profile, enum grouping grouping)
{
    const char *key = grouping == GROUP_FILE ? LABEL_FILE : LABEL_LOCK;
    vector_for_each (label, &profile->labels)
        if (label->text && string_equal(profile_string(profile, label->key), key))
            return true;
    ptrdiff_t event = profile_find_event(profile, grouping == GROUP_FILE ? "io-time" : "lock");
    return event >= 0 && !profile->events.items[event].count;
}

bool event_can_group_by_label(const struct profile *profile, const struct event *event,
                              enum grouping grouping)
{
    for (size_t i = 0; event->labels && i < event->count; i++)
        if (label_text(profile, event->labels[i], grouping == GROUP_FILE ? LABEL_FILE : LABEL_LOCK))
            return true;
    return false;
}

static uint32_t make_label_root(struct groups *groups, uint32_t set)
{
    const struct profile *profile = groups->profile;
    if (groups->grouping == GROUP_LOCK)
        return groups->extend(groups->context, 0,
                              label_text(profile, set, LABEL_LOCK) ?: "[no lock]");
    uint32_t root =
        groups->extend(groups->context, 0, label_text(profile, set, LABEL_FILE) ?: NO_FILE_NAME);
    const char *operation = label_text(profile, set, LABEL_OPERATION);
    if (!operation)
        return root;
    buffer_clear(&groups->name);
    buffer_printf(&groups->name, "[%s]", operation);
    return groups->extend(groups->context, root, buffer_string(&groups->name));
}

struct error *groups_init(struct groups *groups, const struct profile *profile,
                          enum grouping grouping, group_extender *extend, void *context)
{
    *groups = (struct groups){profile, grouping, extend, context};
    bool by_labels = grouping == GROUP_CONTAINER || groups_by_sample_label(grouping);
    size_t keys = grouping == GROUP_CPU ? (size_t)UINT16_MAX + 1
                  : by_labels           ? profile->labels.count
                                        : profile->threads.count;
    TRY_ALLOC(vector_resize(&groups->roots, keys));
    if (grouping == GROUP_DEFAULT)
        return find_grouped_stacks(groups);
    if (grouping == GROUP_CONTAINER)
        return find_containers(groups);
    return grouping == GROUP_PROCESS ? name_processes(groups) : NULL;
}

void groups_deinit(struct groups *groups)
{
    vector_deinit(&groups->roots);
    vector_deinit(&groups->ancestors);
    vector_deinit(&groups->containers);
    vector_deinit(&groups->grouped);
    map_deinit(&groups->process_names);
    buffer_deinit(&groups->name);
}

static void append_task_name(struct groups *groups, uint32_t string)
{
    for (const char *at = profile_string(groups->profile, string); *at; at++)
        buffer_append_byte(&groups->name, *at == ' ' ? '_' : *at);
}

/* NAME, NAME-PID or NAME-PID/TID, as stackcollapse-perf.pl writes them. */
static void name_thread(struct groups *groups, const struct thread *thread)
{
    bool whole_process = groups->grouping == GROUP_PROCESS || groups->grouping == GROUP_TREE;
    struct buffer *name = &groups->name;
    buffer_clear(name);
    if (groups->grouping == GROUP_TREE && thread->title) {
        buffer_append_string(name, profile_string(groups->profile, thread->title));
        return;
    }
    const uint64_t *guess = map_find(&groups->process_names, thread->pid);
    uint32_t process_name =
        thread->process_name || !guess ? thread->process_name : (uint32_t)*guess;
    append_task_name(groups, whole_process && process_name ? process_name : thread->name);
    if (!thread->pid && !thread->tid)
        return;
    const char *dash = name->length ? "-" : "";
    if (groups->grouping == GROUP_PROCESS)
        buffer_printf(name, "%s%u", dash, thread->pid ? thread->pid : thread->tid);
    else if (groups->grouping == GROUP_THREAD && thread->pid)
        buffer_printf(name, "%s%u/%u", dash, thread->pid, thread->tid);
    else if (groups->grouping == GROUP_THREAD)
        buffer_printf(name, "%s?/%u", dash, thread->tid);
}

static uint32_t extend(struct groups *groups, uint32_t parent)
{
    if (!groups->name.length)
        return parent;
    return groups->extend(groups->context, parent, buffer_string(&groups->name));
}

static uint32_t make_thread_root(struct groups *groups, uint32_t id)
{
    const struct thread *threads = groups->profile->threads.items;
    uint32_t *roots = groups->roots.items, root = 0;
    groups->ancestors.count = 0;
    while (id && !roots[id]) {
        groups->name.failed |= !vector_push(&groups->ancestors, id);
        id = groups->grouping == GROUP_TREE ? threads[id].parent : 0;
    }
    if (id)
        root = roots[id] - 1;
    while (groups->ancestors.count) {
        id = groups->ancestors.items[--groups->ancestors.count];
        name_thread(groups, &threads[id]);
        root = extend(groups, root);
        roots[id] = root + 1;
    }
    return root;
}

uint32_t groups_make_root(struct groups *groups, uint32_t key)
{
    uint32_t root = 0;
    if (groups->grouping == GROUP_CPU) {
        buffer_clear(&groups->name);
        if (key == CPU_UNKNOWN)
            buffer_append_string(&groups->name, "cpu-?");
        else
            buffer_printf(&groups->name, "cpu-%u", key);
        root = extend(groups, 0);
    } else if (groups->grouping == GROUP_CONTAINER) {
        root = make_container_root(groups, key);
    } else if (groups_by_sample_label(groups->grouping)) {
        root = make_label_root(groups, key);
    } else if (groups->grouping != GROUP_ALL) {
        root = make_thread_root(groups, key);
    }
    groups->roots.items[key] = root + 1;
    return root;
}
