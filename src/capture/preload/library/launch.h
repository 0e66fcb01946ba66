/*
 * Passes the library on to another program, by two more variables in that program's environment
 * alone. It does so only when the loader is sure to find the library and to accept it, since the
 * loader would otherwise complain on the program's standard error.
 *
 * All this may run in the child of a vfork: it leaves nothing in memory that the parent shares.
 */
#pragma once

#include "capture/preload/library/process.h"

struct program {
    int folder; /* as for openat */
    const char *path;
    bool searched; /* for in PATH, unless it has a slash */
};

/* Starts the program. Gives a negative number or an errno if it could not. */
typedef int launcher(const void *context, char *const *environment);

/* Gives what START gives. */
int launch(struct program program, char *const *environment, launcher *start, const void *context);

/*
 * For system and popen, which take no environment: a command for the shell that runs COMMAND with
 * the library, to release with launch_free_command; or NULL.
 */
char *launch_shell_command(const char *command);
void launch_free_command(char *command, bool started);
