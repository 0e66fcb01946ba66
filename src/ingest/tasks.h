/* The processes and threads that are being followed, and their rows in the profile. */
#pragma once

#include "ingest/label/cgroups.h"
#include "ingest/space.h"
#include "model/handles.h"

enum { TASK_NAME_SIZE = 64 };

struct process {
    uint32_t pid;
    size_t task_count, running_count;
    uint64_t start_time;
    uint32_t generation; /* how many times it has called exec */
    uint64_t revision;   /* changes with whatever its threads' rows show of it */
    char name[TASK_NAME_SIZE];
    char *title, *command_line; /* may be NULL */
    uint32_t handle; /* its parent's main thread, its labels, and its JIT code's module */
    struct cgroup_membership cgroup;

    struct address_space *space;
    struct mapped_file *runtime_file; /* both NULL unless it runs a language runtime */
    struct runtime_process *runtime;
    uint64_t next_reminder; /* see runtimes_remind */
    /* It is in exec, or was a moment ago: its registers may still be the old program's. */
    bool loading;
    uint64_t next_look; /* when /proc may next be asked for its mappings */
};

struct task {
    uint32_t tid;
    struct process *process;
    char name[TASK_NAME_SIZE];
    uint64_t start_time, last_seen;
    bool exited;
    uint64_t stack_top; /* as the listener was last told */

    uint32_t row;          /* 0 until it is asked for, and after a change or a compaction */
    uint64_t row_revision; /* its process's, when the row was made */
};

struct task_set {
    struct profile *profile;
    struct symbolizer *symbolizer;
    const struct ingest_options *options;
    struct map tasks, processes; /* by tid and by pid */
    struct handles handles;
    struct cgroups cgroups;
    uint64_t next_sweep, jit_count;
};

/* Sets up all but the first three members. Call task_set_deinit in any case. */
must_check struct error *task_set_init(struct task_set *set);
void task_set_deinit(struct task_set *set);

/* The task that RECORD is of, which is added if it is new. NULL when memory runs out. */
struct task *task_set_get(struct task_set *set, const struct record *record);
struct process *task_set_find_process(const struct task_set *set, uint32_t pid);

/* Each takes a record of its type. */
must_check struct error *task_set_fork(struct task_set *set, const struct record *record);
must_check struct error *task_set_name(struct task_set *set, const struct record *record);
must_check struct error *task_set_arguments(struct task_set *set, const struct record *record);
void task_set_exit(struct task_set *set, const struct record *record);
/* The kernel reports the exec of a set-user-ID program as an exit too. Its mappings then follow. */
void task_set_revive(struct task_set *set, const struct record *record);

/* Frees the tasks that ended well before TIME. Cheap, since it acts only now and then. */
must_check struct error *task_set_sweep(struct task_set *set, uint64_t time);

void task_rename(struct task *task, const char *name);
uint32_t task_row(struct task_set *set, struct task *task);

must_check struct error *process_set_runtime(struct task_set *set, struct process *process,
                                             struct mapped_file *file, uint64_t bias);

/* The module of the process's generated code, added if need be. JITDUMP may be NULL. */
must_check struct error *process_jit_module(struct task_set *set, struct process *process,
                                            const char *jitdump, uint32_t *module);
