/*
 * One recording: a target, its events, and a back end that fills a profile. One thread calls all of
 * this. It is the thread that writes the profile, and it may compact it between calls. No signal
 * handler is installed and no signal's disposition is changed.
 */
#pragma once

#include "base/os/output.h"
#include "symbol/symbolizer.h"

#include <signal.h>

enum { TASK_FREQUENCY = 999, SYSTEM_FREQUENCY = 99, HIGHEST_FREQUENCY = 100000 };

enum capture_backend { BACKEND_AUTO, BACKEND_BPF, BACKEND_PERF };

struct capture_options {
    /* The target. With one of the others, a command only says for how long to record. */
    const char *const *command; /* ends with NULL; or NULL */
    u32_vector pids, tids, cpus;
    bool no_children; /* only the processes of `pids`, and not their descendants */
    bool all;
    const char *cgroup;
    bool self; /* the calling process, but for wick's own threads */

    const char *const *events; /* none means "cpu" */
    size_t event_count;
    const char *trigger;
    uint32_t frequency;      /* 0: 999 for a command or a pid, 99 for the whole system */
    uint64_t period;         /* 0: by frequency, or every hit of a probe */
    uint64_t alloc_interval; /* mean bytes between sampled allocations; 0 for the default */
    bool user_only, kernel_only, idle;
    enum capture_backend backend;
    bool needs_wakers; /* refuse to record waits with a back end that can't tell who ended them */
    bool keep_command_lines;

    /* The command's user, and its standard input, output and error; 0 leaves one as it is. */
    struct identity run_as;
    int command_input, command_output, command_error;
    /* Its blocked signals. NULL: the calling thread's, or none if thread_start made that thread. */
    const sigset_t *command_signal_mask;

    struct symbol_options symbols;
    const struct reporter *reporter;
};

struct capture_state {
    bool target_ended; /* the command has exited, or every pid has */
    bool triggered;    /* nothing after the trigger's time is recorded */
    bool urgent;       /* poll again within milliseconds */
    uint64_t time;     /* the profile is complete up to here */
};

struct capture;

/*
 * Checks the target and the events, loads the back end, and adds the events and attributes to
 * PROFILE. The command does not run yet. PROFILE and OPTIONS must outlive the capture.
 */
must_check struct error *capture_create(const struct capture_options *options,
                                        struct profile *profile, struct capture **result);
/* Starts sampling, and the command: ERROR_NOT_FOUND or ERROR_NOT_EXECUTABLE if it can't run. */
must_check struct error *capture_start(struct capture *capture);

/* The time on the clock that the kernel stamps records with. */
uint64_t capture_now(const struct capture *capture);

/* Readable when capture_poll should be called soon. Call it four times a second in any case. */
int capture_fd(const struct capture *capture);
/* Moves what has been recorded into the profile. Does not block. */
must_check struct error *capture_poll(struct capture *capture, struct capture_state *state);
/*
 * Names new locations, and renews counters and problems. Call it before the profile is read. Waits
 * that are still going on are provisional for a while, to learn their wakers, unless PRESENT is
 * set.
 */
must_check struct error *capture_update(struct capture *capture, bool present);

/* The same with PRESENT, and even the problems that are costly to find are renewed at once. */
must_check struct error *capture_end_interval(struct capture *capture);
/*
 * From the last update on, the events' counters and the profile's problems are those of a new
 * interval. Drop the old one's samples first.
 */
must_check struct error *capture_begin_interval(struct capture *capture);

/* Stops sampling and completes the profile. A command that still runs is left running. */
must_check struct error *capture_finish(struct capture *capture);

/*
 * After capture_finish: makes the counters and problems those of all the intervals together. Only
 * the problems of names, which take the samples to find, stay those of the last.
 */
must_check struct error *capture_report_totals(struct capture *capture);

/* Sends a signal to the command, if it still runs. */
void capture_signal(struct capture *capture, int signal);
/*
 * Waits up to TIMEOUT nanoseconds for the command to end. If it has, gives true and its status as a
 * shell does: 128 + N for a signal, or -1 if it was reaped elsewhere. With no command, true and 0.
 */
bool capture_wait_command(struct capture *capture, uint64_t timeout, int *status);

/* Frees everything, in the kernel too. Kills a command that has not ended. */
void capture_destroy(struct capture *capture);
DEFINE_DESTROY_POINTER(capture)
