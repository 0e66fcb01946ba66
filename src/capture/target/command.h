/* The command that a recording runs. It is forked at once, and held until all is ready for it. */
#pragma once

#include "base/buffer.h"
#include "capture/capture.h"

struct child {
    pid_t pid; /* 0 if there is none. It is reaped last of all, so the number stays its own. */
    int pidfd, channel;
    const char *name;
    char *path; /* of the file that it will run */
    struct identity user;
    struct buffer variables; /* to set in its environment; each ends in a NUL */
    bool ended;
    int status;        /* as a shell gives it; -1 if something else has reaped it */
    uint64_t cpu_time; /* once it has ended: its own, and that of the children that it waited for */
};

enum { MOST_LATE_VARIABLES = 3 };

#define NO_CHILD ((struct child){.pidfd = -1, .channel = -1})

must_check struct error *child_fork(const struct capture_options *options, struct child *child);
/* "NAME=VALUE", for up to MOST_LATE_VARIABLES names. It takes the place of a namesake. */
void child_set_variable(struct child *child, const char *format, ...) printf_like(2, 3);
/* Returns once the command has replaced the child, or with the reason why it has not. */
must_check struct error *child_release(struct child *child);
void child_signal(struct child *child, int signal);
/* Whether it has ended, or does within TIMEOUT. */
bool child_wait(struct child *child, uint64_t timeout);
/* Kills it, if it still runs. */
void child_deinit(struct child *child);

/* The file that a shell would run for NAME, to free. */
must_check struct error *find_program(const char *name, char **path);
/* A descriptor that becomes readable when the process ends, or -1. */
int open_pidfd(pid_t pid);
