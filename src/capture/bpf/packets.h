/* From the bytes that the eBPF programs wrote to records and messages. */
#pragma once

#include "capture/dispatch.h"
#include "capture/drain.h"

/* Set `dispatch`; the rest starts as zero. */
struct packet_reader {
    struct dispatch *dispatch;
    struct buffer stack; /* one that had to be fetched or changed */
    VECTOR(struct last_snapshot {
        uint32_t tid;
        struct buffer bytes;
    }) snapshots; /* by CPU */
    uint64_t foreign_samples;
};

void packet_reader_deinit(struct packet_reader *reader);

/* Dispatches BATCH's packets. Those up to DUE may be handled at once; the rest are queued. */
must_check struct error *read_packets(struct packet_reader *reader, struct batch *batch,
                                      uint64_t due);
