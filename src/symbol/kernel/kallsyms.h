/* The kernel's symbols, from text in the format of /proc/kallsyms or System.map. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct kallsyms {
    VECTOR(struct kernel_symbol) symbols;
    struct buffer names;
    /* The kernel's own code, without modules: _text, _stext and _etext; 0 if not listed. */
    uint64_t text, text_start, text_end;
    bool hidden; /* every address was zero, as kptr_restrict makes them */
};

/* Replaces the table. Lines that are not symbols are passed over. */
must_check struct error *kallsyms_parse(struct kallsyms *table, const char *text, size_t size);
/* The same from a file that only the user or the kernel can have written. */
must_check struct error *kallsyms_read(struct kallsyms *table, const char *path);
void kallsyms_deinit(struct kallsyms *table);

/* The function at ADDRESS, or NULL. */
const char *kallsyms_find(const struct kallsyms *table, uint64_t address);
