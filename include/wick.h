/*
 * libwick: record, load, query and export profiles. Link with `pkg-config --libs wick`.
 *
 * Errors. A function that can fail returns a wick_error, or NULL on success, and sets its last
 * parameter only on success. The library never prints, exits or installs a signal handler.
 *
 * Structs. Zero one, set `size` to its sizeof, and fill in what you need: zero always means the
 * default, and a NULL pointer to options means all defaults. Later versions add members at the end
 * only. An older library refuses options that set a member it does not know, and zeroes the members
 * of a result that it does not know. Options are copied or used up before the call returns.
 *
 * Threads. A profile or a tree never changes, so any number of threads may read it. A recording is
 * for one thread at a time, and can't be used in a child after fork.
 *
 * Text. Names and messages can hold any bytes of a profile: escape them before you show them.
 */
#ifndef WICK_H
#define WICK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WICK_API __attribute__((visibility("default")))
#define WICK_CHECKED_API WICK_API __attribute__((warn_unused_result))

/* Opaque handles. Each has a destroy function, which accepts NULL. */
typedef struct wick_error wick_error;
typedef struct wick_recording wick_recording;
typedef struct wick_profile wick_profile;
typedef struct wick_tree wick_tree;

/* The version of the library that is running, such as "0.1.0". */
WICK_API const char *wick_version(void);

/* ---- Errors ---- */

/* Treat a code that you do not know as WICK_FAILED. */
enum wick_code {
    WICK_FAILED = 1,
    WICK_BAD_ARGUMENT = 2,
    WICK_BAD_INPUT = 3,      /* malformed data, or data past a limit */
    WICK_SYSTEM_ERROR = 4,   /* a system call failed: see wick_error_errno */
    WICK_NO_PERMISSION = 5,  /* the kernel does not let this user record that */
    WICK_UNSUPPORTED = 6,    /* the kernel, the machine or this version lacks what is needed */
    WICK_NOT_FOUND = 7,      /* the command to record does not exist */
    WICK_NOT_EXECUTABLE = 8, /* it exists, but can't be run */
    WICK_NO_MEMORY = 9
};

/* An enum wick_code. */
WICK_API int wick_error_code(const wick_error *error);
/* The errno behind it, or 0. */
WICK_API int wick_error_errno(const wick_error *error);
/* The cause, the place and the remedy, without a final newline. It lives as long as the error. */
WICK_API const char *wick_error_message(const wick_error *error);
WICK_API void wick_error_destroy(wick_error *error);

/*
 * Receives what the command line would print as a remark, such as a fall back to perf_event. It may
 * be called on one of the library's threads, and must not call the library or throw.
 */
typedef void wick_notice_function(void *context, const char *message);

/* ---- Recording ---- */

enum wick_backend { WICK_BACKEND_AUTO = 0, WICK_BACKEND_BPF = 1, WICK_BACKEND_PERF = 2 };

struct wick_record_options {
    size_t size;
    const char *const *events;    /* names as for `wick record -e`, then NULL; default "cpu" */
    uint64_t duration_ns;         /* end by itself after this long */
    uint64_t window_ns;           /* keep only the last so much */
    uint32_t frequency;           /* samples a second; default 999 */
    uint32_t backend;             /* enum wick_backend; AUTO needs no root for the "cpu" event */
    wick_notice_function *notice; /* called until the recording is destroyed */
    void *notice_context;
};

/*
 * Each of these three returns once sampling has begun. Threads and processes that the target starts
 * are recorded too.
 */

/*
 * Runs ARGUMENTS, which ends with NULL, found through PATH, with the caller's environment and
 * standard streams. To learn its exit status, don't ignore SIGCHLD or reap children not your own.
 */
WICK_CHECKED_API wick_error *wick_record_command(const char *const *arguments,
                                                 const struct wick_record_options *options,
                                                 wick_recording **recording);
/* Records a running process, and leaves it running. */
WICK_CHECKED_API wick_error *wick_record_pid(pid_t pid, const struct wick_record_options *options,
                                             wick_recording **recording);
