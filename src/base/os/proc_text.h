/* The text of the kernel's files in /proc and /sys. These only parse, and take any string. */
#pragma once

#include "base/util.h"

/* What follows KEY, at the start of a line, and its blanks; or "". */
const char *proc_value_of(const char *text, const char *key);

/* What is not listed is 0. */
struct task_status {
    char name[64];
    char state; /* R, S, D, Z… */
    uint32_t pid, parent;
    uint32_t inner_pid;     /* by which the process knows itself, in its own namespace */
    uint32_t uid, file_uid; /* the real one, and the one that it opens files with */
    uint64_t threads;
};

/* /proc/TID/status. False unless it names a process and its user. */
bool proc_parse_status(const char *text, struct task_status *status);

/* A number of /proc/TID/stat, by its position in proc(5). */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_CHILDREN_SYSTEM_TICKS = 17,
    STAT_START_TICKS = 22,
    STAT_START_CODE = 26,
    STAT_END_CODE = 27
};
bool proc_parse_stat(const char *text, enum stat_field field, uint64_t *value);

/* /proc/TID/syscall. False for a thread that runs, or that has no user stack. */
bool proc_parse_syscall(const char *text, uint64_t *stack_pointer, uint64_t *program_counter);

/* /proc/TID/timens_offsets: the monotonic clock's, in nanoseconds, which wrap if negative. */
uint64_t proc_parse_monotonic_offset(const char *text);

/*
 * Each of these gives the next entry of a list and moves *REST past it, or gives false at the end.
 * Those that give a string end it in place.
 */

/* The numbers of cgroup.procs or of a list of children. A process of another namespace is listed as
 * 0, and passed over. */
bool proc_next_pid(const char **rest, uint32_t *pid);
/* The CPUs of /proc/stat, with the ticks that each spent idle, waiting for I/O or stolen. */
bool proc_next_cpu(const char **rest, uint32_t *cpu, uint64_t *idle_ticks);
/* The functions of /proc/kallsyms, whether or not it shows their addresses. */
bool proc_next_function(char **rest, const char **name);

struct proc_mapping {
    uint64_t start, length, offset, device, inode;
    const char *path;
};

/* The executable mappings of /proc/PID/maps. */
bool proc_next_mapping(char **rest, struct proc_mapping *mapping);
