/* What a process is called in a tree of processes. */
#pragma once

#include "base/buffer.h"

/*
 * Both take a command line as RECORD_ARGUMENTS has it. The title is the program and the file that
 * it works on, such as "cc1plus slow.cc". Since arguments can hold secrets, it takes only the last
 * part of a path that is plainly a source or object file's, or a compiler's or linker's output.
 */
void process_title_append(struct buffer *title, const char *words, size_t size);
/* Whether PROGRAM, a name without folders, is a compiler, an assembler or a linker. */
bool program_is_compiler(const char *program);
/* The whole command line, quoted for a shell. */
void command_line_append(struct buffer *line, const char *words, size_t size);
