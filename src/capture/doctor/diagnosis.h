/* What this kernel and user allow, found by trying it. Nothing is recorded, and nothing changed. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct finding {
    const char *name; /* fixed, for scripts */
    bool ok;
    struct buffer what;
    /* For a lack: what to do, and the shell command that does it. Either may be empty. */
    struct buffer fix, command;
};

struct diagnosis {
    VECTOR(struct finding) findings;
    const char *backend; /* the one that a recording would take: "bpf", "perf", or NULL */
};

/* DIAGNOSIS starts zeroed. Call diagnosis_deinit whatever the outcome. */
must_check struct error *diagnose(struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);
