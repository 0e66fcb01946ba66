/*
 * The command's processes and threads, as the kernel's records show them. An entry of the channel
 * is believed only if it names one that has loaded the library. A program that runs without the
 * library is reported, since nothing that it allocates is seen.
 */
#pragma once

#include "capture/message.h"
#include "capture/preload/host.h"

struct followed_process {
    uint32_t threads, last_tid; /* how many run; and once none does, the last that did */
    bool had_library;           /* before its exec, so entries of that time may still come */
    bool has_library, is_reported, is_forked;
    uint64_t began; /* its program */
    /* 0, or from when on ingest knows of a language runtime in it that must be read at once. */
    uint64_t polled_since;
    char name[COMM_SIZE];
};

/* Set the first three members; the rest starts as zero. */
struct followed {
    struct recording *recording;
    struct host *host;
    const char *event;
    struct map processes; /* struct followed_process, by pid */
    struct map threads;   /* pids by tid, with a mark once the thread has exited */
    u32_vector exits, older_exits;
    uint64_t unseen_programs;
    char first_unseen[COMM_SIZE];
};

void followed_deinit(struct followed *followed);
must_check struct error *followed_observe(struct followed *followed, const struct record *record);
/* NULL unless TID is a thread of PID, which has the library. One that *HAS_EXITED, or has gone
 * on to a program without it, must not be read. */
struct followed_process *followed_find(const struct followed *followed, uint32_t pid, uint32_t tid,
                                       bool *has_exited);
/* Call it after each reading of the channel. It forgets the threads that exited before the last. */
void followed_sweep(struct followed *followed);
/* Reports the programs that still run, and should have loaded the library by now. */
must_check struct error *followed_report(struct followed *followed);