/* Starts a region: records the calling process, but for the library's own threads. */
WICK_CHECKED_API wick_error *wick_record_self(const struct wick_record_options *options,
                                              wick_recording **recording);

/* Waits until the target has exited or the duration is over. A region must have a duration. */
WICK_CHECKED_API wick_error *wick_recording_wait(wick_recording *recording, wick_profile **profile);
/*
 * Ends it now. A recording gives its profile once, through this function or the one above. A
 * command that outlasts its recording gets SIGTERM, and SIGKILL three seconds later.
 */
WICK_CHECKED_API wick_error *wick_recording_stop(wick_recording *recording, wick_profile **profile);
/*
 * The command's status as a shell gives it (128 + N for a signal). It is -1 before the end, with no
 * command, and if the caller has ignored SIGCHLD or reaped the command.
 */
WICK_API int wick_recording_exit_status(const wick_recording *recording);
/* Stops it first, if need be. Its profile lives on. */
WICK_API void wick_recording_destroy(wick_recording *recording);

/* ---- Profiles ---- */

struct wick_load_options {
    size_t size;
    const char *const *symbol_folders; /* programs, libraries or debug files, then NULL */
    const char *sysroot;               /* a copy of the recorded machine's root folder */
    const char *kallsyms;              /* a copy of its /proc/kallsyms */
    const char *perf_map;              /* a JIT's perf map or jitdump file */
    wick_notice_function *notice;
    void *notice_context;
};

/* Reads any format that wick reads, told by content. The path "-" is standard input. */
WICK_CHECKED_API wick_error *wick_profile_load(const char *path,
                                               const struct wick_load_options *options,
                                               wick_profile **profile);
WICK_API void wick_profile_destroy(wick_profile *profile);

/* The strings of the next two structs live as long as the profile. */
struct wick_event {
    size_t size;
    const char *name;
    const char *unit;  /* "nanoseconds", "bytes", "samples", ... */
    double weight;     /* the sum of its samples, in that unit; for heap, its peak */
    uint64_t samples;  /* how many records it has */
    uint64_t complete; /* how many of their stacks reach the thread's root */
    uint64_t lost;     /* samples that were dropped */
};

/* A reason to trust the profile less: lost samples, cut stacks, missing names, a damaged file. */
struct wick_problem {
    size_t size;
    const char *what, *fix;
};

WICK_API size_t wick_profile_event_count(const wick_profile *profile);
WICK_CHECKED_API wick_error *wick_profile_event(const wick_profile *profile, size_t index,
                                                struct wick_event *event);
WICK_API size_t wick_profile_problem_count(const wick_profile *profile);
WICK_CHECKED_API wick_error *wick_profile_problem(const wick_profile *profile, size_t index,
                                                  struct wick_problem *problem);

/* ---- Filtering, walking and comparing ---- */

/* The frames that stand between a tree's root and the code. */
enum wick_group {
    WICK_GROUP_DEFAULT = 0, /* COMM, but none in an exported format that has threads of its own */
    WICK_GROUP_ALL = 1,     /* none */
    WICK_GROUP_COMM = 2,    /* the task's name */
    WICK_GROUP_PROCESS = 3,
    WICK_GROUP_THREAD = 4,
    WICK_GROUP_CPU = 5,
    WICK_GROUP_TREE = 6,      /* the process's ancestors */
    WICK_GROUP_CONTAINER = 7, /* the container, else the systemd unit */
    WICK_GROUP_FILE = 8,      /* of io and io-time: the file or socket, then the operation */
    WICK_GROUP_LOCK = 9       /* of lock: the lock */
};

enum wick_view_flag {
    WICK_VIEW_REVERSE = 1,   /* merge stacks from the leaves */
    WICK_VIEW_NO_INLINE = 2, /* leave inlined frames out */
    WICK_VIEW_SAMPLES = 4,   /* count samples, rather than sum the event's unit */
    WICK_VIEW_NORMALIZE = 8, /* in a diff, scale the old profile to the new one's total */
    WICK_VIEW_WAKERS = 16    /* above each wait, the stack that ended it */
};

