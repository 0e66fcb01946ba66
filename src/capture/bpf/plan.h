/* Which eBPF programs a recording would need, and their settings. It is made before any loads. */
#pragma once

#include "base/vector.h"
#include "capture/bpf/kernel/shared.h"

struct program_plan {
    struct settings settings;
    VECTOR(const char *) names;
};

/* Whether threads that are waiting as the recording starts must be found. */
static inline bool follows_waits(const struct settings *settings)
{
    return settings->wait_collector || settings->lock_collector;
}
