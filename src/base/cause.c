#include "base/cause.h"

#include "base/buffer.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each row has a designator
/* No two are the same. Files hold them: an older file shows the old words of one that is changed.
 */
static const char *const plain_words[CAUSE_COUNT] = {
    [CAUSE_NONE] = "",

    [CAUSE_NOT_ROOT] = "record as root, or see `wick doctor`",
    [CAUSE_CONTAINER] = "this container or namespace withholds the capabilities for that: record "
                        "from the host, or see `wick doctor` for the options that give them",
    [CAUSE_POLICY] = "a seccomp filter or a security module refuses it: `wick doctor` shows what "
                     "to change",
    [CAUSE_LOCKDOWN] = "only a new boot ends lockdown: boot with lockdown=integrity",
    [CAUSE_PARANOID_ABOVE_0] = "record as root, or set kernel.perf_event_paranoid to 0",
    [CAUSE_PARANOID_ABOVE_1] = "record as root, or set kernel.perf_event_paranoid to 1",
    [CAUSE_PARANOID_ABOVE_2] = "record as root, or set kernel.perf_event_paranoid to 2",
    [CAUSE_NO_PTRACE] = "record as root, or with CAP_SYS_PTRACE",
    [CAUSE_HIDDEN_KERNEL] = "the kernel hides its addresses: record as root, or with CAP_SYSLOG",
    [CAUSE_KPTR_RESTRICT] = "the kernel hides its addresses from everyone: set "
                            "kernel.kptr_restrict to 1, and record as root or with CAP_SYSLOG",
    [CAUSE_PRIVILEGED_COMMAND] = "record it as root",
    [CAUSE_PROBES_DETACHED] = "attach to it once it runs",
    [CAUSE_ONLY_ROOT_MAY_RUN] = "run it as root",
    [CAUSE_SWITCHES_IN_KERNEL] = "record as root, or record the event off-cpu",

    [CAUSE_NO_BPF] = "record as root, with the eBPF back end",
    [CAUSE_BPF_CHOSEN] = "choose the perf_event back end",
    [CAUSE_PERF_CHOSEN] = "don't choose the perf_event back end",

    [CAUSE_HIGH_RATE] = "lower the sampling rate",
    [CAUSE_MANY_HITS] = "sample fewer of the hits",
    [CAUSE_MANY_ALLOCATIONS] = "sample fewer of the allocations",
    [CAUSE_NO_TICKS] = "no timer fired in the rest, and wick can't tell why; where the machine has "
                       "it, the event cycles also sees the time when interrupts are off",
    [CAUSE_MEMORY_BUDGET] = "record to a file to keep them all",

    [CAUSE_NO_TARGET] = "give a command or a process",
    [CAUSE_SEVERAL_TARGETS] = "choose running tasks, the whole system, or a cgroup",
    [CAUSE_THREAD_AS_PROCESS] = "give the pid of that process",
    [CAUSE_EVENT_LIST] = "give each event by itself",
    [CAUSE_EVENT_MODIFIER] = "leave the modifier out",
    [CAUSE_EVENT_NOT_RECORDED] = "record that event too",
    [CAUSE_NO_SIDE] = "ask for user frames, for kernel frames, or for both",
    [CAUSE_RATE_AND_PERIOD] = "give a rate or a period",
    [CAUSE_SHORT_PERIOD] = "give a longer period, or a rate",
    [CAUSE_LONG_ALLOC_INTERVAL] = "give a shorter interval",

    [CAUSE_NO_KALLSYMS] = "copy /proc/kallsyms as root on that machine, in the same boot, and give "
                          "that copy",
    [CAUSE_NO_PERF_MAP] = "give its perf map",
    [CAUSE_STRIPPED] = "build it with `-g` and don't strip it (no `-s`), or give a folder with an "
                       "unstripped copy",
    [CAUSE_STRIPPED_SYSTEM_FILE] = "install its debug package, set DEBUGINFOD_URLS, or give a "
                                   "folder with its debug file",
    [CAUSE_MISSING_FILE] = "give a folder with the very file that ran, or a sysroot",
    [CAUSE_FILES_MAY_DIFFER] = "if one has been rebuilt since, open the perf.data itself, or give "
                               "a sysroot with the old files",
    [CAUSE_UNNAMED_IN_FIREFOX] = "give their folder; or open it where it was made, as with `samply "
                                 "load`, and save it from there",
    [CAUSE_PERF_COPIED_LITTLE] = "record with `perf record --call-graph dwarf,65528`, or with wick "
                                 "as root",

    [CAUSE_UNKNOWN_EVENT] = "choose one of those events",
    [CAUSE_UNLIKE_EVENTS] = "record the same event for both, or choose one that both have",
    [CAUSE_UNLIKE_WEIGHTS] = "compare counts of samples if both were sampled at one rate, and "
                             "normalize them too if they were not",
    [CAUSE_NO_TIMES] = "leave the range of time out",
    [CAUSE_NO_GROUPS] = "choose another grouping",
    [CAUSE_NO_TASKS] = "don't choose among tasks",
    [CAUSE_NO_TASK_IDS] = "choose tasks by name",
    [CAUSE_NO_KERNEL_MARKS] = "keep both user and kernel frames",
    [CAUSE_NO_WAKERS] = "show no wakers, or record lock, off-cpu or wall with eBPF",

    [CAUSE_PARTLY_FOLDED] = "to read the lines that end in a number, remove the others",
    [CAUSE_UNKNOWN_ENDING] = "use one of those endings, or name a format",
    [CAUSE_UNWRITABLE] = "choose another place",
    [CAUSE_NO_SPACE] = "free some space, or choose another place",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const char *remedy_for(enum cause cause)
{
    return plain_words[cause];
}

enum cause cause_of_remedy(const char *remedy)
{
    for (enum cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++)
        if (string_equal(remedy, plain_words[cause]))
            return cause;
    return CAUSE_NONE;
}

const char *remedy_worded(wording_function *wording, const char *remedy)
{
    return (wording ? wording(cause_of_remedy(remedy)) : NULL) ?: remedy;
}

struct error *error_because(enum cause cause, struct error *error)
{
    /* That one is a constant. */
    if (error->code != ERROR_NO_MEMORY)
        error->cause = cause;
    return error;
}

struct error *error_worded(wording_function *wording, struct error *error)
{
    if (!error || !error->cause)
        return error;
    const char *remedy = remedy_worded(wording, remedy_for(error->cause));
    return error_because(CAUSE_NONE, error_add_remedy(error, "%s", remedy));
}

void reporter_advise(const struct reporter *reporter, enum cause cause, const char *format, ...)
{
    if (!reporter)
        return;
    cleanup_buffer struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    reporter_notice(reporter, "%s%s%s", buffer_string(&message), cause ? "; " : "",
                    remedy_worded(reporter->wording, remedy_for(cause)));
}
