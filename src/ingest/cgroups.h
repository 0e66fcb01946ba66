/*
 * Finds the cgroup that a process is in, and gives it as labels (see model/labels.h). A record may
 * carry the id of its task's cgroup v2, which is exact, and outlasts the task. /proc is asked where
 * there is no id, and on a machine with cgroup v1, whose containers the id may not show.
 */
#pragma once

#include "base/buffer.h"
#include "model/handles.h"

struct cgroups {
    struct handles handles;
    struct map by_id; /* the handle of its labels, which are 0 if the cgroup was not found */
    bool live, has_v1, ids_seen;
    /* Where cgroup v2 is mounted, and the path of the cgroup that lies there; or NULL. */
    char *mount, *mount_root;
    struct buffer text;
};

/* What is known of one process, apart from its labels. A child starts with its parent's id. */
struct cgroup_membership {
    uint64_t id;
    uint64_t read_time; /* when /proc was last asked; 0 has it asked again */
};

/* CGROUPS is zeroed and must not move. Call cgroups_deinit whatever the outcome. */
must_check struct error *cgroups_init(struct cgroups *cgroups, struct profile *profile, bool live);
void cgroups_deinit(struct cgroups *cgroups);

/* These leave a failure to profile_check. */

/* Takes the path of the cgroup with this id. */
void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);
/* The labels of the cgroup ID, which TID was in; or 0. Ask early: a cgroup may soon be removed. */
uint32_t cgroups_find(struct cgroups *cgroups, uint64_t id, uint32_t tid);

/* A sign of life from a task. */
struct cgroup_sighting {
    uint32_t tid;
    uint64_t id; /* or 0 */
    uint64_t time;
    bool forks; /* its labels are about to be inherited, so they had better be recent */
};

/* The labels of a process that had LABELS until now. */
uint32_t cgroups_follow(struct cgroups *cgroups, struct cgroup_membership *membership,
                        uint32_t labels, struct cgroup_sighting sighting);
