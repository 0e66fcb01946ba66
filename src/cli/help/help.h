/* Help text, made from the command table. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

must_check struct error *print_help(const struct command *command);
/* Goes on from the current line, with every line starting at INDENT. Newlines in WORDS stay. */
void append_wrapped(struct buffer *text, const char *words, size_t indent);
/* "wick export [OPTIONS] FILE..." */
void append_usage(struct buffer *text, const struct command *command);
/* An option's help, with its choices. */
void append_option_help(struct buffer *text, const struct option_row *row);
/* Lists the commands whose names start with the word FAMILY, such as "bench". */
void append_command_list(struct buffer *text, const char *family);
