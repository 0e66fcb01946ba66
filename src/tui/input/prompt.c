#include "tui/input/prompt.h"

#include "base/text.h"
#include "tui/draw/paint.h"

enum { PROMPT_BYTES = 1024 };

void prompt_open(struct viewer *viewer, const struct prompt_kind *kind, const char *suggestion)
{
    struct prompt *prompt = &viewer->prompt;
    *prompt = (struct prompt){.kind = kind, .text = prompt->text, .suggested = true};
    buffer_clear(&prompt->text);
    buffer_append_string(&prompt->text, suggestion);
}

static void erase_character(struct buffer *text)
{
    while (text->length && (text->data[--text->length] & 0xc0) == 0x80)
        continue;
}

static void erase_word(struct buffer *text)
{
    do
        erase_character(text);
    while (text->length && !strchr(" ./:|_", text->data[text->length - 1]));
}

void prompt_handle(struct viewer *viewer, uint32_t key)
{
    struct prompt *prompt = &viewer->prompt;
    const struct prompt_kind *kind = prompt->kind;
    if (key == KEY_ENTER) {
        if (kind->accept(viewer, buffer_string(&prompt->text)))
            prompt->kind = NULL;
        return;
    }
    if (key == KEY_ESCAPE || (key == KEY_BACKSPACE && !prompt->text.length))
        prompt->kind = NULL;
    if (key == KEY_ESCAPE || key == KEY_CONTROL('u') || (key_is_text(key) && prompt->suggested))
        buffer_clear(&prompt->text);
    if (key == KEY_BACKSPACE)
        erase_character(&prompt->text);
    else if (key == KEY_CONTROL('w'))
        erase_word(&prompt->text);
    else if (key_is_text(key) && prompt->text.length < PROMPT_BYTES)
        text_append_character(&prompt->text, key);
    prompt->suggested = prompt->warned = false;
    if (kind->changed)
        kind->changed(viewer, buffer_string(&prompt->text));
}

void prompt_draw(struct viewer *viewer, struct rectangle line)
{
    struct prompt *prompt = &viewer->prompt;
    const struct theme *theme = &viewer->theme;
    cleanup_buffer struct buffer remark = {0};
    prompt->kind->remark(viewer, &remark);
    buffer_append_byte(&remark, ' ');
    grid_printf(&viewer->grid, &line, theme->bar_key, " %s ", prompt->kind->label);
    struct rectangle last = cut_right(&line, 1);
    paint_path(viewer, &line, prompt->suggested ? theme->tab : style_on(theme->strong, theme->bar),
               buffer_string(&prompt->text));
    line.width += last.width;
    grid_write(&viewer->grid, &line, (struct style){.attributes = REVERSE}, " ");
    grid_write_right(&viewer->grid, &line, style_on(theme->dim, theme->bar),
                     buffer_string(&remark));
}

void describe_matches(struct viewer *viewer, struct buffer *text)
{
    const struct matches *matches = viewer_matches(viewer);
    const struct tree *tree = scene_tree(viewer->scene);
    if (!matches->nodes.count) {
        buffer_append_string(text,
                             matches->failed ? "this pattern takes too much work" : "no match");
        return;
    }
    if (tree->old_total)
        buffer_printf(text, "%s %s ",
                      format_share((double)matches->old_weight, (double)tree->old_total[0]).text,
                      theme_glyph(&viewer->theme, "→", "->"));
    buffer_printf(text, "%s in %s frame%s",
                  format_share((double)matches->weight, (double)tree->total[0]).text,
                  format_count(matches->nodes.count).text, matches->nodes.count == 1 ? "" : "s");
}

static void remark_on_search(struct viewer *viewer, struct buffer *remark)
{
    if (viewer->search.pattern)
        describe_matches(viewer, remark);
    else
        buffer_append_string(remark, "a name or a regular expression");
}

static bool accept_search(struct viewer *viewer, const char *text)
{
    (void)viewer, (void)text;
    return true;
}

void begin_search(struct viewer *viewer, int unused)
{
    (void)unused;
    static const struct prompt_kind kind = {"Search:", viewer_set_search, accept_search,
                                            remark_on_search};
    prompt_open(viewer, &kind, buffer_string(&viewer->search_text));
}
