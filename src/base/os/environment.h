/*
 * When a program's file has capabilities, the C library takes variables such as LD_PRELOAD and
 * TMPDIR out of its environment. wick must do without them, but the commands that it runs get none
 * of its capabilities, and should run as they would without wick.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(char *) variable_list;

/*
 * Finds those variables again, for the two functions below. For main alone, with its last argument.
 * It finds none in a set-user-ID or set-group-ID program, whose commands would have its privileges.
 */
must_check struct error *environment_recall(const char *last_argument);
/* As getenv, in a command's environment. */
const char *command_variable(const char *name);
/* Appends a command's environment, and NULL. The OVERRIDES take the place of their namesakes. */
must_check struct error *command_environment(char *const *overrides, size_t count,
                                             variable_list *environment);
