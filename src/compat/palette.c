#include "compat/palette.h"

#include "base/hash.h"

/* A frame's colour lies between FIRST and LAST, and is then drawn up to half way to TINT. */
static const struct {
    struct rgb first, last, tint;
} hues[] = {
    [PALETTE_HOT] = {{238, 44, 24}, {250, 228, 40}, {214, 110, 54}},
    [PALETTE_MEM] = {{0, 226, 16}, {0, 232, 208}, {0, 192, 96}},
    [PALETTE_IO] = {{100, 100, 214}, {140, 140, 244}, {120, 120, 200}},
    [PALETTE_RED] = {{218, 72, 72}, {254, 128, 128}, {240, 96, 96}},
    [PALETTE_GREEN] = {{56, 204, 56}, {108, 250, 108}, {84, 220, 84}},
    [PALETTE_BLUE] = {{96, 96, 220}, {138, 138, 254}, {120, 120, 240}},
    [PALETTE_AQUA] = {{56, 172, 172}, {108, 218, 218}, {80, 200, 200}},
    [PALETTE_YELLOW] = {{184, 184, 52}, {228, 228, 68}, {212, 212, 60}},
    [PALETTE_PURPLE] = {{196, 86, 196}, {252, 138, 252}, {224, 112, 224}},
    [PALETTE_ORANGE] = {{206, 104, 0}, {254, 154, 0}, {236, 130, 0}},
};

bool palette_reads_annotations(enum palette palette)
{
    return palette == PALETTE_JAVA || palette == PALETTE_JS || palette == PALETTE_PERL;
}

static const char *usual_background(enum palette palette)
{
    if (palette == PALETTE_MEM)
        return "green";
    if (palette == PALETTE_IO || palette == PALETTE_WAKEUP || palette == PALETTE_CHAIN)
        return "blue";
    return palette == PALETTE_HOT || palette_reads_annotations(palette) ? "yellow" : "grey";
}

struct error *palette_background(enum palette palette, const char *name, struct rgb colors[2])
{
    static const struct {
        const char *name;
        struct rgb colors[2];
    } gradients[] = {
        {"yellow", {{0xee, 0xee, 0xee}, {0xee, 0xee, 0xb0}}},
        {"blue", {{0xee, 0xee, 0xee}, {0xe0, 0xe0, 0xff}}},
        {"green", {{0xee, 0xf2, 0xee}, {0xe0, 0xff, 0xe0}}},
        {"grey", {{0xf8, 0xf8, 0xf8}, {0xe8, 0xe8, 0xe8}}},
    };
    name = name && *name ? name : usual_background(palette);
    for (size_t i = 0; i < ARRAY_SIZE(gradients); i++) {
        if (string_equal(name, gradients[i].name)) {
            memcpy(colors, gradients[i].colors, sizeof(gradients[i].colors));
            return NULL;
        }
    }
    if (!color_parse(name, &colors[0]))
        return error_create(ERROR_USAGE,
                            "there is no background '%s'; use yellow, blue, green, grey or #rrggbb",
                            name);
    colors[1] = colors[0];
    return NULL;
}

static bool is_in_java_package(const char *name)
{
    static const char *const roots[] = {"java/", "javax/", "jdk/", "net/",
                                        "org/",  "com/",   "io/",  "sun/"};
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (starts_with(name + (*name == 'L'), roots[i]))
            return true;
    return false;
}

static enum palette java_hue(const char *name)
{
    if (ends_with(name, "_[i]"))
        return PALETTE_AQUA;
    if (ends_with(name, "_[j]") || is_in_java_package(name) || strstr(name, ":::"))
        return PALETTE_GREEN;
    if (strstr(name, "::"))
        return PALETTE_YELLOW;
    return ends_with(name, "_[k]") ? PALETTE_ORANGE : PALETTE_RED;
}

static enum palette javascript_hue(const char *name)
{
    const char *path = strchr(name, '/');
    if (ends_with(name, "_[j]"))
        return path ? PALETTE_GREEN : PALETTE_AQUA;
    if (strstr(name, "::"))
        return PALETTE_YELLOW;
    if ((path && strstr(path, ".js")) || string_equal(name, " "))
        return PALETTE_GREEN;
    if (strchr(name, ':'))
        return PALETTE_AQUA;
    return strstr(name, "_[k]") ? PALETTE_ORANGE : PALETTE_RED;
}

static enum palette perl_hue(const char *name)
{
    if (strstr(name, "::"))
        return PALETTE_YELLOW;
    if (strstr(name, "Perl") || strstr(name, ".pl"))
        return PALETTE_GREEN;
    return ends_with(name, "_[k]") ? PALETTE_ORANGE : PALETTE_RED;
}

