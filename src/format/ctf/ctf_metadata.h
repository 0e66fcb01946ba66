/* The description of a CTF 1.8 trace, in as much of that language as `perf data convert` uses. */
#pragma once

#include "base/error.h"
#include "base/string_table.h"

/* The fields that wick reads, in a packet's header and context, an event's header, or an event. */
enum ctf_role {
    CTF_UNUSED,
    CTF_MAGIC,
    CTF_CONTENT_BITS,
    CTF_PACKET_BITS,
    CTF_CPU,
    CTF_ID,
    CTF_TIME,
    CTF_IP,
    CTF_PID,
    CTF_TID,
    CTF_PERIOD,
    CTF_CHAIN,
    CTF_PARENT_PID,
    CTF_PARENT_TID,
    CTF_START,
    CTF_TEXT,
    CTF_ROLE_COUNT,
};

enum { CTF_FIELD_LIMIT = 1024, CTF_SCALAR = -1 };

struct ctf_field {
    uint32_t name; /* in `strings` */
    uint8_t role;  /* enum ctf_role */
    uint8_t size;  /* of an integer, in bytes; 0 for a string */
    bool big_endian;
    uint32_t alignment; /* in bytes */
    uint32_t count;     /* how many there are, unless… */
    int count_field;    /* …this is not CTF_SCALAR: the earlier field that says so */
};

struct ctf_struct {
    VECTOR(struct ctf_field) fields;
    uint32_t alignment; /* in bytes */
};

struct ctf_event_class {
    uint64_t id;
    const char *name;
    struct ctf_struct payload;
};

/* Starts zeroed. Its texts are "" where the trace does not say. */
struct ctf_metadata {
    struct string_table strings;
    const char *host, *release, *architecture;
    struct ctf_struct packet_header, packet_context, event_header;
    VECTOR(struct ctf_event_class) classes;
};

/* Call ctf_metadata_deinit in any case. */
must_check struct error *ctf_metadata_parse(const char *text, size_t size,
                                            struct ctf_metadata *metadata);
void ctf_metadata_deinit(struct ctf_metadata *metadata);

bool ctf_struct_has(const struct ctf_struct *type, enum ctf_role role);
