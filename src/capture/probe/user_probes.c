/* Opens a probe's perf event on the target's threads, and on each process that inherits none. */
#include "capture/probe/user_probes.h"

#include "base/cause.h"
#include "base/os/file.h"
#include "capture/target/system.h"
#include "ingest/procfs.h"

#include <errno.h>
#include <inttypes.h>

void user_probes_deinit(struct user_probes *probes)
{
    size_t position = 0;
    for (const struct map_slot *event; (event = map_next(&probes->process_events, &position));)
        close((int)event->value);
    map_deinit(&probes->process_events);
    vector_deinit(&probes->ids);
    close_all(&probes->events);
}

struct error *user_probe_add(struct user_probes *probes, enum probe_kind kind,
                             const struct binary *binary, uint64_t address, struct probe *probe)
{
    uint64_t offset, left;
    if (!elf_address_to_offset(binary->object, address, &offset, &left))
        return NULL;
    /* The file that was read, whatever its path holds or has come to mean. */
    char location[64];
    snprintf(location, sizeof(location), "%s:0x%" PRIx64, descriptor_path(binary->fd).text, offset);
    struct error *error = tracefs_add_location(probes->recording->tracefs, kind, location, probe);
    return error ? error_wrap(error, "cannot probe %s", binary->path) : NULL;
}

/*
 * Relatives with the same inherited events swap them at a context switch. One that then exits
 * closes the other's event, and the kernel takes the other's breakpoints out. Since Linux 6.12 an
 * event that asks for PERF_SAMPLE_READ is never swapped; before, it can't be inherited.
 */
static bool can_forbid_swapping(void)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.inherit = 1;
    attr.sample_type |= PERF_SAMPLE_READ;
    return !perf_try(&attr, 0, -1);
}

static struct perf_event_attr probe_attr(const struct user_probes *probes, uint32_t id,
                                         bool inherit)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_TRACEPOINT, id);
    attr.inherit = inherit;
    attr.sample_type |= inherit && probes->never_swapped ? PERF_SAMPLE_READ : 0;
    return attr;
}

static struct error *refusal(int number)
{
    enum { KERNEL_ENOTSUPP = 524 };
    if (number == KERNEL_ENOTSUPP || number == EOPNOTSUPP || number == ENOEXEC)
        return error_create(ERROR_UNSUPPORTED, "the kernel can't put a probe on the first "
                                               "instruction of that function; try a caller");
    return perf_refusal(number, "a probe", false);
}

static struct error *open_on_thread(struct user_probes *probes, const struct perf_event_attr *attr,
                                    uint32_t tid)
{
    int fd = perf_open(attr, (int)tid, -1, 0);
    if (fd < 0)
        return errno == ESRCH ? NULL : refusal(errno);
    return keep_fd(&probes->events, fd);
}

/*
 * The first event is for the program, and is not inherited: a child's copy would take the program
 * along when it exits.
 */
static struct error *open_on_target(struct user_probes *probes, uint32_t id)
{
    const struct target *target = &probes->recording->target;
    struct perf_event_attr own = probe_attr(probes, id, false);
    if (target->kind == TARGET_SYSTEM) {
        probes->never_swapped = true;
        int fd = perf_open(&own, -1, (int)target->cpus.items[0], 0);
        return fd < 0 ? refusal(errno) : keep_fd(&probes->events, fd);
    }
    probes->never_swapped = can_forbid_swapping();
    probes->joinable = target->kind == TARGET_CGROUP;
    struct perf_event_attr inherited = probe_attr(probes, id, target->follows_threads);
    inherited.inherit_thread =
        inherited.inherit && !target->follows_children && perf_can_inherit_threads_only();
    cleanup_vector u32_vector members = {0};
    for (size_t i = 0; target->kind == TARGET_CGROUP && i < target->processes.count; i++)
        TRY(list_threads(target->processes.items[i], &members));
    size_t first = probes->events.count;
    vector_for_each (tid, target->kind == TARGET_CGROUP ? &members : &target->threads) {
        if (probes->events.count == first)
            TRY(open_on_thread(probes, &own, *tid));
        TRY(open_on_thread(probes, &inherited, *tid));
    }
    /* Processes may yet join an empty cgroup. */
    if (probes->events.count == first && target->kind == TARGET_CGROUP)
        return open_on_thread(probes, &own, (uint32_t)getpid());
    return NULL;
}

struct error *user_probes_open(struct user_probes *probes, const struct probe *probe, int *fd)
{
    size_t first = probes->events.count;
    if (probe->id)
        TRY(open_on_target(probes, probe->id));
    *fd = probes->events.count > first ? probes->events.items[first] : -1;
    TRY_ALLOC(*fd < 0 || vector_push(&probes->ids, probe->id));
    return NULL;
}

static struct error *open_on_process(struct user_probes *probes, uint32_t pid, uint32_t id,
                                     bool inherit)
{
    uint64_t key = pack_pair(pid, 2 * id + inherit);
    if (map_find(&probes->process_events, key))
        return NULL;
    struct perf_event_attr attr = probe_attr(probes, id, inherit);
    cleanup_close int fd = perf_open(&attr, (int)pid, -1, 0);
    if (fd < 0)
        return errno == ESRCH ? NULL : refusal(errno);
    TRY_ALLOC(map_set(&probes->process_events, key, (uint64_t)fd));
    take_fd(&fd);
    return NULL;
}

struct error *user_probes_arm_process(struct user_probes *probes, uint32_t pid)
{
    vector_for_each (id, &probes->ids) {
        TRY(open_on_process(probes, pid, *id, false));
        if (probes->joinable)
            TRY(open_on_process(probes, pid, *id, true));
    }
    return NULL;
}

/* The kernel takes the probes off a process that runs a program with privileges. */
static struct error *arm_again(struct user_probes *probes, const struct record *exec)
{
    vector_for_each (id, &probes->ids)
        TRY(open_on_process(probes, exec->pid, *id, true));
    return add_incident(
        probes->recording, "probes detached", remedy_for(CAUSE_PROBES_DETACHED),
        "%s is set-user-ID, set-group-ID or unreadable, or has capabilities, so the "
        "kernel took the probes off it, and its first calls are missing",
        exec->name.text);
}

struct error *user_probes_observe(struct user_probes *probes, const struct record *record)
{
    bool exec = record->type == RECORD_NAME && record->name.exec;
    if (exec && probes->recording->target.kind != TARGET_SYSTEM &&
        runs_with_privileges(record->pid))
        return arm_again(probes, record);
    if ((probes->never_swapped && !probes->joinable) || record->pid != record->tid || !record->pid)
        return NULL;
    if (record->type == RECORD_FORK && probes->joinable && record->fork.parent_pid)
        TRY(user_probes_arm_process(probes, record->fork.parent_pid));
    return record->type == RECORD_FORK || exec ? user_probes_arm_process(probes, record->pid)
                                               : NULL;
}

struct error *user_probes_update(struct user_probes *probes)
{
    cleanup_vector u64_vector ended = {0};
    size_t position = 0;
    for (const struct map_slot *event; (event = map_next(&probes->process_events, &position));)
        if (!procfs_task_exists((uint32_t)(event->key >> 32)))
            TRY_ALLOC(vector_push(&ended, event->key));
    vector_for_each (key, &ended) {
        close((int)*map_find(&probes->process_events, *key));
        map_remove(&probes->process_events, *key);
    }
    return NULL;
}
