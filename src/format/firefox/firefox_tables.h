/*
 * The Firefox Profiler's tables are objects of columns, and refer to each other by row: a stack to
 * its frame, a frame to its function, and so on to a string. They began as members of each thread
 * and have moved, one version after another, to where all threads share them. So they are looked
 * for in both places, and no version number is needed.
 */
#pragma once

#include "format/json/json_reader.h"

struct firefox_library {
    uint32_t module;
    bool looked_for; /* its file, to name its addresses */
    bool found;
    uint64_t base; /* the ELF address from which the file's addresses count */
};

/* Zeroed but for its first members, it is empty. */
struct firefox_tables {
    struct import *import;
    struct json_reader *json;
    bool from_wick;

    VECTOR(struct firefox_string) strings;
    VECTOR(struct firefox_library) libraries;
    u32_vector sources; /* strings of the profile */
    u32_vector stacks;  /* the profile's, by the file's row */
    bool has_addresses; /* some locations wait for names */
    uint32_t unnamed;   /* a module whose addresses can't be named, or 0 */
};

void firefox_tables_deinit(struct firefox_tables *tables);

/* Takes those tables that OWNER has, in place of the present ones: the profile, "shared" or a
 * thread. */
must_check struct error *firefox_read_tables(struct firefox_tables *tables, struct span owner);
/* The profile's stack for a cell that holds a row of the stack table, or null. */
uint32_t firefox_stack(struct firefox_tables *tables, struct span cell);
/* Names the addresses of a profile that was saved before its symbols were looked up. */
must_check struct error *firefox_name_addresses(struct firefox_tables *tables);
