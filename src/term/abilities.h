/* What a terminal can do, judged by the environment: a static binary has no terminfo or locale. */
#pragma once

#include "term/style.h"

struct abilities {
    enum color_depth colors;
    bool ascii; /* no UTF-8, or no block characters */
    bool light; /* the background, as far as is known */
    bool xterm; /* it has a mouse, and answers or ignores questions */
};

struct abilities abilities_from_environment(void);
