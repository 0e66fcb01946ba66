/* What a recording is of: checked, listed, and watched for its end. */
#pragma once

#include "capture/target/command.h"

enum target_kind { TARGET_COMMAND, TARGET_RUNNING, TARGET_SELF, TARGET_CGROUP, TARGET_SYSTEM };

struct target {
    enum target_kind kind;
    const struct capture_options *options;
    struct child child;
    u32_vector online; /* CPUs, as the recording began */
    u32_vector cpus;   /* those of them that are recorded */
    /* Running ones that hold a target, parents first. So many of the first are recorded whole. */
    u32_vector processes;
    size_t whole_processes;
    /* Running threads: those to record, and the others of their processes. */
    u32_vector threads, siblings;
    bool follows_threads, follows_children; /* that it starts from now on */
    VECTOR(int) pidfds; /* one for each of `options->pids`; -1 on a kernel without them */
    char *cgroup_path;
    int cgroup;
    bool cgroup_v2;
};

/* Forks the command, if there is one. Call target_deinit whatever the outcome. */
must_check struct error *target_init(struct target *target, const struct capture_options *options);
void target_deinit(struct target *target);

static inline bool target_is_tasks(const struct target *target)
{
    return target->kind != TARGET_CGROUP && target->kind != TARGET_SYSTEM;
}

/* Renews `processes`, `threads` and `siblings`. */
must_check struct error *target_list(struct target *target);
/* Appends all its running threads. *WHOLE is false if part of a cgroup could not be read. */
must_check struct error *target_list_threads(const struct target *target, u32_vector *tids,
                                             bool *whole);
/* Whether some of its threads may be waiting already as the recording starts. */
static inline bool target_has_waiting_threads(const struct target *target)
{
    return target->kind != TARGET_COMMAND && !target->options->cpus.count;
}
/* Whether the user named this task, rather than an ancestor of it. */
bool target_names(const struct target *target, uint32_t pid, uint32_t tid);
/* False for a process that inherited the target's perf events, though children are left out. */
bool target_may_hold(const struct target *target, uint32_t pid);
bool target_has_ended(struct target *target);
/* For the profile's attribute. It holds none of the command's arguments. */
void target_describe(const struct target *target, struct buffer *text);
/* Whether a thread of this name is one of wick's own. */
bool is_own_thread_name(const char *name);
