/* What a lock is called: the variable that holds it, if a symbol table says, and else its address.
 */
#pragma once

#include "capture/recording.h"

/* It is zeroed, but for `recording`. */
struct lock_names {
    struct recording *recording;
    struct map
        variables; /* by a hash of a name: a hash of the variable that was first to have it */
    struct buffer name;
};

void lock_names_deinit(struct lock_names *names);

/* The name of the lock at ADDRESS in the process PID. It lasts until the next call. */
must_check struct error *name_lock(struct lock_names *names, uint32_t pid, uint64_t address,
                                   const char **name);
