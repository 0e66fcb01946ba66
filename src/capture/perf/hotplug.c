#include "capture/perf/hotplug.h"

#include <sys/stat.h>

#define FIX "for a steady picture, record again once the CPUs have settled"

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

static struct error *follow_change(struct perf_events *events, uint32_t cpu, bool online)
{
    struct recording *recording = events->recording;
    bool reopened = false;
    cleanup(error_destroy_pointer) struct error *error =
        online ? perf_events_reopen(events, cpu, &reopened) : NULL;
    if (!has_number(&recording->target.cpus, cpu))
        return NULL;
    if (error)
        TRY(add_incident(recording, INCIDENT_CPU " unsampled", FIX,
                         "CPU %u came back online, and what ran on it afterwards is missing: %s",
                         cpu, error->message));
    return add_incident(recording, INCIDENT_CPU " offline", FIX,
                        "CPU %u went offline during the recording%s", cpu,
                        reopened ? ", and up to a second after its return is missing" : "");
}

struct error *follow_cpus(struct perf_events *events, struct map *incarnations)
{
    struct recording *recording = events->recording;
    cleanup_vector u32_vector online = {0};
    TRY(list_online_cpus(&online));
    vector_for_each (cpu, &recording->target.online) {
        const uint64_t *known = map_find(incarnations, *cpu);
        uint64_t present = incarnation_of(*cpu, &online);
        if (known && present != *known)
            TRY(follow_change(events, *cpu, present != 0));
        TRY_ALLOC(map_set(incarnations, *cpu, present));
    }
    /* It has no rings, and tasks that have inherited their events can't be given more. */
    vector_for_each (cpu, &online)
        if (!recording->options->cpus.count && !map_find(incarnations, *cpu))
            TRY(add_incident(
                recording, INCIDENT_CPU " new", "start a new recording once the CPUs have settled",
                "CPU %u came online during the recording, and what ran on it is missing", *cpu));
    return NULL;
}
