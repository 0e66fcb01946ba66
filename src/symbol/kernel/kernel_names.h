/* Names for kernel addresses: picks the list of symbols that applies, and keeps it fresh. */
#pragma once

#include "symbol/kernel/kallsyms.h"
#include "symbol/symbolizer.h"

/* Set the first three members; the rest start as zero. */
struct kernel_names {
    const struct symbol_options *options;
    const struct reporter *reporter;
    bool live;

    struct kallsyms table;
    uint64_t shift; /* from the samples' addresses to the table's */
    bool tried;
    uint64_t read_time, lifetime;
    /* The newest symbols that the kernel announced; the oldest is overwritten. */
    VECTOR(struct announced_symbol) announced;
    size_t announcements;
    struct buffer answer;
};

/* Gives its size, which is at most BUILD_ID_MAX, or 0. */
size_t running_kernel_build_id(uint8_t *id);

void kernel_names_deinit(struct kernel_names *names);

must_check struct error *kernel_names_announce(struct kernel_names *names, uint64_t address,
                                               uint64_t size, const char *name);
/* *NAME is NULL if there is none, and lasts until the next call. */
must_check struct error *kernel_names_find(struct kernel_names *names,
                                           const struct profile *profile, uint64_t address,
                                           const char **name);
