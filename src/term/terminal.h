/*
 * The controlling terminal, taken over for a full-screen program. It is put back as it was on
 * destruction, on Ctrl-Z, and before any signal kills the process. There is one at a time.
 */
#pragma once

#include "term/abilities.h"
#include "term/grid.h"
#include "term/keys.h"

#include <poll.h>

struct terminal;

/* Whether standard output is a terminal that can move its cursor, and keys can be had. */
bool terminal_is_usable(void);

/* With ASK_BACKGROUND, a STROKE_BACKGROUND may arrive. */
must_check struct error *terminal_create(const struct abilities *abilities, bool ask_background,
                                         struct terminal **result);
void terminal_destroy(struct terminal *terminal);
DEFINE_DESTROY_POINTER(terminal)

enum { TERMINAL_OTHERS_MAX = 4 };

/*
 * Sleeps until the terminal or one of OTHERS is ready, for at most TIMEOUT milliseconds unless that
 * is negative. Gives whether the screen must be drawn anew, as after a change of size or Ctrl-Z.
 */
bool terminal_wait(struct terminal *terminal, struct pollfd *others, size_t count, int timeout);
/* The next of the keystrokes that have arrived, if any. */
bool terminal_read(struct terminal *terminal, struct keystroke *stroke);
/* SIGINT, SIGTERM or SIGHUP, once one has come or the terminal has gone away; otherwise 0. */
int terminal_end_signal(const struct terminal *terminal);

struct rectangle terminal_area(const struct terminal *terminal);
/* Writes the cells that differ from those on the screen. */
must_check struct error *terminal_show(struct terminal *terminal, const struct grid *grid);
/* Makes the next terminal_show write every cell. */
void terminal_forget(struct terminal *terminal);
