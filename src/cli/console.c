#include "cli/console.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remedies.h"
#include "query/filter.h"
#include "query/view.h"

enum { PROBLEMS_SAID = 3, MOST_HELD_BYTES = 64 << 10 };

static void append_message(struct buffer *text, const char *message)
{
    buffer_append_string(text, "wick: ");
    text_append_printable_lines(text, message);
    buffer_append_byte(text, '\n');
}

void say(const char *format, ...)
{
    cleanup_buffer struct buffer message = {0}, text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    append_message(&text, message.failed ? format : buffer_string(&message));
    write_all(STDERR_FILENO, text.data, text.length);
}

int exit_status_of(struct error *error)
{
    if (!error)
        return EXIT_DONE;
    int status = error->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    error = error_worded(command_line_wording, error);
    say("%s", error->message);
    error_destroy(error);
    return status;
}

struct error *print_result(struct buffer *text)
{
    TRY(buffer_check(text));
    int number = write_all(STDOUT_FILENO, text->data, text->length);
    return number ? error_from_errno(number, "cannot write standard output") : NULL;
}

static void erase_progress(struct console *console)
{
    static const char erase[] = "\r\033[K";
    if (console->drawn)
        write_all(STDERR_FILENO, erase, strlen(erase));
    console->drawn = false;
}

static void show_notice(void *context, const char *message)
{
    struct console *console = context;
    pthread_mutex_lock(&console->lock);
    erase_progress(console);
    if (!console->holding)
        say("%s", message);
    else if (console->held.length < MOST_HELD_BYTES)
        append_message(&console->held, message);
    pthread_mutex_unlock(&console->lock);
}

static void draw_progress(struct console *console, const char *what, uint64_t done, uint64_t total)
{
    cleanup_buffer struct buffer line = {0};
    char shortened[56];
    snprintf(shortened, sizeof(shortened), "%s", what);
    buffer_append_string(&line, "\rwick: ");
    text_append_printable(&line, shortened);
    if (total)
        buffer_printf(&line, ": %.0f%%", 100.0 * (double)MIN(done, total) / (double)total);
    else if (done)
        buffer_printf(&line, ": %s", format_count(done).text);
    buffer_append_string(&line, "\033[K");
    write_all(STDERR_FILENO, line.data, line.length);
    console->drawn = true;
}

static void show_progress(void *context, const char *what, uint64_t done, uint64_t total)
{
    struct console *console = context;
    if (!console->terminal)
        return;
    uint64_t now = clock_now();
    pthread_mutex_lock(&console->lock);
    if (!what) {
        erase_progress(console);
    } else if (!console->holding && now - console->started >= SECOND &&
               now - console->last_drawn >= 100 * MILLISECOND) {
        console->last_drawn = now;
        draw_progress(console, what, done, total);
    }
    pthread_mutex_unlock(&console->lock);
}

void console_init(struct console *console)
{
    *console = (struct console){
        .reporter = {show_notice, show_progress, console, command_line_wording},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .started = clock_now(),
        .terminal = isatty(STDERR_FILENO),
    };
}

void console_hold(struct console *console, bool hold)
{
    pthread_mutex_lock(&console->lock);
    erase_progress(console);
    console->holding = hold;
    if (!hold) {
        write_all(STDERR_FILENO, console->held.data, console->held.length);
        buffer_clear(&console->held);
    }
    pthread_mutex_unlock(&console->lock);
}

void console_deinit(struct console *console)
{
    console_hold(console, false);
    buffer_deinit(&console->held);
}

/* A profile's text may not start lines of its own. */
static void say_printable(const char *first, const char *separator, const char *second)
{
    cleanup_buffer struct buffer line = {0};
    text_append_printable(&line, first);
    buffer_append_string(&line, *second ? separator : "");
    text_append_printable(&line, second);
    say("%s", buffer_string(&line));
}

static void say_problem(const struct profile *profile, const struct problem *problem)
{
    say_printable(profile_string(profile, problem->what), "; ",
                  remedy_worded(command_line_wording, profile_string(profile, problem->fix)));
}

void say_problems(const struct profile *profile)
{
    /* A cut outweighs all else, and its reader may have said where it is. */
    const struct problem *cut = NULL;
    vector_for_each (problem, &profile->problems)
        if (string_equal(profile_string(profile, problem->key), PROBLEM_CUT))
            cut = problem;
    if (cut)
        say_problem(profile, cut);
    else if (profile->truncated)
        say(TRUNCATED_WHAT "; " TRUNCATED_FIX);
    size_t others = 0;
    vector_for_each (problem, &profile->problems)
        if (problem != cut && others++ < PROBLEMS_SAID)
            say_problem(profile, problem);
    if (others > PROBLEMS_SAID)
        say("`wick info` lists %zu more", others - PROBLEMS_SAID);
}

void say_default_event(const struct profile *profile, const char *option)
{
    if (profile->events.count < 2)
        return;
    const struct event *shown = &profile->events.items[view_default_event(profile)];
    cleanup_buffer struct buffer first = {0}, others = {0};
    buffer_printf(&first, "showing the event %s; choose another with %s", shown->name, option);
    vector_for_each (event, &profile->events)
        if (event != shown)
            buffer_printf(&others, "%s%s%s", others.length ? ", " : "", event->name,
                          event->count ? "" : " (no samples)");
    say_printable(buffer_string(&first), ": ", buffer_string(&others));
}

void say_event_choice(const struct profile *profile, const char *chosen)
{
    if (!chosen)
        say_default_event(profile, "--event");
}

void say_if_filtered_empty(const struct profile *profile, const struct view_options *options,
                           const char *output)
{
    size_t index;
    bool any = true;
    cleanup(error_destroy_pointer) struct error *error =
        view_find_event(profile, options->event, &index);
    if (!error && profile->events.items[index].count)
        error = profile_filter_keeps_any(profile, options, &any);
    if (!error && !any)
        say("no sample of the event %s passes the view options, so %s has none; loosen them",
            profile->events.items[index].name, output);
}
