#include "render/color/color.h"

#include "base/hash.h"

#include <math.h>

/*
 * A family's shades lie between two colours. More and less are orange and blue, which stay apart
 * under each common kind of colour blindness; their first colour is the smallest change.
 */
static const struct {
    const char *name;
    struct rgb first, last;
} families[FAMILY_COUNT] = {
    [FAMILY_USER] = {"user", {246, 118, 72}, {254, 172, 84}},
    [FAMILY_LIBRARY] = {"library", {240, 200, 72}, {250, 226, 122}},
    [FAMILY_KERNEL] = {"kernel", {224, 128, 184}, {242, 166, 204}},
    [FAMILY_JIT] = {"JIT", {112, 192, 104}, {168, 218, 120}},
    [FAMILY_INLINED] = {"inlined", {108, 198, 190}, {158, 222, 210}},
    [FAMILY_UNNAMED] = {"unnamed", {190, 172, 152}, {212, 196, 176}},
    [FAMILY_MARKER] = {"not code", {200, 203, 211}, {218, 220, 226}},
    [FAMILY_WAITING] = {"waiting", {104, 168, 236}, {152, 204, 246}},
    [FAMILY_WAITING_KERNEL] = {"waiting in the kernel", {148, 144, 232}, {182, 176, 244}},
    [FAMILY_UNCHANGED] = {"within noise", {204, 204, 204}, {222, 222, 222}},
    [FAMILY_MORE] = {"more", {253, 208, 162}, {244, 116, 32}},
    [FAMILY_LESS] = {"less", {186, 216, 244}, {66, 146, 228}},
};

static uint8_t mix_channel(uint8_t from, uint8_t to, double position)
{
    return (uint8_t)lround(from + (to - from) * position);
}

struct rgb rgb_mix(struct rgb from, struct rgb to, double position)
{
    return (struct rgb){mix_channel(from.red, to.red, position),
                        mix_channel(from.green, to.green, position),
                        mix_channel(from.blue, to.blue, position)};
}

static double name_position(const char *name)
{
    return (double)(hash_bytes(name, strlen(name)) >> 56) / UINT8_MAX;
}

static struct rgb family_at(enum color_family family, double position)
{
    return rgb_mix(families[family].first, families[family].last, position);
}

const char *family_name(enum color_family family)
{
    return families[family].name;
}

struct rgb family_color(enum color_family family)
{
    return family_at(family, 0.5);
}

struct rgb family_shade(enum color_family family, const char *name)
{
    return family_at(family, name_position(name));
}

static enum color_family change_family(const struct tree *tree, uint32_t node)
{
    uint64_t old = tree->old_total[node], new = tree->total[node];
    if (!(tree->nodes.items[node].flags & NODE_SIGNIFICANT) || old == new)
        return FAMILY_UNCHANGED;
    return new > old ? FAMILY_MORE : FAMILY_LESS;
}

enum color_family function_family(const struct function *function, bool inlined,
                                  enum activity activity)
{
    bool kernel = function->kind == FRAME_KERNEL;
    if (function->kind == FRAME_MARKER || function->kind == FRAME_GROUP)
        return FAMILY_MARKER;
    if (function->kind == FRAME_WAIT || activity == ACTIVITY_WAITING)
        return kernel ? FAMILY_WAITING_KERNEL : FAMILY_WAITING;
    if (kernel)
        return FAMILY_KERNEL;
    if (activity == ACTIVITY_UNKNOWN) {
        if (inlined)
            return FAMILY_INLINED;
        if (function->flags & FRAME_UNNAMED)
            return FAMILY_UNNAMED;
        if (function->kind == FRAME_JIT)
            return FAMILY_JIT;
    }
    return function->kind == FRAME_LIBRARY ? FAMILY_LIBRARY : FAMILY_USER;
}

enum color_family node_family(const struct tree *tree, uint32_t node)
{
    if (tree->old_total)
        return change_family(tree, node);
    if (node == 0)
        return FAMILY_MARKER;
    enum activity activity = ACTIVITY_UNKNOWN;
    if (tree->waiting)
        activity =
            tree->waiting[node] > tree->total[node] / 2 ? ACTIVITY_WAITING : ACTIVITY_RUNNING;
    return function_family(tree_function(tree, node), tree->nodes.items[node].flags & NODE_INLINED,
                           activity);
}

struct rgb node_color(const struct tree *tree, uint32_t node)
{
    enum color_family family = node_family(tree, node);
    if (family != FAMILY_MORE && family != FAMILY_LESS)
        return family_shade(family, tree_function(tree, node)->name);
    uint64_t old = tree->old_total[node], new = tree->total[node];
    double change = (double)DISTANCE(old, new) / (double)MAX(old, new);
    return family_at(family, change);
}
