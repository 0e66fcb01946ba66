/* Decodes the kernel's perf_event records, as they lie in a live ring or in a perf.data file. */
#pragma once

#include "base/cursor.h"
#include "ingest/record.h"

#include <linux/perf_event.h>

enum { PERF_HEADER_SIZE = 8, PERF_RECORD_SIZE_MAX = UINT16_MAX };
/* PERF_FORMAT_LOST, which older kernel headers lack. */
enum { PERF_READ_LOST = 1 << 4 };

/* What the shape of an event's records depends on. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
    uint64_t period; /* the weight of a sample that carries none */
    bool sample_id_all, big_endian;
    unsigned machine; /* registers are decoded for EM_X86_64 and EM_AARCH64 */
};

struct perf_layout perf_layout_from_attr(const struct perf_event_attr *attr, unsigned machine);

/* The `sample_regs_user` that the unwinder needs, or 0 for a machine that it does not know. */
uint64_t perf_register_mask(unsigned machine);

enum perf_record_kind {
    PERF_KIND_OTHER,  /* nothing that a profile needs */
    PERF_KIND_RECORD, /* all of `record` is ready for ingest, but for a sample's `event` */
    PERF_KIND_LOST,
    PERF_KIND_THROTTLE,
    PERF_KIND_SWITCH,
    PERF_KIND_DEFERRED_CHAIN, /* `record.sample.user_chain` belongs to the samples with `cookie` */
};

/*
 * Large, and needs no initialising: keep one and decode into it again and again. It points into
 * itself and into the record's bytes, so it can't be copied.
 */
struct perf_record {
    enum perf_record_kind kind;
    struct record record; /* time, pid, tid and cpu are set for every kind, as far as known */
    uint64_t id;          /* of the event, as PERF_EVENT_IOC_ID gives it; or 0 */

    /* What only some kinds have; zero in the others. */
    struct perf_details {
        /* Samples. */
        uint64_t stream_id; /* PERF_SAMPLE_STREAM_ID */
        uint64_t address;   /* PERF_SAMPLE_ADDR */
        const uint8_t *raw; /* PERF_SAMPLE_RAW */
        size_t raw_size;
        struct cursor counters; /* PERF_SAMPLE_READ: see perf_record_next_counter */
        bool guest;             /* taken in a guest or hypervisor, whose frames are left out */
        bool deferred;          /* its user chain follows in a record with the same cookie */
        uint64_t cookie;

        uint64_t lost;
        bool lost_in_ring; /* records of any type; otherwise samples that never reached a ring */

        /* Switches. */
        bool switch_out, preempted;
        uint32_t other_pid, other_tid; /* CPU-wide only: the next task, or the previous one */
    } details;

    struct user_registers registers;
    uint64_t chain[PERF_RECORD_SIZE_MAX / sizeof(uint64_t) + 1];
};

/*
 * Decodes the SIZE bytes of one record, header included, at any alignment. A sample's stack is not
 * copied. False if the record is too short for what it claims to hold.
 */
must_check bool perf_record_decode(const struct perf_layout *layout, const void *bytes, size_t size,
                                   struct perf_record *result);

/*
 * The id of a record's event, or 0, where the event is not yet known. LAYOUT may be that of any
 * event of the recording, since they all keep their ids in the same place.
 */
uint64_t perf_record_id(const struct perf_layout *layout, const void *bytes, size_t size);
/* A record's time, or 0, with nothing else decoded. */
uint64_t perf_record_time(const struct perf_layout *layout, const void *bytes, size_t size);

/* Takes the next running total from a sample's `counters`. ID is 0 if the layout has none. */
bool perf_record_next_counter(const struct perf_layout *layout, struct cursor *counters,
                              uint64_t *id, uint64_t *value);

/*
 * Sets the chains of RESULT's sample, and `deferred` and `cookie`, from the first COUNT entries of
 * its `chain`, which hold context markers. IN_KERNEL says where entries before any marker lie.
 */
void perf_record_split_chain(struct perf_record *result, size_t count, bool in_kernel);
