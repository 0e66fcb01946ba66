/* Reading profiles whole. */
#pragma once

#include "format/import.h"

struct load_options {
    struct symbol_options symbols;
    const struct reporter *reporter;
    const struct importer *importer; /* NULL: each input's content tells its format */
};

/* Reads each path ("-" is standard input), in any format, and merges them. */
must_check struct error *load_profiles(const char *const *paths, size_t count,
                                       const struct load_options *options, struct profile **result);
