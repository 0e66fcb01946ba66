/*
 * Reading one piece of code: a function's bytecode, or what a compiler made of it. Either comes
 * down to a table from offsets to lines, with the functions that were inlined there.
 */
#pragma once

#include "runtime/v8/functions.h"

enum { V8_LARGEST_CODE = 4 << 20 };

enum v8_code_kind {
    V8_BYTECODE,
    V8_BASELINE,
    V8_OPTIMISED,
    V8_REGULAR_EXPRESSION,
    V8_STUB, /* any other */
};

/* What is quick to read, and tells this code from any that may come to lie in its place. */
struct v8_code_head {
    enum v8_code_kind kind;
    uint64_t start, size;
    uint64_t number;   /* of the optimisation that made it */
    uint64_t object;   /* V8's Code, for machine code */
    uint64_t bytecode; /* that it is, or that baseline code was made from */
    uint64_t shared;   /* of optimised code's function; 0 if the code has no way to deoptimise */
};

/* A line of the code's own function, or else of the inlined call with the index `inlined` - 1. */
struct v8_position {
    uint32_t line, inlined;
};

struct v8_code {
    struct v8_code_head head;
    const struct v8_function *function; /* NULL unless it is JavaScript's */
    VECTOR(struct v8_row {
        uint32_t offset; /* it holds from here on; never falls */
        struct v8_position position;
    }) rows;
    VECTOR(struct v8_inlined_call {
        const struct v8_function *function; /* NULL if it can't be read */
        struct v8_position caller;
    }) calls;
};

enum v8_search {
    V8_CODE_FOUND,
    V8_CODE_GONE,    /* it has been moved or freed, or the process has ended */
    V8_CODE_FOREIGN, /* the memory holds code of another sort, such as WebAssembly's */
};

/* Of the machine code around PC. START is where that is thought to start, or 0. */
enum v8_search v8_read_code_head(struct v8_heap *heap, uint64_t pc, uint64_t start,
                                 struct v8_code_head *head);
bool v8_read_bytecode_head(struct v8_heap *heap, uint64_t bytecode, struct v8_code_head *head);
/* Whether FUNCTION, which may be NULL, is still in its place and has that bytecode. */
bool v8_has_bytecode(struct v8_heap *heap, const struct v8_function *function, uint64_t bytecode);

void v8_code_deinit(struct v8_code *code);

struct v8_position v8_position_at(const struct v8_code *code, uint64_t offset);
