#include "capture/descendants.h"

#include "base/hash.h"
#include "capture/system.h"

#include <signal.h>

static bool still_runs(const struct descendant *process)
{
    struct task_status status;
    uint64_t started;
    return read_task_status(process->pid, &status) && !process_has_exited(&status) &&
           read_task_stat(process->pid, STAT_START_TICKS, &started) && started == process->started;
}

static bool descends_from(const struct map *parents, const struct map *roots, uint64_t pid)
{
    /* The parents were not read at one moment, so they may form a loop. */
    for (size_t steps = parents->count; !map_find(roots, pid); steps--) {
        const uint64_t *parent = map_find(parents, pid);
        if (!parent || !steps)
            return false;
        pid = *parent;
    }
    return true;
}

struct error *find_descendants(uint32_t root, descendant_list *list)
{
    cleanup(map_deinit) struct map roots = {0}, parents = {0};
    cleanup_vector u32_vector pids = {0};
    if (!proc_is_ours())
        return NULL;
    TRY_ALLOC(!root || map_set(&roots, root, 0));
    vector_for_each (known, list)
        TRY_ALLOC(!still_runs(known) || map_set(&roots, known->pid, 0));
    TRY(list_numbers("/proc", &pids));
    uint64_t parent;
    vector_for_each (pid, &pids)
        TRY_ALLOC(!read_task_stat(*pid, STAT_PARENT, &parent) || map_set(&parents, *pid, parent));
    list->count = 0;
    vector_for_each (pid, &pids) {
        struct descendant found = {*pid};
        if (*pid != root && descends_from(&parents, &roots, *pid) &&
            read_task_stat(*pid, STAT_START_TICKS, &found.started))
            TRY_ALLOC(vector_push(list, found));
    }
    return NULL;
}

bool signal_descendants(const descendant_list *list, int signal)
{
    bool any = false;
    vector_for_each (process, list)
        any |= still_runs(process) && kill((pid_t)process->pid, signal) == 0;
    return any;
}
