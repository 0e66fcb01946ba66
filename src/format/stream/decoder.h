/* One step on the way from a file's bytes to an importer's: a decompressor or a transcoder. */
#pragma once

#include "base/error.h"

/* A decoder moves both ends forward by what it took and what it gave. */
struct decoder_flow {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size; /* at least DECODER_LEAST_ROOM at first */
    bool last;       /* nothing will follow `in` */
    /* Set by the decoder. */
    bool ended;
    bool cut; /* it ended because its input broke off or was damaged */
};

enum {
    DECODER_LEAST_ROOM = 16,
    DECODER_MAGIC_BYTES = 6,
};

struct decoder {
    /* Moves nothing only if it needs more input, or has ended. */
    struct error *(*step)(struct decoder *decoder, struct decoder_flow *flow);
    void (*destroy)(struct decoder *decoder);
};

/* Both look at the first bytes, and give NULL as the result if those need no such decoder. */
must_check struct error *decompressor_create(const uint8_t *head, size_t size,
                                             struct decoder **result);
/* To UTF-8 without a byte-order mark, from the encoding that such a mark names. */
must_check struct error *transcoder_create(const uint8_t *head, size_t size,
                                           struct decoder **result);

static inline void decoder_flow_advance(struct decoder_flow *flow, size_t taken, size_t given)
{
    flow->in += taken;
    flow->in_size -= taken;
    flow->out += given;
    flow->out_size -= given;
}
