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
    struct map paths; /* by id, of new cgroups; a profile gets only those that it uses */
    bool live, has_v1;
    /* Where cgroup v2 is mounted, and the path of the cgroup that lies there; or NULL. */
    char *mount, *mount_root;
    struct buffer text;
};

/* What is known of one process, apart from its labels. A child starts with its parent's id. */
struct cgroup_membership {
    uint64_t id;        /* or 0 */
    uint64_t read_time; /* when /proc was last asked, or 0 */
};

/* CGROUPS is zeroed and must not move. Call cgroups_deinit whatever the outcome. */
must_check struct error *cgroups_init(struct cgroups *cgroups, struct profile *profile, bool live);
void cgroups_deinit(struct cgroups *cgroups);

/* Takes the path of the cgroup with this id, which can't be looked up once it is removed. */
must_check struct error *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);

/* What one record tells of its task. */
struct cgroup_sighting {
    uint32_t tid;
    uint64_t id; /* or 0 */
    uint64_t time;
    bool forks; /* its labels are about to be inherited, so they had better be recent */
};

/* The labels of a process that had LABELS until now. A failure is left to profile_check. */
uint32_t cgroups_follow(struct cgroups *cgroups, struct cgroup_membership *membership,
                        uint32_t labels, struct cgroup_sighting sighting);
