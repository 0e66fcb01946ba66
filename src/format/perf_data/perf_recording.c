#include "format/perf_data/perf_recording.h"

#include "format/cut_chains.h"
#include "format/hybrid_events.h"
#include "symbol/kernel/kernel_names.h"

#include <elf.h>
#include <sys/utsname.h>

unsigned perf_machine_named(const char *architecture)
{
    if (string_equal(architecture, "x86_64"))
        return EM_X86_64;
    return string_equal(architecture, "aarch64") || string_equal(architecture, "arm64") ? EM_AARCH64
                                                                                        : EM_NONE;
}

static struct error *add_guest_sample(struct perf_recording *recording, const struct record *record)
{
    struct profile *profile = recording->profile;
    struct resolved_record host;
    TRY(ingest_resolve(recording->ingest, record, &host));
    uint32_t stack = profile_intern_stack(profile, host.stack,
                                          profile_intern_marker(profile, "[guest]", FRAME_MARKER));
    struct sample sample = {record->time, record->sample.weight, stack, host.thread, record->cpu};
    profile_add_sample(profile, record->sample.event, &sample);
    return NULL;
}

static void compare_with_this_machine(struct perf_recording *recording, struct perf_origin origin)
{
    struct utsname system;
    if (uname(&system) != 0)
        return;
    recording->same_host = string_equal(origin.host, system.nodename);
    if (string_equal(origin.release, system.release))
        recording->kernel_build_id_size = running_kernel_build_id(recording->kernel_build_id);
}

struct error *perf_recording_init(struct import *import, struct perf_origin origin,
                                  unsigned machine, struct perf_recording *recording)
{
    struct profile *profile = recording->profile = import->profile;
    if (*origin.architecture)
        profile_set_attribute(profile, ATTRIBUTE_ARCHITECTURE, origin.architecture);
    if (*origin.release)
        profile_set_attribute(profile, ATTRIBUTE_KERNEL, origin.release);
    compare_with_this_machine(recording, origin);
    struct ingest_options options = {
        .machine = machine,
        .symbols = import->symbols,
        .reporter = import->reporter,
    };
    return ingest_create(profile, &options, &recording->ingest);
}

void perf_recording_deinit(struct perf_recording *recording)
{
    ingest_destroy(recording->ingest);
}

struct error *perf_recording_add_event(struct perf_recording *recording, const char *name,
                                       const char *unit, size_t *index)
{
    struct profile *profile = recording->profile;
    char unique[EVENT_TEXT_SIZE];
    if (profile_find_event(profile, name) >= 0) {
        snprintf(unique, sizeof(unique), "%.200s#%zu", name, profile->events.count + 1);
        name = unique;
    }
    return profile_add_event(profile, name, unit, index);
}

const char *perf_unit_of(const char *event_name)
{
    bool is_time = starts_with(event_name, "cpu-clock") || starts_with(event_name, "task-clock") ||
                   starts_with(event_name, "offcpu-time");
    return is_time ? UNIT_NANOSECONDS : UNIT_EVENTS;
}

bool perf_event_is_dummy(const char *event_name)
{
    return string_equal(event_name, "dummy") || starts_with(event_name, "dummy:") ||
           starts_with(event_name, "dummy/");
}

static void identify_mapping(const struct perf_recording *recording, struct record *record)
{
    struct map_record *map = &record->map;
    if (map->build_id_size)
        return;
    if (record->pid == RECORD_KERNEL_PID && starts_with(map->path, "[kernel")) {
        /* The symbolizer still checks that the kernel lies where it did. */
        map->build_id = recording->kernel_build_id;
        map->build_id_size = recording->kernel_build_id_size;
    } else if (!map->inode && !recording->same_host) {
        /* No file has this inode, so none that merely shares the path gives its names. */
        map->inode = UINT64_MAX;
    }
}

struct error *perf_recording_handle(struct perf_recording *recording, struct record record,
                                    bool guest)
{
    if (record.type == RECORD_MAP)
        identify_mapping(recording, &record);
    if (record.type == RECORD_SAMPLE && !record.pid && !record.tid)
        record.sample.name = "swapper";
    return record.type == RECORD_SAMPLE && guest ? add_guest_sample(recording, &record)
                                                 : ingest_handle(recording->ingest, &record);
}

/* A sample stamped 0 has no time. Among samples that do, it counts as being with the first. */
static void settle_times(struct profile *profile)
{
    uint64_t first = UINT64_MAX;
    vector_for_each (event, &profile->events) {
        size_t timed = event_search(event, 1);
        if (timed < event->count)
            first = MIN(first, event->times[timed]);
        else if (event->count)
            event->flags &= ~(unsigned)EVENT_TIMED;
    }
    vector_for_each (event, &profile->events)
        for (size_t i = 0; event->flags & EVENT_TIMED && i < event->count && !event->times[i]; i++)
            event->times[i] = first;
}

struct error *perf_recording_finish(struct perf_recording *recording)
{
    TRY(ingest_finish(recording->ingest));
    settle_times(recording->profile);
    TRY(report_cut_chains(recording->profile));
    return add_hybrid_sums(recording->profile);
}
