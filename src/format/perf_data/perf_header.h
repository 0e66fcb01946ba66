/* What a perf.data file says about its recording: the events, the machine and the build ids. */
#pragma once

#include "ingest/perf_record.h"
#include "model/profile.h"

enum { PERF_BUILD_ID_SIZE = 20, PERF_TEXT_SIZE = 128 };

struct perf_attribute {
    struct perf_layout layout;
    uint32_t type;
    uint64_t config;
    uint64_t frequency; /* or 0 */
    bool inherit, user_only, kernel_only;
    char name[EVENT_TEXT_SIZE]; /* perf's own, or one made from the type until that is known */
};

struct perf_build_id {
    uint8_t size, bytes[PERF_BUILD_ID_SIZE];
    bool ambiguous; /* its path had several */
};

/* Starts zeroed, but for the byte order. */
struct perf_header {
    bool big_endian;
    VECTOR(struct perf_attribute) attributes;
    struct map ids; /* a sample's id to its index in `attributes` */
    struct string_table paths;
    VECTOR(struct perf_build_id) build_ids; /* by the id in `paths` */
    char host[PERF_TEXT_SIZE], release[PERF_TEXT_SIZE], architecture[PERF_TEXT_SIZE];
    bool split; /* the samples lie in other files, as `perf record --threads` leaves them */
};

void perf_header_deinit(struct perf_header *header);

/* ATTR is a perf_event_attr of any version, and IDS the ids of its samples. */
must_check struct error *perf_header_add_attribute(struct perf_header *header, struct cursor attr,
                                                   struct cursor ids);

/* Whether perf_header_add_feature reads the section with this number. */
bool perf_header_wants_feature(uint64_t feature);
/* Of a damaged section, what comes before the damage counts. */
must_check struct error *perf_header_add_feature(struct perf_header *header, uint64_t feature,
                                                 struct cursor section);

/* Reads one of the records that perf itself adds, if it is one that stands in for the header. */
must_check struct error *perf_header_add_record(struct perf_header *header, struct cursor record);

/* The event that a record with this id belongs to, or NULL. */
const struct perf_attribute *perf_header_find_attribute(const struct perf_header *header,
                                                        uint64_t id);
/* NULL if there is none, or more than one. */
const struct perf_build_id *perf_header_find_build_id(const struct perf_header *header,
                                                      const char *path);

static inline struct cursor perf_header_cursor(const struct perf_header *header, const void *bytes,
                                               size_t size)
{
    return (struct cursor){.data = bytes, .size = size, .big_endian = header->big_endian};
}
