/* Many small allocations that are freed together and never move. A zeroed arena is empty. */
#pragma once

#include "base/util.h"

struct arena {
    struct arena_page *pages;
    char *next;
    size_t left;
    size_t bytes; /* all that it holds from malloc */
};

/* These give NULL when memory runs out. */
void *arena_allocate(struct arena *arena, size_t size); /* zeroed, aligned to 8 bytes */
char *arena_copy_text(struct arena *arena, const char *text, size_t length); /* adds a NUL */
char *arena_copy_string(struct arena *arena, const char *text);

void arena_deinit(struct arena *arena);
