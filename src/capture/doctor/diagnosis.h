/* What this kernel and user allow, found by trying it. Nothing is recorded, and nothing changed. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* What would mend a lack, where the way to get it depends on who asks and from where. */
struct need {
    enum {
        NEED_NOTHING,
        NEED_SETTING,       /* kernel.`setting` at `value` */
        NEED_CAPABILITIES,  /* those that have a bit in `value` */
        NEED_LOCKED_MEMORY, /* a limit of `value` bytes */
        NEED_DESCRIPTORS,   /* a limit of `value` */
        NEED_POLICY,        /* capabilities and settings allow it, yet it is refused */
        NEED_HOST_PIDS,
    } kind;
    uint64_t value;
    const char *setting;
};

struct finding {
    const char *name; /* fixed, for scripts */
    bool ok;
    struct buffer what;
    struct need need;
    /* What to do, and the shell command that does it. With a need, both are left to the caller. */
    struct buffer fix, command;
};

struct diagnosis {
    VECTOR(struct finding) findings;
    const char *backend; /* the one that a recording would take: "bpf", "perf", or NULL */
};

/* DIAGNOSIS starts zeroed. Call diagnosis_deinit whatever the outcome. */
must_check struct error *diagnose(struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);
