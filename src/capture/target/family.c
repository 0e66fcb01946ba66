#include "capture/target/family.h"

#include "base/os/file.h"
#include "capture/target/system.h"

#include <limits.h>

/* Each thread lists the children that it started. */
static struct error *list_children(uint32_t pid, uint32_t tid, u32_vector *children)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/task/%u/children", pid, tid);
    cleanup_buffer struct buffer list = {0};
    error_destroy(read_file(path, INT_MAX, &list));
    uint32_t child;
    for (const char *rest = buffer_string(&list); proc_next_pid(&rest, &child);)
        TRY_ALLOC(vector_push(children, child));
    return NULL;
}

/* For a kernel without those lists. FAMILIES has each process's parent above its pid. */
static struct error *list_all_parents(u64_vector *families)
{
    cleanup_vector u32_vector all = {0};
    TRY(list_numbers("/proc", &all));
    uint64_t parent;
    vector_for_each (pid, &all)
        if (read_task_stat(*pid, STAT_PARENT, &parent))
            TRY_ALLOC(vector_push(families, pack_pair((uint32_t)parent, *pid)));
    return NULL;
}

struct error *list_family(u32_vector *pids, bool descendants, const struct map *skipped,
                          u32_vector *tids)
{
    cleanup(map_deinit) struct map listed = {0};
    cleanup_vector u64_vector families = {0};
    TRY_ALLOC(map_set(&listed, (uint32_t)getpid(), 0));
    vector_for_each (pid, pids)
        TRY_ALLOC(map_set(&listed, *pid, 0));
    if (descendants && access("/proc/thread-self/children", F_OK) != 0)
        TRY(list_all_parents(&families));
    for (size_t i = 0; i < pids->count; i++) {
        cleanup_vector u32_vector children = {0};
        size_t first = tids->count;
        TRY(list_threads(pids->items[i], tids));
        for (size_t each = first; descendants && each < tids->count; each++)
            TRY(list_children(pids->items[i], tids->items[each], &children));
        vector_for_each (family, &families)
            TRY_ALLOC(*family >> 32 != pids->items[i] || vector_push(&children, (uint32_t)*family));
        vector_for_each (child, &children)
            if (!map_find(&listed, *child) && !map_find(skipped, *child))
                TRY_ALLOC(map_set(&listed, *child, 0) && vector_push(pids, *child));
    }
    return NULL;
}
