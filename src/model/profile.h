/*
 * A profile is a table of timed samples, and the tables that they refer to. Rows are interned and
 * named by dense ids; row 0 of each table is blank and means "none".
 *
 * One thread writes to a profile. The intern functions never return errors: on failure they give 0
 * and the profile remembers why, for profile_check. Adding a row may move its table, so hold ids,
 * not pointers; strings never move. Ids last until a compaction (see model/eviction.h).
 */
#pragma once

#include "base/error.h"
#include "base/os/user.h"
#include "base/string_table.h"
#include "model/code.h"
#include "model/event.h"

enum { BUILD_ID_MAX = 32 };

/* What kind of code a frame is. The values are stored in files. */
enum frame_kind {
    FRAME_USER,    /* the program itself, or user code of unknown origin */
    FRAME_LIBRARY, /* a shared library or the vDSO */
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_MARKER, /* not code, such as [truncated] */
    FRAME_WAIT,   /* not code: a leaf that says why the thread was off the CPU */
    FRAME_GROUP,  /* not code: a task, process or CPU that a query puts at the root */
    FRAME_KIND_COUNT,
};

enum frame_flags {
    FRAME_INLINED = 1,
    FRAME_UNNAMED = 2, /* no symbol: the name is the module's, with an address */
    FRAME_SCRIPT = 8,  /* read from a language runtime, and no frame of the machine's stack */
};

#define TRUNCATED_NAME "[truncated]"
#define LOST_NAME "[lost]"

struct module {
    uint32_t path;          /* string: as the process saw it; "[kernel]", "[vdso]"; "" if unknown */
    uint8_t kind;           /* enum frame_kind: USER, LIBRARY, KERNEL or JIT */
    bool virtual_addresses; /* its locations hold ELF addresses rather than file offsets */
    uint8_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX];
    /*
     * Tells apart modules that share a path and have no build id: a hash of the file's identity,
     * or, for JIT code, of the process and its exec generation.
     */
    uint64_t identity;
    uint32_t pid; /* JIT code: the process, as it knows itself */
};

struct frame {
    uint32_t name; /* string: demangled, without its parameter list */
    uint32_t file; /* string */
    uint32_t line;
    uint8_t kind;  /* enum frame_kind */
    uint8_t flags; /* enum frame_flags */
};

/* How far naming a location has got. */
enum naming {
    NAMING_NONE,    /* no frames yet */
    NAMING_SYMBOL,  /* from a symbol table; debug information may add to it */
    NAMING_SETTLED, /* nothing more will come in this run */
};

struct location {
    /* Inside the instruction: for a caller's frame, one before the return address. */
    uint64_t address;
    uint32_t module;
    /* Its frames in `profile.frames`: the real function first, then what was inlined into it. */
    uint32_t first_frame;
    uint16_t frame_count;
    uint8_t naming;       /* enum naming */
    bool has_address : 1; /* false: it came as a name, and is nothing but its frames */
    bool is_derived : 1;  /* its caller was found by rows that were derived from instructions */
    /* Tells apart JIT code that took the place of other code at one address. */
    uint32_t generation;
};

/* A call path: its parent's path, then a location. Parents have lower ids. Stack 0 is empty. */
struct stack {
    uint32_t parent, location;
};

/* A set of labels: those of its parent, which has a lower id, and one more. See model/labels.h. */
struct label {
    uint32_t parent;
    uint32_t key;  /* string */
    uint32_t text; /* string: the value; or 0 if the value is `number` */
    uint32_t unit; /* string: the number's, or "" */
    int64_t number;
};

/*
 * A task under one name. A rename, an exec or other labels make a new row. Thread 0 is "no task
 * known".
 */
struct thread {
    uint32_t pid, tid;
    uint32_t name;         /* string: the task's */
    uint32_t process_name; /* string: its main thread's, or "" */
    uint32_t title;        /* string: the program and the file that it works on, or "" */
    uint32_t command_line; /* string: only on request, since it may hold secrets */
    uint32_t parent;       /* thread: the main thread of the parent process; a lower id */
    uint32_t generation;   /* how many times the process has called exec */
    uint64_t start_time;
    uint32_t labels; /* a set, which holds for all its samples */
};

/* A shortfall of the profile, and how to mend it. */
struct problem {
    uint32_t key; /* string: a later problem with the same key replaces this one */
    uint32_t what, fix;
};

/* The key of the problem that says where a `truncated` input breaks off. */
#define PROBLEM_CUT "truncated"
/* How the key starts of one that says that an event's rows carry the weight of others. */
#define PROBLEM_THINNED "thinned"

/* The problem of a profile that is `truncated`. */
#define TRUNCATED_WHAT "the file ends early or is damaged; only the part before is shown"
#define TRUNCATED_FIX "copy it again, or let the recording end before it is read"

struct attribute {
    uint32_t key, value; /* strings */
};

/* Keys of attributes. Numbers are stored in decimal. */
#define ATTRIBUTE_BACKEND "backend"           /* "bpf" or "perf" */
#define ATTRIBUTE_TARGET "target"             /* what was recorded, without its arguments */
#define ATTRIBUTE_ARCHITECTURE "architecture" /* as uname -m prints it */
#define ATTRIBUTE_KERNEL "kernel"             /* as uname -r prints it */
#define ATTRIBUTE_RUNTIMES "runtimes"         /* those that were sampled: "CPython 3.11.2, …" */
#define ATTRIBUTE_STARTED "started"           /* when it began, in nanoseconds since 1970 */
/* The same for the whole recording, if this profile is a later part of one. */
#define ATTRIBUTE_RECORDING_STARTED "recording-started"

