/* How far the profile can be trusted, and how to mend what falls short. */
#include "base/cause.h"
#include "tui/draw/paint.h"
#include "tui/view/list.h"

/* Counts the rows of a page, and draws those that are in sight. */
struct page {
    struct viewer *viewer;
    const struct list *list;
    int rows;
};

printf_like(4, 5) static void add(struct page *page, int indent, struct style style,
                                  const char *format, ...)
{
    cleanup_buffer struct buffer buffer = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&buffer, format, arguments);
    va_end(arguments);
    for (const char *text = buffer_string(&buffer); *text;) {
        size_t length = wrap_length(page->viewer, text, page->list->area.width - indent);
        struct rectangle line = list_line(page->list, page->rows++);
        cut_left(&line, indent);
        grid_printf(&page->viewer->grid, &line, style, "%.*s",
                    (int)length - (text[length - 1] == '\n'), text);
        text += length;
    }
}

static void add_figures(struct page *page, const struct scene *scene)
{
    const struct quality *quality = &scene->quality;
    const struct event *event = scene->event;
    struct style text = page->viewer->theme.text;
    add(page, 1, page->viewer->theme.strong, "\nHow far %s can be trusted", event->name);
    if (event->flags & EVENT_CHECKS_ROOT)
        add(page, 3, text, "%s of the stacks reach their thread's root",
            format_share((double)quality->complete, (double)quality->samples).text);
    add(page, 3, text, "%s of the frames have names",
        format_share((double)quality->named_frames, (double)quality->frames).text);
    add(page, 3, text, "%s samples are known to be lost; sampling was throttled %s times",
        format_count(event->lost).text, format_count(event->throttled).text);
    if (event->cpu_time)
        add(page, 3, text, "samples account for %s of the %s of CPU time that was used",
            format_duration((double)event->sampled_time).text,
            format_duration((double)event->cpu_time).text);
    if (scene->waiting.length)
        add(page, 3, text, "%s", buffer_string(&page->viewer->scene->waiting));
}

static void add_problems(struct page *page, const struct profile *profile, const char *title)
{
    const struct theme *theme = &page->viewer->theme;
    add(page, 1, theme->strong, "\n%s%s", title,
        profile->problems.count || profile->truncated ? "" : ": none");
    if (profile->truncated) {
        add(page, 3, theme->warning, TRUNCATED_WHAT);
        add(page, 5, theme->text, "Remedy: " TRUNCATED_FIX);
    }
    vector_for_each (problem, &profile->problems) {
        add(page, 3, theme->warning, "%s", profile_string(profile, problem->what));
        if (problem->fix)
            add(page, 5, theme->text, "Remedy: %s",
                remedy_worded(page->viewer->options->wording,
                              profile_string(profile, problem->fix)));
    }
}

static int add_all(struct viewer *viewer, const struct list *list)
{
    struct page page = {viewer, list};
    const struct scene *scene = viewer->scene;
    add_figures(&page, scene);
    add_problems(&page, scene->profile,
                 scene->old_profile ? "Problems of the new profile" : "Problems");
    if (scene->old_profile)
        add_problems(&page, scene->old_profile, "Problems of the old profile");
    return page.rows;
}

static const char *obstacle(const struct viewer *viewer)
{
    return viewer->scene ? NULL : "there are no samples yet";
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    list_place(state, area, (size_t)add_all(viewer, &(struct list){.area = area}));
    add_all(viewer, state);
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    (void)viewer;
    return list_scroll(state, motion);
}

const struct view_operations problems_view = {
    .name = "Problems",
    .state_size = sizeof(struct list),
    .is_page = true,
    .obstacle = obstacle,
    .draw = draw,
    .move = move,
};