/* Which part of a profile to look at. Patterns are regular expressions, as on the command line. */
struct wick_view_options {
    size_t size;
    const char *event;       /* default: the one that `wick report` shows */
    uint64_t from_ns, to_ns; /* counted from the first sample; a `to_ns` of 0 is the end */
    uint32_t pid, tid;       /* only this process; only this thread */
    const char *only_comm;   /* only tasks whose name matches */
    const char *focus;       /* keep only stacks that hold a matching function */
    const char *ignore;      /* drop such stacks */
    const char *hide;        /* drop matching frames, and keep their stacks */
    uint32_t group;          /* enum wick_group */
    uint32_t flags;          /* enum wick_view_flag, or-ed */
    const char *title;       /* of an exported picture */
};

/* The call tree that a flame graph draws. A tree needs its profiles no longer. */
WICK_CHECKED_API wick_error *wick_profile_tree(const wick_profile *profile,
                                               const struct wick_view_options *options,
                                               wick_tree **tree);
/* The union of both profiles' trees, matched by name, with both weights. */
WICK_CHECKED_API wick_error *wick_diff_tree(const wick_profile *before, const wick_profile *after,
                                            const struct wick_view_options *options,
                                            wick_tree **tree);
WICK_API void wick_tree_destroy(wick_tree *tree);

enum wick_entry_flag {
    WICK_ENTRY_KERNEL = 1,
    WICK_ENTRY_NOT_CODE = 2, /* the root, a group, a reason for waiting, or "[truncated]" */
    WICK_ENTRY_INLINED = 4,  /* of a node */
    WICK_ENTRY_SIGNIFICANT =
        8 /* a node's total, or a function's self, changed by more than noise */
};

/* A node or a function. Its strings are never NULL, and live as long as the tree. */
struct wick_entry {
    size_t size;
    const char *name;
    const char *module;         /* a file's name without its folder, or "" */
    double self, total;         /* without and with callees, in the tree's unit */
    double old_self, old_total; /* in a diff, those of the profile before; else 0 */
    uint32_t depth;             /* of a node; the root's is 0 */
    uint32_t flags;             /* enum wick_entry_flag, or-ed */
};

/* The unit of its weights. */
WICK_API const char *wick_tree_unit(const wick_tree *tree);
/*
 * A tree of heap or heap-count has what was held at the peak within the range. This is that moment,
 * counted as `from_ns` is; or -1 for any other tree, and for a diff.
 */
WICK_API int64_t wick_tree_peak_ns(const wick_tree *tree);
/* Nodes come depth first, children in order of name. Node 0 is the root; others have weight. */
WICK_API size_t wick_tree_node_count(const wick_tree *tree);
WICK_CHECKED_API wick_error *wick_tree_node(const wick_tree *tree, size_t index,
                                            struct wick_entry *node);
/*
 * Functions come by falling self; in a diff, the largest change of self comes first. A recursive
 * function counts once for each stack.
 */
WICK_API size_t wick_tree_function_count(const wick_tree *tree);
WICK_CHECKED_API wick_error *wick_tree_function(const wick_tree *tree, size_t index,
                                                struct wick_entry *function);

/* ---- Exporting ---- */

/*
 * Writes what `wick export` would. FORMAT is "wick", "folded", "svg", "html", "pprof", "speedscope"
 * or "firefox", or NULL to go by the ending of PATH. The path "-" is standard output. A file that
 * is there is replaced only by a complete new one.
 */
WICK_CHECKED_API wick_error *wick_profile_export(const wick_profile *profile,
                                                 const struct wick_view_options *options,
                                                 const char *path, const char *format);
/* The same for a diff, as "svg", "html" or "folded" with two columns. */
WICK_CHECKED_API wick_error *wick_diff_export(const wick_profile *before, const wick_profile *after,
                                              const struct wick_view_options *options,
                                              const char *path, const char *format);

#ifdef __cplusplus
}
#endif

#endif
