#include "tui/draw/theme.h"

enum ansi { BLACK, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN, WHITE, BRIGHT };

static struct theme rich_theme(bool light)
{
#define PICK(on_dark, on_light) COLOR_RGB(light ? (on_light) : (on_dark))
    uint32_t bar = PICK(0x2b2e37U, 0xe4e6ebU), accent = PICK(0xffa657U, 0xb84a00U);
    return (struct theme){
        .rich = true,
        .paper = PICK(0x16181dU, 0xffffffU),
        .strong = {.attributes = BOLD},
        .dim = {PICK(0x969ca8U, 0x666c78U)},
        .faint = {PICK(0x555a66U, 0xb4b8c0U)},
        .bar = {PICK(0xc3c8d2U, 0x3a3f4aU), bar},
        .bar_key = {accent, bar, BOLD},
        .badge = {COLOR_RGB(0x1a1208U), COLOR_RGB(0xff9142U), BOLD},
        .tab = {PICK(0xffffffU, 0x000000U), PICK(0x4a4f5dU, 0xc4c8d2U), BOLD},
        .good = {PICK(0x7fd67fU, 0x1a7f37U)},
        .warning = {PICK(0xf2cc60U, 0x946200U)},
        .danger = {PICK(0xff7b72U, 0xcf222eU), COLOR_DEFAULT, BOLD},
        .more = {accent},
        .less = {PICK(0x6cb6ffU, 0x0860caU)},
        .found = {PICK(0xd9a0ffU, 0x8a2be2U), COLOR_DEFAULT, BOLD},
        .cursor = {PICK(0xffffffU, 0x000000U), PICK(0x3d4352U, 0xd8dce6U), BOLD},
        .selected = {COLOR_RGB(0xffffffU), PICK(0x2563ebU, 0x1d3f9eU), BOLD},
        .selected_among_blue = {COLOR_RGB(0xffffffU), PICK(0x0b7a55U, 0x1f2328U), BOLD},
        .matched = {COLOR_RGB(0x14101aU), COLOR_RGB(0xd98cffU)},
        .running = PICK(0xfa9150U, 0xf07830U),
        .waiting = PICK(0x5a96dcU, 0x78b0eeU),
        .range = PICK(0x3d4352U, 0xffe6c8U),
        .baseline = PICK(0x1e3a5fU, 0xd2e4faU),
    };
#undef PICK
}

/* Without colours, only the attributes of these are left. */
static struct theme plain_theme(bool light, bool colored)
{
    uint32_t bright = light ? 0 : BRIGHT, accent = COLOR_ANSI(light ? RED : YELLOW + BRIGHT);
    struct theme theme = {
        .strong = {.attributes = BOLD},
        .faint = {COLOR_ANSI(BLACK + BRIGHT)},
        .bar_key = {accent, COLOR_DEFAULT, BOLD},
        .badge = {accent, COLOR_DEFAULT, BOLD},
        .tab = {.attributes = REVERSE},
        .good = {COLOR_ANSI(GREEN + bright)},
        .warning = {accent},
        .danger = {COLOR_ANSI(RED + bright), COLOR_DEFAULT, BOLD},
        .more = {accent},
        .less = {COLOR_ANSI(light ? BLUE : CYAN)},
        .found = {COLOR_ANSI(MAGENTA + bright), COLOR_DEFAULT, BOLD},
        .cursor = {.attributes = REVERSE},
        .selected = {COLOR_ANSI(WHITE + BRIGHT), COLOR_ANSI(BLUE), BOLD},
        .matched = {COLOR_ANSI(BLACK), COLOR_ANSI(MAGENTA + BRIGHT)},
        .running = COLOR_ANSI(light ? RED : YELLOW),
        .waiting = COLOR_ANSI(BLUE + BRIGHT),
    };
    if (!colored) {
        theme.selected = (struct style){.attributes = BOLD | UNDERLINE};
        theme.matched = (struct style){.attributes = BOLD | REVERSE};
    }
    return theme;
}

struct theme theme_for(struct abilities abilities)
{
    struct theme theme = abilities.colors >= COLORS_256
                             ? rich_theme(abilities.light)
                             : plain_theme(abilities.light, abilities.colors != COLORS_NONE);
    if (!theme.rich)
        theme.selected_among_blue = theme.selected;
    theme.abilities = abilities;
    return theme;
}

uint32_t theme_color(const struct theme *theme, enum color_family family, struct rgb shade)
{
    static const uint8_t nearest[FAMILY_COUNT] = {
        [FAMILY_USER] = RED + BRIGHT,
        [FAMILY_LIBRARY] = YELLOW + BRIGHT,
        [FAMILY_KERNEL] = MAGENTA + BRIGHT,
        [FAMILY_JIT] = GREEN + BRIGHT,
        [FAMILY_INLINED] = CYAN,
        [FAMILY_UNNAMED] = YELLOW,
        [FAMILY_MARKER] = WHITE,
        [FAMILY_WAITING] = CYAN + BRIGHT,
        [FAMILY_WAITING_KERNEL] = BLUE + BRIGHT,
        [FAMILY_UNCHANGED] = WHITE,
        [FAMILY_MORE] = RED + BRIGHT,
        [FAMILY_LESS] = CYAN + BRIGHT,
    };
    if (!theme->rich)
        return COLOR_ANSI(nearest[family]);
    return COLOR_RGB(rgb_pack(shade));
}

struct style style_on(struct style text, struct style ground)
{
    if (ground.attributes & REVERSE)
        return ground;
    return (struct style){text.foreground ? text.foreground : ground.foreground, ground.background,
                          text.attributes | ground.attributes};
}
