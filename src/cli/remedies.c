#include "cli/remedies.h"

#define PARANOID(level)                                                                            \
    "use sudo, or allow it with `sudo sysctl kernel.perf_event_paranoid=" #level "` (`wick "       \
    "doctor` shows other ways)"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each row has a designator
static const char *const words[CAUSE_COUNT] = {
    [CAUSE_NOT_ROOT] = "use sudo, or see `wick doctor`",
    [CAUSE_PARANOID_ABOVE_0] = PARANOID(0),
    [CAUSE_PARANOID_ABOVE_1] = PARANOID(1),
    [CAUSE_PARANOID_ABOVE_2] = PARANOID(2),
    [CAUSE_NO_PTRACE] = "use sudo, or give wick CAP_SYS_PTRACE (see `wick doctor`)",
    [CAUSE_HIDDEN_KERNEL] = "the kernel hides its addresses: use sudo, or give wick CAP_SYSLOG "
                            "(see `wick doctor`)",
    [CAUSE_KPTR_RESTRICT] = "the kernel hides its addresses from everyone: run `sudo sysctl "
                            "kernel.kptr_restrict=1`, and use sudo or give wick CAP_SYSLOG",
    [CAUSE_PRIVILEGED_COMMAND] = "put sudo before wick, and not in the command",
    [CAUSE_PROBES_DETACHED] = "attach to it with -p once it runs",
    [CAUSE_ONLY_ROOT_MAY_RUN] = "--keep-root runs it as root",
    [CAUSE_SWITCHES_IN_KERNEL] = "use sudo, or -e off-cpu",

    [CAUSE_NO_BPF] = "record with sudo and --backend bpf (`wick doctor` says what that needs)",
    [CAUSE_BPF_CHOSEN] = "use --backend perf",
    [CAUSE_PERF_CHOSEN] = "leave out --backend perf",

    [CAUSE_HIGH_RATE] = "lower the rate with -F (or raise -c, if you gave that)",
    [CAUSE_MANY_HITS] = "sample only every Nth hit with -c, such as -c 100, or with a larger N",
    [CAUSE_MANY_ALLOCATIONS] = "raise --alloc-interval",
    [CAUSE_NO_TICKS] = "no timer fired in the rest, and wick can't tell why; where the machine has "
                       "it, -e cycles also sees the time when interrupts are off",
    [CAUSE_MEMORY_BUDGET] = "to keep them all, record to a file with `wick record -o FILE`, or "
                            "save the stream and open that",

    [CAUSE_NO_TARGET] = "give a command, -p PID or -a",
    [CAUSE_SEVERAL_TARGETS] = "choose one target: -p and -t, -a, or --cgroup",
    [CAUSE_THREAD_AS_PROCESS] = "record the thread with -t, or that process with -p",
    [CAUSE_EVENT_LIST] = "give each event its own -e",
    [CAUSE_EVENT_MODIFIER] = "-U keeps only user frames, and -K only kernel frames",
    [CAUSE_EVENT_NOT_RECORDED] = "what is recorded is chosen with -e",
    [CAUSE_NO_SIDE] = "choose one of -U and -K",
    [CAUSE_RATE_AND_PERIOD] = "choose one of -F and -c",
    [CAUSE_SHORT_PERIOD] = "raise -c, or set a rate with -F",
    [CAUSE_LONG_ALLOC_INTERVAL] = "lower --alloc-interval, which at 1 takes every call",

    [CAUSE_NO_KALLSYMS] = "copy /proc/kallsyms as root on that machine, in the same boot, and give "
                          "it with --kallsyms FILE",
    [CAUSE_NO_PERF_MAP] = "give its perf map with --perf-map FILE",
    [CAUSE_STRIPPED] = "build it with -g and don't strip it (no -s), or give an unstripped copy "
                       "with --symbols DIR",
    [CAUSE_STRIPPED_SYSTEM_FILE] = "install its debug package, set DEBUGINFOD_URLS, or give its "
                                   "debug file with --symbols DIR",
    [CAUSE_MISSING_FILE] = "give the file that ran with --symbols DIR or --sysroot DIR",
    [CAUSE_FILES_MAY_DIFFER] = "if one has been rebuilt since, open the perf.data itself, or point "
                               "--sysroot at the old files",
    [CAUSE_UNNAMED_IN_FIREFOX] = "give their folder with --symbols; or open it where it was made, "
                                 "as with `samply load`, and save it from there",
    [CAUSE_PERF_COPIED_LITTLE] = "record with `perf record --call-graph dwarf,65528`, or with "
                                 "`sudo wick record`",

    [CAUSE_UNKNOWN_EVENT] = "give one of those to --event",
    [CAUSE_UNLIKE_EVENTS] = "record the same event for both, or choose one with --event",
    [CAUSE_UNLIKE_WEIGHTS] = "add --weight samples if both were sampled at one rate, and "
                             "--normalize too if they were not",
    [CAUSE_NO_TIMES] = "leave out --from and --to",
    [CAUSE_NO_GROUPS] = "leave out --group",
    [CAUSE_NO_TASKS] = "leave out --only-comm, --ignore-comm, --only-pid, --only-tid and "
                       "--no-build-tools",
    [CAUSE_NO_TASK_IDS] = "use --only-comm in place of --only-pid and --only-tid",
    [CAUSE_NO_KERNEL_MARKS] = "leave out -U and -K",
    [CAUSE_NO_WAKERS] = "leave out --wakers, or record -e lock, off-cpu or wall with eBPF",

    [CAUSE_PARTLY_FOLDED] = "--input-format folded reads the lines that end in a number",
    [CAUSE_UNKNOWN_ENDING] = "use one of those endings, or name a format with -f",
    [CAUSE_UNWRITABLE] = "choose another place with -o",
    [CAUSE_NO_SPACE] = "free some space, or choose another place with -o",
};

/* Root has no use for sudo, and may not have it. It gets these, or else the plain words. */
static const char *const words_for_root[CAUSE_COUNT] = {
    [CAUSE_KPTR_RESTRICT] = "the kernel hides its addresses from everyone: run `sysctl "
                            "kernel.kptr_restrict=1`, and record as root",
    [CAUSE_NO_BPF] = "record as root with --backend bpf (`wick doctor` says what that needs)",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const char *command_line_wording(unsigned cause)
{
    bool needless = words[cause] && strstr(words[cause], "sudo") && geteuid() == 0;
    return needless ? words_for_root[cause] : words[cause];
}
