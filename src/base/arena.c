#include "base/arena.h"

enum { SMALLEST_PAGE = 2048, LARGEST_PAGE = 1 << 20 };

struct arena_page {
    struct arena_page *previous;
    char bytes[];
};

static char *take(struct arena *arena, size_t size, size_t alignment)
{
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (size > SIZE_MAX / 2)
        return NULL;
    if (!arena->next || size + padding > arena->left) {
        size_t page_size = MAX(size, CLAMP(arena->bytes, SMALLEST_PAGE, LARGEST_PAGE));
        struct arena_page *page = malloc(sizeof(*page) + page_size);
        if (!page)
            return NULL;
        page->previous = arena->pages;
        *arena = (struct arena){page, page->bytes, page_size, arena->bytes + page_size};
        padding = 0;
    }
    char *taken = arena->next + padding;
    arena->next += size + padding;
    arena->left -= size + padding;
    return taken;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    char *taken = take(arena, size, 8);
    return taken ? memset(taken, 0, size) : NULL;
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_copy_string(struct arena *arena, const char *text)
{
    return arena_copy_text(arena, text, strlen(text));
}

void arena_deinit(struct arena *arena)
{
    while (arena->pages) {
        struct arena_page *page = arena->pages;
        arena->pages = page->previous;
        free(page);
    }
    *arena = (struct arena){0};
}
