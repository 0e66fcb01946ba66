/* A library or program that holds HotSpot: its version, and where it describes its own structs. */
#pragma once

#include "runtime/runtime.h"

/* The variables that describe one of HotSpot's tables: their ELF addresses. */
struct hotspot_table {
    uint64_t entries, stride;
    uint64_t type_name, field_name, is_static, value, address; /* of offsets in an entry; or 0 */
};

struct hotspot_file {
    struct runtime_file common;
    unsigned release; /* 17 for JDK 17.0.15 */
    const struct architecture *architecture;
    struct hotspot_table fields, types;
};

must_check struct error *hotspot_recognize(struct object *object, struct unwind_table *table,
                                           struct runtime_file **result);
