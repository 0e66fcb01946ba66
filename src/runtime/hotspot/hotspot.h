/*
 * HotSpot, the JVM of OpenJDK. Java's frames lie on the machine's stack, so the sample's copy of it
 * is enough: the unwinder steps through them here, and each is named from the process as it does.
 */
#pragma once

#include "runtime/hotspot/sites.h"

struct java_frame {
    uint64_t sp, pc;
    uint32_t native, java; /* locations; `java` may be 0 */
};

struct hotspot_process {
    struct jvm jvm;
    struct sites sites;
    VECTOR(struct java_frame) frames; /* of the sample at hand, the innermost first */
    struct site *caller;              /* that the last step led to, or NULL */
    bool has_gap;
};

extern const struct runtime_type hotspot_runtime;