static enum palette hue_of(enum palette palette, const char *name)
{
    switch (palette) {
    case PALETTE_WAKEUP:
        return PALETTE_AQUA;
    case PALETTE_CHAIN:
        return strstr(name, "_[w]") ? PALETTE_AQUA : PALETTE_BLUE;
    case PALETTE_JAVA:
        return java_hue(name);
    case PALETTE_JS:
        return javascript_hue(name);
    case PALETTE_PERL:
        return perl_hue(name);
    default:
        return palette;
    }
}

/* Names that start alike get like colours. A module, as in DTrace's module`function, is skipped. */
static uint64_t hash_of_ends(const char *name)
{
    enum { LETTERS = 3 };
    const char *function = strchr(name, '`') ? strchr(name, '`') + 1 : name;
    size_t length = strlen(function), letters = MIN(length, LETTERS);
    return (hash_bytes(function, letters) & 0xff) | hash_bytes(function + length - letters, letters)
                                                        << 8;
}

static struct rgb shade(const struct palette_options *options, const char *name, uint32_t node)
{
    uint64_t bits = options->shading == SHADE_BY_CHANCE ? hash_pair(options->seed, node)
                    : options->shading == SHADE_BY_ENDS ? hash_of_ends(name)
                                                        : hash_bytes(name, strlen(name));
    enum palette hue = hue_of(options->palette, name);
    struct rgb color = rgb_mix(hues[hue].first, hues[hue].last, (double)(bits & 0xff) / 0xff);
    return rgb_mix(color, hues[hue].tint, (double)(bits >> 8 & 0xff) / 0xff / 2);
}

static uint64_t own_change(const struct tree *tree, size_t node)
{
    return DISTANCE(tree->self[node], tree->old_self[node]);
}

static struct rgb change_shade(const struct palette_painter *painter, uint32_t node)
{
    static const struct rgb white = {255, 255, 255}, red = {255, 0, 0}, blue = {0, 0, 255};
    static const double faintest = 0.18;
    const struct tree *tree = painter->tree;
    if (!own_change(tree, node))
        return white;
    bool grew = (tree->self[node] > tree->old_self[node]) != painter->options.negate;
    double share = (double)own_change(tree, node) / (double)painter->largest_change;
    return rgb_mix(white, grew ? red : blue, faintest + (1 - faintest) * share);
}

__attribute__((noinline)) static void choose_color(struct palette_painter *painter, uint32_t node,
                                                   bool waker, struct known_color *known)
{
    static const struct rgb light_grey = {200, 200, 200}, dark_grey = {160, 160, 160};
    const struct palette_options *options = &painter->options;
    const char *name = node ? tree_function(painter->tree, node)->name : "";
    if (string_equal(name, "-") || string_equal(name, "--")) {
        *known = (struct known_color){name[1] ? dark_grey : light_grey, true, true};
        return;
    }
    if (waker) {
        buffer_clear(&painter->name);
        buffer_printf(&painter->name, "%s_[w]", name);
        name = buffer_string(&painter->name);
    }
    if (painter->tree->old_self) {
        known->color = change_shade(painter, node);
        return;
    }
    if (!known->known && !(options->map && palette_map_find(options->map, name, &known->color)))
        known->color = shade(options, name, node);
    known->known = options->shading != SHADE_BY_CHANCE || options->map;
    if (known->drawn && options->map)
        palette_map_add(options->map, name, known->color);
}

struct rgb palette_paint(void *context, uint32_t node, bool drawn)
{
    struct palette_painter *painter = context;
    bool waker = painter->wakers && painter->wakers[node];
    struct known_color *known =
        &painter->colors[2 * (size_t)painter->tree->nodes.items[node].function + waker];
    if (!known->known || drawn > known->drawn) {
        known->drawn |= drawn;
        choose_color(painter, node, waker, known);
    }
    return known->color;
}

struct error *palette_painter_init(struct palette_painter *painter, const struct tree *tree,
                                   const struct palette_options *options)
{
    *painter = (struct palette_painter){*options, tree};
    TRY_ALLOC(painter->colors = calloc(2 * tree->functions.count, sizeof(*painter->colors)));
    for (size_t node = 0; tree->old_self && node < tree->nodes.count; node++)
        painter->largest_change = MAX(painter->largest_change, own_change(tree, node));
    if (options->palette != PALETTE_CHAIN)
        return NULL;
    TRY_ALLOC(painter->wakers = calloc(tree->nodes.count + 1, sizeof(*painter->wakers)));
    for (size_t node = 1; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        painter->wakers[node] =
            painter->wakers[parent] || string_equal(tree_function(tree, parent)->name, "--");
    }
    return NULL;
}

void palette_painter_deinit(struct palette_painter *painter)
{
    free(painter->wakers);
    free(painter->colors);
    buffer_deinit(&painter->name);
}
