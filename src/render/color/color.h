/* What colours mean, in pictures and in the terminal. A name gets the same shade in every run. */
#pragma once

#include "query/tree.h"

struct rgb {
    uint8_t red, green, blue;
};

/* 0xRRGGBB */
static inline uint32_t rgb_pack(struct rgb color)
{
    return (uint32_t)color.red << 16 | (uint32_t)color.green << 8 | color.blue;
}

enum color_family {
    FAMILY_USER,
    FAMILY_LIBRARY,
    FAMILY_KERNEL,
    FAMILY_JIT,
    FAMILY_INLINED,
    FAMILY_UNNAMED,
    FAMILY_MARKER, /* the root, groups and [truncated] */
    /* Mostly off the CPU. These are cool, and in a tree with waits all running code is warm. */
    FAMILY_WAITING,
    FAMILY_WAITING_KERNEL,
    /* A differential tree has only these. */
    FAMILY_UNCHANGED,
    FAMILY_MORE,
    FAMILY_LESS,
    FAMILY_COUNT,
};

/* For legends: "kernel", "inlined", … */
const char *family_name(enum color_family family);
/* The family's typical colour, and a shade of it for a name. Black text is legible on each. */
struct rgb family_color(enum color_family family);
struct rgb family_shade(enum color_family family, const char *name);

/* Whether code ran or waited is known only in a tree with waits. */
enum activity { ACTIVITY_UNKNOWN, ACTIVITY_RUNNING, ACTIVITY_WAITING };

enum color_family function_family(const struct function *function, bool inlined,
                                  enum activity activity);
enum color_family node_family(const struct tree *tree, uint32_t node);
/* A shade of the node's family; in a differential tree, the stronger the larger the change. */
struct rgb node_color(const struct tree *tree, uint32_t node);

/* The colour at POSITION, from 0 to 1, on the way between two. */
struct rgb rgb_mix(struct rgb from, struct rgb to, double position);
