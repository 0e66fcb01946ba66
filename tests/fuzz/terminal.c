/*
 * Terminal input. Two bytes give the screen's size; the rest is both what the recorded command
 * wrote and what the user typed, into a viewer of the fixture viewed.txt.
 */
#include "engine/load.h"
#include "fuzz.h"
#include "tui/feed.h"
#include "tui/input/prompt.h"

#include <poll.h>

enum { MOST_STROKES = 48 };

static void draw(struct viewer *viewer, struct rectangle area)
{
    for (feed_advance(viewer); viewer->builder.busy; feed_advance(viewer))
        poll(&(struct pollfd){viewer->builder.done, POLLIN, 0}, 1, -1);
    PROMISE(succeeded(viewer_draw(viewer, area)));
}

static void check_no_control_characters(const struct grid *grid)
{
    vector_for_each (cell, &grid->cells)
        PROMISE(!cell->text[0] || ((uint8_t)cell->text[0] >= ' ' && cell->text[0] != 0x7f));
}

static void type_into(struct viewer *viewer, struct rectangle area, const char *bytes, size_t size)
{
    begin_export(viewer, 0);
    const struct prompt_kind *saving = viewer->prompt.kind;
    prompt_handle(viewer, KEY_ESCAPE);
    draw(viewer, area);
    for (size_t strokes = 0; size;) {
        struct keystroke stroke;
        size_t taken = keystroke_decode(bytes, size, false, &stroke);
        PROMISE(taken || size < SEQUENCE_MAX);
        taken = taken ? taken : keystroke_decode(bytes, size, true, &stroke);
        PROMISE(taken && taken <= size);
        bytes += taken;
        size -= taken;
        /* Nothing may be saved: the name could be that of any file. */
        if (viewer->prompt.kind == saving)
            stroke = (struct keystroke){STROKE_KEY, KEY_ESCAPE};
        if (stroke.kind == STROKE_NONE || viewer->quit || strokes++ >= MOST_STROKES)
            continue;
        viewer_handle(viewer, &stroke);
        draw(viewer, area);
    }
    check_no_control_characters(&viewer->grid);
}

void view_with_keys(const struct profile *profile, const uint8_t *data, size_t size)
{
    struct rectangle area = {.width = 1 + data[0] % 100, .height = 1 + data[1] % 32};
    struct viewer_options options = {
        .title = "title", .profile = profile, .old_profile = data[1] & 0x80 ? profile : NULL};
    cleanup(viewer_deinit) struct viewer viewer;
    if (!succeeded(viewer_init(&viewer, &options, (struct abilities){.ascii = data[1] & 0x40})))
        return;
    output_log_add(&viewer.output, (const char *)data + 2, size - 2);
    type_into(&viewer, area, (const char *)data + 2, size - 2);
}

void fuzz_terminal(const uint8_t *data, size_t size)
{
    const char *folder = getenv("WICK_FUZZ_FIXTURES");
    cleanup_free char *path = folder ? string_printf("%s/viewed.txt", folder) : NULL;
    cleanup_profile struct profile *profile = NULL;
    PROMISE(path && succeeded(load_profiles((const char *[]){path}, 1, &(struct load_options){0},
                                            &profile)));
    if (size >= 2)
        view_with_keys(profile, data, size);
}
