/*
 * The processes below a command that is told to end. It keeps wick's process group, and with that
 * the terminal, so no signal to a group can reach just them.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* The time tells it from a later process with that pid. */
struct descendant {
    uint32_t pid;
    uint64_t started;
};

typedef VECTOR(struct descendant) descendant_list;

/* Renews LIST: those of it that still run, and all below them, or below ROOT unless that is 0. */
must_check struct error *find_descendants(uint32_t root, descendant_list *list);
/* Gives whether any still runs and took the signal, which may be 0. */
bool signal_descendants(const descendant_list *list, int signal);
