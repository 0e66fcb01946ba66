/* A program or library that holds CPython: its version, its layout, and its interpreter's code. */
#pragma once

#include "runtime/exports.h"
#include "runtime/python/layout.h"
#include "runtime/runtime.h"

struct python_file {
    struct runtime_file common;
    struct object *object;
    struct unwind_table *table;
    struct python_layout layout;
    /* These are ELF addresses. */
    uint64_t runtime;
    struct export interpreter;
    /* Parts of that function which a compiler moved away from it, as seldom run. */
    struct cold_part {
        uint64_t start, last_target;
    } cold_parts[4];
};

/* A row of the table in layouts.c. */
struct python_version {
    struct python_layout layout;
    /* From 3.13 a file states most of these itself. This is where, in _PyRuntime; or 0. */
    struct python_layout stated_at;
};

extern const struct python_version python_versions[];
extern const size_t python_version_count;

must_check struct error *python_recognize(struct object *object, struct unwind_table *table,
                                          struct runtime_file **result);
/* Whether an ELF address lies in the function that runs bytecode. */
bool python_is_interpreter(const struct python_file *file, uint64_t address);
