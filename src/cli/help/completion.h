/*
 * Completion scripts. Each is a fixed part, from assets/, and tables made from the command table. A
 * new shell is one such pair, and one row in completions.c.
 */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* What a shell should offer for a word. */
struct offer {
    /* "text" (nothing), "file", "folder", "pid", "commit", "program", "command" or "words" */
    const char *kind;
    const char *words; /* for "words": as "a|b|c" */
};

/* For an option that takes a value. */
struct offer offer_for_value(const struct option_row *row);
struct offer offer_for_operands(const struct command *command);
/* Appends the kind, then any words, with spaces between them. */
void append_offer(struct buffer *text, struct offer offer);
/* Appends WORDS, with a backslash before each of the SPECIAL characters and QUOTE for each "'". */
void append_for_quotes(struct buffer *text, const char *words, const char *special,
                       const char *quote);

void append_bash_completion(struct buffer *text);
void append_zsh_completion(struct buffer *text);
void append_fish_completion(struct buffer *text);