struct profile {
    struct string_table strings;
    VECTOR(struct module) modules;
    VECTOR(struct location) locations;
    VECTOR(struct frame) frames;
    VECTOR(struct stack) stacks;
    VECTOR(struct label) labels;
    VECTOR(struct thread) threads;
    VECTOR(struct event) events; /* no blank row: the first event is 0 */
    VECTOR(struct problem) problems;
    VECTOR(struct attribute) attributes;
    VECTOR(sample_vector) provisional; /* by event; see model/provisional.h */
    struct code_store code;

    const char *format; /* a static name of what it was read from: "wick", "folded", … */
    uint64_t start_time, end_time; /* when recording began and ended; both 0 if unknown */
    uid_t owner;       /* of the file that it was read from, who chose the paths in it */
    bool truncated;    /* its file ends early or is damaged */
    bool merged;       /* made of several inputs */
    bool differential; /* events 0 and 1 are "before" and "after" */

    /* Locations whose frames were set, in that order, so that a writer can follow. */
    u32_vector renamed;
    uint64_t epoch; /* counts compactions, for readers that can't call profile_watch */

    struct id_index module_index, location_index, stack_index, label_index, thread_index;
    VECTOR(struct profile_hold) holds;
    VECTOR(struct profile_watcher) watchers;
    const char *failure; /* static text */
    bool out_of_memory;
};

/* See profile_hold. */
struct profile_hold {
    enum profile_table {
        TABLE_STRINGS,
        TABLE_MODULES,
        TABLE_LOCATIONS,
        TABLE_STACKS,
        TABLE_LABELS,
        TABLE_THREADS,
        TABLE_COUNT,
    } table;
    u32_vector *ids;
};

/* See profile_watch. */
struct profile_watcher {
    struct error *(*renumbered)(void *context);
    void *context;
};

must_check struct error *profile_create(struct profile **result);
void profile_destroy(struct profile *profile);
DEFINE_DESTROY_POINTER(profile)
#define cleanup_profile cleanup(profile_destroy_pointer)

/* The first failure of any function that adds to the profile, or NULL. */
must_check struct error *profile_check(const struct profile *profile);

uint32_t profile_intern_text(struct profile *profile, const char *text, size_t length);
/* NULL counts as "". */
uint32_t profile_intern_string(struct profile *profile, const char *text);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
    return string_table_text(&profile->strings, id);
}

uint32_t profile_intern_module(struct profile *profile, const struct module *module);
/* The id of an equal module, or 0. */
uint32_t profile_find_module(const struct profile *profile, const struct module *module);
/* What model/code.h knows it by. 0 if nothing tells its file from another build's. */
uint64_t module_build(const struct module *module);
/* The last part of the module's path. */
const char *profile_module_name(const struct profile *profile, uint32_t module);

/* A location that is named later, by profile_set_frames. */
uint32_t profile_intern_location(struct profile *profile, uint32_t module, uint64_t address,
                                 uint32_t generation);
/* Its id, or 0. */
uint32_t profile_find_location(const struct profile *profile, uint32_t module, uint64_t address,
                               uint32_t generation);
/* Replaces the frames of a location that has an address. FRAMES must not lie in the profile. */
void profile_set_frames(struct profile *profile, uint32_t id, const struct frame *frames,
                        size_t count, enum naming naming);
/* A location that is only its frames, of which there is at least one. MODULE may be 0. */
uint32_t profile_intern_named(struct profile *profile, uint32_t module, const struct frame *frames,
                              size_t count);
/* A location of one frame that is not code, such as TRUNCATED_NAME. */
uint32_t profile_intern_marker(struct profile *profile, const char *name, enum frame_kind kind);

uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t location);
uint32_t profile_intern_thread(struct profile *profile, const struct thread *thread);

/* Adds an event with the given name and unit, and gives its index. The caller sets the rest. */
must_check struct error *profile_add_event(struct profile *profile, const char *name,
                                           const char *unit, size_t *index);
/* The index of the event with this name, or -1. */
ptrdiff_t profile_find_event(const struct profile *profile, const char *name);

/* Appends to the INDEXth event, in any order of time. Fails if its total would pass 64 bits. */
void profile_add_sample(struct profile *profile, size_t index, const struct sample *sample);
/* The same for a weight of SAMPLE->weight / 10^SCALE; raises the event's scale as needed. */
void profile_add_scaled_sample(struct profile *profile, size_t index, const struct sample *sample,
                               unsigned scale);
/* Brings every event's samples into order of time. Whoever adds samples does this last. */
void profile_sort(struct profile *profile);

/* The times of the first and last samples of the timed events, or false. A curve lasts to the
 * recording's end. */
bool profile_time_span(const struct profile *profile, uint64_t *first, uint64_t *last);
/* How long the recording lasted, or else the span of its samples, or 0. */
uint64_t profile_duration(const struct profile *profile);
/* ATTRIBUTE_STARTED, or 0. */
uint64_t profile_start_date(const struct profile *profile);
/* The start date of the recording that it is a part of, or else its own. */
uint64_t profile_recording_date(const struct profile *profile);

/* Adds a problem, or replaces the one with this key. A NULL WHAT removes it. */
void profile_set_problem(struct profile *profile, const char *key, const char *what,
                         const char *fix);
void profile_set_attribute(struct profile *profile, const char *key, const char *value);
/* NULL if it is not set. */
const char *profile_attribute(const struct profile *profile, const char *key);
