/*
 * The kernel takes its perf events from a task that runs a set-user-ID or set-group-ID program, or
 * one that its user can't read. eBPF's timers go on; the other back end, and user probes, do not.
 */
#include "base/clock.h"
#include "capture/recording.h"
#include "capture/target/system.h"

#include <sys/stat.h>

static bool needs_events_of_tasks(const struct capture *capture)
{
    return target_is_tasks(&capture->target) &&
           (!capture->programs || capture->settings.user_probes);
}

static void report(struct capture *capture, const char *name)
{
    capture->detached = true;
    set_problem(
        capture, NULL, "detached",
        geteuid()           ? "put sudo before wick, and not in the command"
        : capture->programs ? "attach to it with -p once it runs"
                            : "use the eBPF back end, or attach to it with -p once it runs",
        "%s is set-user-ID, set-group-ID or unreadable, so the kernel %s it and its children", name,
        capture->programs ? "took the probes off" : "stopped recording");
}

static bool runs_with_privileges(uint32_t pid)
{
    struct stat status;
    return stat(task_path(pid, "exe").text, &status) == 0 ? status.st_mode & (S_ISUID | S_ISGID)
                                                          : mappings_are_hidden(pid);
}

/* The kernel reports that as an exit, though the task goes on. */
void detachment_observe(struct capture *capture, const struct record *record)
{
    enum { EXITING = 4 }; /* the kernel's PF_EXITING */
    uint64_t flags;
    struct task_status status;
    capture->heard_of_tasks = true;
    if (record->type == RECORD_EXIT && record->pid == record->tid &&
        needs_events_of_tasks(capture) && read_task_stat(record->pid, STAT_FLAGS, &flags) &&
        !(flags & EXITING) && runs_with_privileges(record->pid) && proc_is_ours() &&
        read_task_status(record->pid, &status))
        report(capture, status.name);
}

/* The command's own events go before they have started, so not even its exec is reported. */
void detachment_update(struct capture *capture)
{
    const struct child *child = &capture->target.child;
    bool has_run = child->ended || capture->time - capture->profile->start_time > SECOND / 4;
    if (capture->target.kind == TARGET_COMMAND && has_run && !capture->heard_of_tasks &&
        needs_events_of_tasks(capture))
        report(capture, child->name);
}
