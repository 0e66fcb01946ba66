/* Views of a profile that the writers of other tools' formats share. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* The samples of one event in one thread. */
struct track {
    uint32_t event, thread;
    uint64_t weight;
    u32_vector samples; /* indexes in the event, in order of time */
};

struct exported_function {
    uint32_t name, file, module; /* the profile's ids */
    uint32_t is_group;
};

/* One frame of a location. */
struct exported_frame {
    uint32_t function; /* index in `functions` */
    uint32_t location, line;
    uint16_t depth; /* 0 for the real function, then each that was inlined into it */
    uint8_t kind;
};

struct frame_range {
    uint32_t first, count;
};

/* Holds only what some sample reaches. */
struct export_tables {
    VECTOR(struct track) tracks; /* by event, the heaviest first; every event has at least one */
    VECTOR(struct exported_function) functions;
    VECTOR(struct exported_frame) frames;
    VECTOR(struct frame_range) locations;       /* by the profile's id; empty for one not reached */
    VECTOR(bool) stack_reached, module_reached; /* by the profile's ids; false for id 0 */
};

/* TABLES starts zeroed. Call export_tables_deinit in any case. */
must_check struct error *export_tables_init(const struct profile *profile,
                                            struct export_tables *tables);
void export_tables_deinit(struct export_tables *tables);

/* Never empty, since other tools hide a function without a name. */
const char *exported_function_name(const struct profile *profile,
                                   const struct exported_function *function);

/* For the formats that wick reads back. It may be empty. */
const char *exported_function_file(const struct profile *profile,
                                   const struct exported_function *function);

/* Appends a title for people: the thread, and the event unless that goes without saying. */
void track_append_title(struct buffer *title, const struct profile *profile,
                        const struct track *track);
