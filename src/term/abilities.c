#include "term/abilities.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static enum color_depth color_depth(const char *term)
{
    const char *colorterm = variable("COLORTERM");
    if (*variable("NO_COLOR") || starts_with(term, "vt1") || starts_with(term, "vt2") ||
        ends_with(term, "-mono") || ends_with(term, "-m"))
        return COLORS_NONE;
    if (string_equal(colorterm, "truecolor") || string_equal(colorterm, "24bit"))
        return COLORS_TRUE;
    /* SSH passes TERM on, but not COLORTERM. */
    static const char *const modern[] = {"direct",  "kitty",   "alacritty", "foot",
                                         "wezterm", "ghostty", "iterm",     "contour"};
    for (size_t i = 0; i < ARRAY_SIZE(modern); i++)
        if (strstr(term, modern[i]))
            return COLORS_TRUE;
    return strstr(term, "256") ? COLORS_256 : COLORS_16;
}

/* With no locale at all, as in a container or on a small board, the terminal is still modern. */
static bool locale_allows_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *locale = variable(names[i]);
        if (*locale)
            return strstr(locale, "UTF") || strstr(locale, "utf");
    }
    return true;
}

struct abilities abilities_from_environment(void)
{
    const char *term = variable("TERM"), *colors = variable("COLORFGBG");
    bool console = starts_with(term, "vt1") || starts_with(term, "vt2") ||
                   starts_with(term, "linux") || starts_with(term, "ansi");
    return (struct abilities){
        .colors = color_depth(term),
        .ascii = console || !locale_allows_utf8(),
        .light = ends_with(colors, ";15") || ends_with(colors, ";7"),
        .xterm = !console,
    };
}
