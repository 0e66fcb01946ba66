/* From functions and modules as other tools print them to wick's names and kinds. */
#pragma once

#include "format/stream/span.h"
#include "model/profile.h"

/* FRAME_USER if the path does not say. */
enum frame_kind printed_module_kind(struct span path);
bool is_kernel_address(uint64_t address);

/* Removes and gives the first function of "caller->inlined->inlined", as Java's agents print it. */
struct span take_inline_function(struct span *symbol);

/* A Java method without its signature and the L of its class; anything else as demangle_append. */
void append_printed_function(struct buffer *name, struct span symbol, enum frame_kind kind);

/*
 * As stackcollapse-perf.pl has it, but for that script's mistakes: mangled names and symbol
 * versions stay, and quotes go. The L of a Java class stays too, since the task decides about it.
 */
void append_script_function(struct buffer *name, struct span symbol, enum frame_kind kind);

/*
 * The name of a hidden class, such as a lambda's, ends in an address and a hash that differ in each
 * run: `Main$$Lambda+0x00007f8177090218/543846639`. No class that was written in Java starts with a
 * digit.
 */
struct span java_class_without_address(struct span name);

/* Sets the frame's kind and flags from the _[k], _[j] and _[i] that end NAME. */
void read_annotations(struct span name, struct frame *frame);

/*
 * How many words TEXT has outside brackets, if it could be a function's name. SIZE_MAX if it has
 * the punctuation of prose, code or data: quotes, a comma or '=' outside brackets, an open bracket.
 */
size_t count_name_words(struct span text);
