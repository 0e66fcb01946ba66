/* From a command's words to an invocation. */
#pragma once

#include "cli/command.h"

/* Every command takes it, whether its table says so or not. */
extern const struct option_row help_option;

/* The INDEXth option of a command, through all its groups, or NULL past the last. */
const struct option_row *command_option_at(const struct command *command, size_t index);

/* The position of WORD in a list such as "a|b|c", or -1. */
int position_in_choices(const char *choices, const char *word);

/* WORDS follow the command's name. Call invocation_deinit whatever this gives. */
must_check struct error *invocation_parse(struct invocation *invocation,
                                          const struct command *command, char *const *words);
void invocation_deinit(struct invocation *invocation);
