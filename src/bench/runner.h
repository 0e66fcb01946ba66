/*
 * Running commands so that none outlives its job. Each job has a supervisor: a child of wick, in a
 * session of its own, that adopts every orphan of the job and kills whatever is left when the job
 * ends, when it is cancelled, and when wick dies.
 */
#pragma once

#include "base/os/login.h"
#include "bench/cost.h"

#include <signal.h>

/*
 * While a runner lives, signals that would end wick are held back and make jobs fail with
 * ERROR_CANCELLED, so that callers can clean up; runner_deinit lets them through. Under sudo, wick
 * acts as the user who called sudo for that time. There must be no other thread.
 */
struct runner {
    bool active;
    int signals; /* a signalfd that is never read */
    sigset_t old_mask;
    struct sigaction old_child_action;
    struct identity invoker;
    struct login login; /* the invoker's, if that differs */
};

must_check struct error *runner_init(struct runner *runner);
void runner_deinit(struct runner *runner);
/* The home folder of the user whom wick acts for, or NULL. */
const char *runner_home(const struct runner *runner);
/* Waits up to MILLISECONDS for a signal, and gives ERROR_CANCELLED if one has come. */
must_check struct error *runner_pause(const struct runner *runner, int milliseconds);

struct job {
    const char *const *command; /* ends with NULL */
    /*
     * Or a function, which runs in a process of its own and gives an exit status. It may write to
     * its standard output and error. Under sudo it runs as root.
     */
    int (*function)(const void *context);
    const void *context;

    const char *directory; /* NULL: wick's own */
    /* Git's variables that name a repository are dropped, unless this is set. */
    bool keep_git_variables;
    const char *const *variables; /* "NAME=VALUE" to add, ending with NULL; or NULL */
    const struct buffer *input;   /* NULL: none */
    struct buffer *output;        /* gets all of standard output; or NULL */
    bool output_to_log;           /* else, without `output`, it is dropped */
    bool count_events;
};

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

struct job_result {
    int status; /* as a shell gives it */
    struct cost cost;
    char log[4096]; /* the end of standard error */
};

/* A command that fails is no error here: see `status`. */
must_check struct error *runner_run(const struct runner *runner, const struct job *job,
                                    struct job_result *result);

/* "`COMMAND` ended with status N", and the last lines of its log. */
makes_error struct error *job_failure(const char *command, const struct job_result *result);
