/* The root frames that a grouping gives a sample. */
#pragma once

#include "model/profile.h"
#include "query/options.h"

#define NO_FILE_NAME "[no file]"

/* Adds one frame below PARENT, and gives an id for the result, such as a node. */
typedef uint32_t group_extender(void *context, uint32_t parent, const char *name);

/* Makes the root frames of each thread, CPU or set of labels once. */
struct groups {
    const struct profile *profile;
    enum grouping grouping;
    group_extender *extend;
    void *context;
    u32_vector roots; /* by thread, CPU or label: one more than the id, or 0 */
    u32_vector ancestors;
    u32_vector containers;    /* by set of labels: the row that says most of the container, or 0 */
    VECTOR(bool) grouped;     /* by stack: it was exported with root frames; or empty */
    struct map process_names; /* by pid: a string, for threads that do not know it */
    struct buffer name;
};

/* Call groups_deinit whatever this gives, and groups_check at the end. */
must_check struct error *groups_init(struct groups *groups, const struct profile *profile,
                                     enum grouping grouping, group_extender *extend, void *context);
void groups_deinit(struct groups *groups);

static inline must_check struct error *groups_check(const struct groups *groups)
{
    return buffer_check(&groups->name);
}

/* Whether any label tells of a container, a systemd unit or a cgroup. */
bool profile_has_containers(const struct profile *profile);

static inline bool groups_by_sample_label(enum grouping grouping)
{
    return grouping == GROUP_FILE || grouping == GROUP_LOCK;
}

/* For such a grouping: whether a sample has its label, or the event that gives it is still empty.
 */
bool profile_can_group_by_label(const struct profile *profile, enum grouping grouping);
/* Whether a sample of this event has the label. */
bool event_can_group_by_label(const struct profile *profile, const struct event *event,
                              enum grouping grouping);

uint32_t groups_make_root(struct groups *groups, uint32_t key);

static inline uint32_t groups_key(const struct groups *groups, const struct event *event,
                                  size_t sample)
{
    if (groups->grouping == GROUP_CPU)
        return event->cpus[sample];
    if (groups_by_sample_label(groups->grouping))
        return event_labels(event, sample);
    if (groups->grouping != GROUP_CONTAINER)
        return event->threads[sample];
    const struct thread *thread = &groups->profile->threads.items[event->threads[sample]];
    return groups->containers.items[event_labels(event, sample)]
               ?: groups->containers.items[thread->labels];
}

/* The id that the sample's own frames go below; 0 if it has no root frames. */
static inline uint32_t groups_root(struct groups *groups, const struct event *event, size_t sample)
{
    if (groups->grouped.count && groups->grouped.items[event->stacks[sample]])
        return 0;
    uint32_t key = groups_key(groups, event, sample);
    uint32_t known = groups->roots.items[key];
    return likely(known) ? known - 1 : groups_make_root(groups, key);
}
