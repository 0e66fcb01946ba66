/* The runner's other half, in the child that it forks. */
#pragma once

#include "bench/runner.h"

#define SUPERVISOR_STOP_SIGNAL SIGTERM

struct supervisor_report {
    int failure; /* errno, if the job could not be started */
    int status;
    struct cost cost;
};

struct supervisor_files {
    int input, output, log; /* the job's standard files */
    int report;             /* gets one struct supervisor_report */
};

/* PARENT is the process that forked this one. */
_Noreturn void supervise(const struct runner *runner, const struct job *job,
                         const struct supervisor_files *files, pid_t parent);
