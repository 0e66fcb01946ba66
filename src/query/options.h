/* Which part of a profile to look at, and how. Zeroed options give the default view. */
#pragma once

#include "base/vector.h"

enum grouping {
    GROUP_DEFAULT, /* by name in a graph; no root frames in a format that has threads of its own */
    GROUP_ALL,
    GROUP_COMM,
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_CPU,
    GROUP_TREE,
    GROUP_CONTAINER,
    GROUP_FILE, /* and below it, the operation */
    GROUP_LOCK,
};

enum weighting { WEIGHT_DEFAULT, WEIGHT_VALUE, WEIGHT_SAMPLES };

/* Of a language runtime. The default is mixed, but a filtered copy of a profile keeps them all. */
enum shown_frames { FRAMES_DEFAULT, FRAMES_MIXED, FRAMES_SCRIPT, FRAMES_NATIVE };

struct string_list {
    const char *const *items;
    size_t count;
};

/* Everything is borrowed. Patterns are as in base/search/pattern.h. */
struct view_options {
    const char *event; /* NULL: see view_default_event */
    uint64_t from, to; /* nanoseconds after the first sample; a `to` of 0 is the end */
    u32_vector pids, tids;
    struct string_list only_comm;   /* keep tasks whose name matches any */
    struct string_list ignore_comm; /* drop tasks whose name matches any */
    bool no_build_tools;            /* leave out compilers, linkers and build systems */
    enum grouping group;
    struct string_list focus;    /* keep stacks that hold a match of each */
    struct string_list ignore;   /* drop stacks that hold a match of any */
    struct string_list hide;     /* drop frames that match any */
    bool user_only, kernel_only; /* drop the other side's frames */
    enum shown_frames frames;
    bool reverse, no_inline;
    bool wakers;         /* the stack that ended a wait stands above it */
    bool fold_recursion; /* a function that is already on the path goes back to that frame */
    enum weighting weight;
    bool annotate;     /* names end in _[k], _[j] or _[i] */
    bool by_name;      /* functions of one name in different modules are one */
    bool keep_curves;  /* a filtered copy has a curve over time, and not just its peak */
    bool folded_names; /* names are as folded text has them: ";" is ":", and a newline a space */
};

/* What stands for a name's character in folded text, where these two separate frames and lines. */
static inline int folded_character(char character)
{
    return character == ';' ? ':' : character == '\n' ? ' ' : character;
}
