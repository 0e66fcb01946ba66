/* Messages and progress, on standard error. Untrusted bytes are made printable here. */
#pragma once

#include "base/buffer.h"
#include "base/reporter.h"
#include "model/profile.h"
#include "query/options.h"

#include <pthread.h>

/* Prints "wick: " and a line. */
void say(const char *format, ...) printf_like(1, 2);

/* Prints ERROR, destroys it, and gives its exit status: 0 for NULL, 2 for wrong usage, else 1. */
int exit_status_of(struct error *error);

/* Writes a result to standard output. */
must_check struct error *print_result(struct buffer *text);

/* Prints notices at once, and progress on a terminal once work has taken a second. */
struct console {
    struct reporter reporter;
    pthread_mutex_t lock;
    uint64_t started, last_drawn;
    bool terminal, drawn;
    bool holding; /* the viewer has the screen: notices wait in `held` */
    struct buffer held;
};

void console_init(struct console *console);
void console_deinit(struct console *console);
#define cleanup_console cleanup(console_deinit)
void console_hold(struct console *console, bool hold);

/* Says that a file is cut, and its first few problems with their remedies. */
void say_problems(const struct profile *profile);
/* If the profile has several events and none was chosen, says which is shown and how to choose. */
void say_event_choice(const struct profile *profile, const char *chosen);
/* The same when none was chosen, for a command whose OPTION for that has another name. */
void say_default_event(const struct profile *profile, const char *option);
/* If the event has samples and OPTIONS keep none, says so: else it shows when OUTPUT is opened. */
void say_if_filtered_empty(const struct profile *profile, const struct view_options *options,
                           const char *output);
