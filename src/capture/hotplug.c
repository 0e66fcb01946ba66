/* CPUs that come and go. One that goes offline takes the events of the whole CPU along for good. */
#include "capture/recording.h"
#include "capture/target/system.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

/*
 * 0 for a CPU that is offline. Otherwise it differs each time that the CPU has come back, however
 * briefly it was away, since the kernel then makes this folder anew.
 */
static uint64_t incarnation_of(uint32_t cpu, const u32_vector *online)
{
    char path[64];
    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
    struct stat status;
    return !has_number(online, cpu) ? 0 : stat(path, &status) == 0 ? status.st_ino : 1;
}

struct error *watch_cpus(struct capture *capture)
{
    const u32_vector *online = &capture->target.online;
    vector_for_each (cpu, online)
        TRY_ALLOC(map_set(&capture->cpu_incarnations, *cpu, incarnation_of(*cpu, online)));
    return NULL;
}

/* The old descriptor stays open: a clock's still holds its count. */
static struct error *reopen(struct capture *capture, struct cpu_event *event)
{
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    TRY(open_cpu_event(capture, event));
    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

static void follow_change(struct capture *capture, uint32_t cpu, bool online)
{
    cleanup(error_destroy_pointer) struct error *error = NULL;
    bool lost_events = false;
    vector_for_each (event, &capture->cpu_events) {
        lost_events |= event->cpu == cpu;
        if (event->cpu == cpu && online && !error && !capture->finished)
            error = reopen(capture, event);
    }
    if (!has_number(&capture->target.cpus, cpu))
        return;
    capture->cpus_changed = true;
    const char *fix = "for a steady picture, record again once the CPUs have settled";
    if (error)
        set_problem(capture, NULL, "cpu unsampled", fix,
                    "CPU %u came back online, and what ran on it afterwards is missing: %s", cpu,
                    error->message);
    set_problem(capture, NULL, "cpu offline", fix, "CPU %u went offline during the recording%s",
                cpu,
                online && lost_events ? ", and up to a second after its return is missing" : "");
}

struct error *update_cpus(struct capture *capture)
{
    cleanup_vector u32_vector online = {0};
    TRY(list_online_cpus(&online));
    vector_for_each (cpu, &capture->target.online) {
        uint64_t *known = map_find(&capture->cpu_incarnations, *cpu);
        uint64_t present = incarnation_of(*cpu, &online);
        if (present != *known)
            follow_change(capture, *cpu, present != 0);
        *known = present;
    }
    /* It has no rings, and tasks that have inherited their events can't be given more. */
    vector_for_each (cpu, &online) {
        if (capture->options->cpus.count || map_find(&capture->cpu_incarnations, *cpu))
            continue;
        capture->cpus_changed = true;
        set_problem(capture, NULL, "cpus", "start a new recording once the CPUs have settled",
                    "CPU %u came online during the recording, and what ran on it is missing", *cpu);
    }
    return NULL;
}
