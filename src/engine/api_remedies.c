/* Remedies in the words of wick.h, for the causes that it has a member or a function for. */
#include "engine/api.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each row has a designator
static const char *const words[CAUSE_COUNT] = {
    [CAUSE_PROBES_DETACHED] = "attach to it with wick_record_pid once it runs",
    [CAUSE_SWITCHES_IN_KERNEL] = "record as root, or put \"off-cpu\" in `events`",

    [CAUSE_NO_BPF] = "record as root, with `backend` set to WICK_BACKEND_BPF",
    [CAUSE_BPF_CHOSEN] = "set `backend` to WICK_BACKEND_PERF",
    [CAUSE_PERF_CHOSEN] = "set `backend` to WICK_BACKEND_AUTO",

    [CAUSE_HIGH_RATE] = "lower `frequency`",
    /* The library has no way to sample fewer. */
    [CAUSE_MANY_HITS] = "give the recording more CPU time, or probe something rarer",
    [CAUSE_MANY_ALLOCATIONS] = "record a shorter or quieter stretch",
    [CAUSE_MEMORY_BUDGET] = "shorten `window_ns`, or lower `frequency`",

    [CAUSE_EVENT_LIST] = "give each event its own string in `events`",

    [CAUSE_NO_KALLSYMS] = "copy /proc/kallsyms as root on that machine, in the same boot, and load "
                          "the profile with that copy as `kallsyms`",
    [CAUSE_NO_PERF_MAP] = "load the profile with its perf map as `perf_map`",
    [CAUSE_STRIPPED] = "build it with `-g` and don't strip it (no `-s`), or load the profile with "
                       "an unstripped copy in `symbol_folders`",
    [CAUSE_STRIPPED_SYSTEM_FILE] = "install its debug package, set DEBUGINFOD_URLS, or load the "
                                   "profile with its debug file in `symbol_folders`",
    [CAUSE_MISSING_FILE] = "load the profile with the file that ran in `symbol_folders` or under "
                           "`sysroot`",
    [CAUSE_FILES_MAY_DIFFER] = "if one has been rebuilt since, load the perf.data itself, or point "
                               "`sysroot` at the old files",
    [CAUSE_UNNAMED_IN_FIREFOX] = "put their folder in `symbol_folders`; or open it where it was "
                                 "made, as with `samply load`, and save it from there",

    [CAUSE_UNKNOWN_EVENT] = "set `event` to one of those",
    [CAUSE_UNLIKE_EVENTS] = "record the same event for both, or choose one with `event`",
    [CAUSE_UNLIKE_WEIGHTS] = "add WICK_VIEW_SAMPLES to `flags` if both were sampled at one rate, "
                             "and WICK_VIEW_NORMALIZE too if they were not",
    [CAUSE_NO_TIMES] = "leave `from_ns` and `to_ns` at 0",
    [CAUSE_NO_GROUPS] = "leave `group` at 0",
    [CAUSE_NO_TASKS] = "leave `only_comm`, `pid` and `tid` at 0",
    [CAUSE_NO_TASK_IDS] = "use `only_comm` in place of `pid` and `tid`",

    [CAUSE_UNKNOWN_ENDING] = "use one of those endings, or give a `format`",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const char *library_wording(unsigned cause)
{
    return words[cause];
}
