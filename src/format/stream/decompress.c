/* gzip, zstd and xz, each as any number of members one after another. */
#include "format/stream/decoder.h"

#define ZLIB_CONST
#include <limits.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* A window of 2 GiB is the most that `zstd --long` writes; xz -9 needs 65 MiB. */
enum { WINDOW_LOG = 31, GZIP_WRAPPER = 16 };

enum outcome { GOING, MEMBER_ENDED, DAMAGED, WINDOW_TOO_LARGE, OUT_OF_MEMORY };

struct decompressor {
    struct decoder decoder;
    const struct method *method;
    bool between_members;
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
};

struct method {
    bool (*matches)(const uint8_t *head, size_t size);
    bool (*start_member)(struct decompressor *self);
    enum outcome (*run)(struct decompressor *self, struct decoder_flow *flow);
};

static bool gzip_matches(const uint8_t *head, size_t size)
{
    return size >= 2 && !memcmp(head, "\x1f\x8b", 2);
}

static bool gzip_start(struct decompressor *self)
{
    return (self->gzip.state ? inflateReset(&self->gzip)
                             : inflateInit2(&self->gzip, GZIP_WRAPPER + MAX_WBITS)) == Z_OK;
}

static enum outcome gzip_run(struct decompressor *self, struct decoder_flow *flow)
{
    z_stream *stream = &self->gzip;
    stream->next_in = flow->in;
    stream->avail_in = (uInt)MIN(flow->in_size, UINT_MAX);
    stream->next_out = flow->out;
    stream->avail_out = (uInt)MIN(flow->out_size, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    decoder_flow_advance(flow, (size_t)(stream->next_in - flow->in),
                         (size_t)(stream->next_out - flow->out));
    if (status == Z_OK || status == Z_BUF_ERROR)
        return GOING;
    return status == Z_STREAM_END ? MEMBER_ENDED : status == Z_MEM_ERROR ? OUT_OF_MEMORY : DAMAGED;
}

static bool zstd_matches(const uint8_t *head, size_t size)
{
    uint32_t magic = 0;
    memcpy(&magic, head, MIN(size, sizeof(magic)));
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool zstd_start(struct decompressor *self)
{
    if (!self->zstd && (self->zstd = ZSTD_createDStream()))
        ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, WINDOW_LOG);
    return self->zstd != NULL;
}

static enum outcome zstd_run(struct decompressor *self, struct decoder_flow *flow)
{
    ZSTD_inBuffer in = {flow->in, flow->in_size, 0};
    ZSTD_outBuffer out = {flow->out, flow->out_size, 0};
    size_t status = ZSTD_decompressStream(self->zstd, &out, &in);
    decoder_flow_advance(flow, in.pos, out.pos);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return WINDOW_TOO_LARGE;
    if (ZSTD_isError(status))
        return ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation ? OUT_OF_MEMORY : DAMAGED;
    return status ? GOING : MEMBER_ENDED;
}

static bool xz_matches(const uint8_t *head, size_t size)
{
    static const uint8_t magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};
    return size >= sizeof(magic) && !memcmp(head, magic, sizeof(magic));
}

static bool xz_start(struct decompressor *self)
{
    return lzma_stream_decoder(&self->xz, UINT64_C(1) << WINDOW_LOG, 0) == LZMA_OK;
}

static enum outcome xz_run(struct decompressor *self, struct decoder_flow *flow)
{
    lzma_stream *stream = &self->xz;
    stream->next_in = flow->in;
    stream->avail_in = flow->in_size;
    stream->next_out = flow->out;
    stream->avail_out = flow->out_size;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    decoder_flow_advance(flow, flow->in_size - stream->avail_in,
                         flow->out_size - stream->avail_out);
    if (status == LZMA_OK || status == LZMA_BUF_ERROR)
        return GOING;
    if (status == LZMA_STREAM_END)
        return MEMBER_ENDED;
    if (status == LZMA_MEMLIMIT_ERROR)
        return WINDOW_TOO_LARGE;
    return status == LZMA_MEM_ERROR ? OUT_OF_MEMORY : DAMAGED;
}

static const struct method *method_for(const uint8_t *head, size_t size)
{
    static const struct method methods[] = {
        {gzip_matches, gzip_start, gzip_run},
        {zstd_matches, zstd_start, zstd_run},
        {xz_matches, xz_start, xz_run},
    };
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (methods[i].matches(head, size))
            return &methods[i];
    return NULL;
}

/* Zeros may pad a member. Anything else that is not a member is data that would be lost. */
static struct error *start_next_member(struct decompressor *self, struct decoder_flow *flow)
{
    while (flow->in_size && !*flow->in)
        decoder_flow_advance(flow, 1, 0);
    self->method = method_for(flow->in, flow->in_size);
    if (self->method) {
        TRY_ALLOC(self->method->start_member(self));
        self->between_members = false;
    } else if (flow->last || flow->in_size >= DECODER_MAGIC_BYTES) {
        flow->ended = true;
        flow->cut = flow->in_size != 0;
    }
    return NULL;
}

static struct error *decompress(struct decoder *decoder, struct decoder_flow *flow)
{
    struct decompressor *self = (struct decompressor *)decoder;
    if (self->between_members)
        TRY(start_next_member(self, flow));
    if (self->between_members)
        return NULL;
    size_t before = flow->in_size + flow->out_size;
    enum outcome outcome = self->method->run(self, flow);
    TRY_ALLOC(outcome != OUT_OF_MEMORY);
    if (outcome == WINDOW_TOO_LARGE)
        return error_create(ERROR_INPUT, "its compression needs a window past the limit of 2 GiB; "
                                         "decompress it first, or copy it again if that fails");
    /* Damage often shows only at the checksum, so no part of the output is known to be right. */
    if (outcome == DAMAGED)
        return error_create(ERROR_INPUT, "its compressed data is damaged; copy it again");
    bool stalled = outcome == GOING && flow->in_size + flow->out_size == before;
    flow->ended = flow->cut = stalled && flow->last;
    self->between_members = outcome == MEMBER_ENDED;
    if (self->between_members)
        TRY(start_next_member(self, flow));
    return NULL;
}

static void decompressor_destroy(struct decoder *decoder)
{
    struct decompressor *self = (struct decompressor *)decoder;
    if (self->gzip.state)
        inflateEnd(&self->gzip);
    ZSTD_freeDStream(self->zstd);
    lzma_end(&self->xz);
    free(self);
}

struct error *decompressor_create(const uint8_t *head, size_t size, struct decoder **result)
{
    *result = NULL;
    if (!method_for(head, size))
        return NULL;
    struct decompressor *self = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    self->decoder = (struct decoder){decompress, decompressor_destroy};
    self->between_members = true;
    *result = &self->decoder;
    return NULL;
}
