/*
 * Causes whose remedy depends on who is asking: one user types `-F 99` and sudo, another sets
 * `frequency` in a C program. Code that serves both says what happened, with the facts, and names
 * the cause. cli/remedies.c and engine/api_remedies.c then word the remedy.
 *
 * Each cause also has plain words, which serve where those two have none. They are what a profile
 * and its file hold, and a problem's cause is known again by them. Any other remedy is shown as it
 * stands.
 */
#pragma once

#include "base/error.h"
#include "base/reporter.h"

enum cause {
    CAUSE_NONE,

    /* Permission. capture/doctor/refusal.h tells these apart. */
    CAUSE_NOT_ROOT,
    CAUSE_CONTAINER,
    CAUSE_POLICY,
    CAUSE_LOCKDOWN,
    CAUSE_PARANOID_ABOVE_0,
    CAUSE_PARANOID_ABOVE_1,
    CAUSE_PARANOID_ABOVE_2,
    CAUSE_NO_PTRACE,
    CAUSE_HIDDEN_KERNEL,
    CAUSE_KPTR_RESTRICT,
    CAUSE_PRIVILEGED_COMMAND,
    CAUSE_PROBES_DETACHED,
    CAUSE_ONLY_ROOT_MAY_RUN,
    CAUSE_SWITCHES_IN_KERNEL,

    /* The back end */
    CAUSE_NO_BPF,
    CAUSE_BPF_CHOSEN,
    CAUSE_PERF_CHOSEN,

    /* More samples than wick or the kernel can take */
    CAUSE_HIGH_RATE,
    CAUSE_MANY_HITS,
    CAUSE_MANY_ALLOCATIONS,
    CAUSE_NO_TICKS,
    CAUSE_MEMORY_BUDGET,

    /* What to record */
    CAUSE_NO_TARGET,
    CAUSE_SEVERAL_TARGETS,
    CAUSE_THREAD_AS_PROCESS,
    CAUSE_EVENT_LIST,
    CAUSE_EVENT_MODIFIER,
    CAUSE_EVENT_NOT_RECORDED,
    CAUSE_NO_SIDE,
    CAUSE_RATE_AND_PERIOD,
    CAUSE_SHORT_PERIOD,
    CAUSE_LONG_ALLOC_INTERVAL,

    /* Names and stacks */
    CAUSE_NO_KALLSYMS,
    CAUSE_NO_PERF_MAP,
    CAUSE_STRIPPED,
    CAUSE_STRIPPED_SYSTEM_FILE,
    CAUSE_MISSING_FILE,
    CAUSE_FILES_MAY_DIFFER,
    CAUSE_UNNAMED_IN_FIREFOX,
    CAUSE_PERF_COPIED_LITTLE,

    /* Views */
    CAUSE_UNKNOWN_EVENT,
    CAUSE_UNLIKE_EVENTS,
    CAUSE_UNLIKE_WEIGHTS,
    CAUSE_NO_TIMES,
    CAUSE_NO_GROUPS,
    CAUSE_NO_TASKS,
    CAUSE_NO_TASK_IDS,
    CAUSE_NO_KERNEL_MARKS,
    CAUSE_NO_WAKERS,

    /* Files */
    CAUSE_PARTLY_FOLDED,
    CAUSE_UNKNOWN_ENDING,
    CAUSE_UNWRITABLE,
    CAUSE_NO_SPACE,

    CAUSE_COUNT
};

/* The plain words. */
const char *remedy_for(enum cause cause);
/* The cause whose plain words are REMEDY, or CAUSE_NONE. */
enum cause cause_of_remedy(const char *remedy);
/* REMEDY in the words of WORDING, which may be NULL. */
const char *remedy_worded(wording_function *wording, const char *remedy);

/* Gives ERROR back, with CAUSE. */
makes_error struct error *error_because(enum cause cause, struct error *error);
/* "MESSAGE; REMEDY", ready to be shown, if ERROR has a cause. Takes ERROR over; accepts NULL. */
must_check struct error *error_worded(wording_function *wording, struct error *error);
/* A notice, followed by the remedy for CAUSE in the reporter's words. */
void reporter_advise(const struct reporter *reporter, enum cause cause, const char *format, ...)
    printf_like(3, 4);
