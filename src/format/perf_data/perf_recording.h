/* What perf.data and the CTF that perf makes of it have in common: their way into a profile. */
#pragma once

#include "format/import.h"
#include "ingest/ingest.h"

/* Where a recording was made. Each is "" if unknown. */
struct perf_origin {
    const char *host, *release, *architecture;
};

struct perf_recording {
    struct profile *profile;
    struct ingest *ingest;
    bool same_host; /* the paths in it mean this machine's files */
    /* The running kernel's, if the recording names its release. */
    uint8_t kernel_build_id[BUILD_ID_MAX];
    size_t kernel_build_id_size;
};

/* EM_X86_64, EM_AARCH64 or EM_NONE, for what `uname -m` prints. */
unsigned perf_machine_named(const char *architecture);

/* RECORDING starts zeroed. Call perf_recording_deinit in any case. */
must_check struct error *perf_recording_init(struct import *import, struct perf_origin origin,
                                             unsigned machine, struct perf_recording *recording);
void perf_recording_deinit(struct perf_recording *recording);

/* Adds an event under perf's name for it, with "#" and its position if that is taken. */
must_check struct error *perf_recording_add_event(struct perf_recording *recording,
                                                  const char *name, const char *unit,
                                                  size_t *index);
/* For an event whose samples carry periods. */
const char *perf_unit_of(const char *event_name);
/* perf adds such an event to be told of mappings and tasks. It never has samples. */
bool perf_event_is_dummy(const char *event_name);

/* Handles a record now. GUEST: it is a sample of a virtual machine or a hypervisor. */
must_check struct error *perf_recording_handle(struct perf_recording *recording,
                                               struct record record, bool guest);
must_check struct error *perf_recording_finish(struct perf_recording *recording);
