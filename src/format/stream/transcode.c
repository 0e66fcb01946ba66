/*
 * Turns text that starts with a byte-order mark into UTF-8 without one. utf8proc converts, since
 * iconv would load its UTF-16 module at run time, which a static program can't.
 */
#include "base/cursor.h"
#include "base/text.h"
#include "format/stream/decoder.h"

#include <utf8proc.h>

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400, LONGEST_UTF8 = 4 };

static const struct encoding {
    const char *mark;
    size_t mark_size, unit_size;
    bool big_endian;
} encodings[] = {
    {"\xef\xbb\xbf", 3, 1}, {"\xff\xfe\0\0", 4, 4},   {"\0\0\xfe\xff", 4, 4, true},
    {"\xff\xfe", 2, 2},     {"\xfe\xff", 2, 2, true},
};

struct transcoder {
    struct decoder decoder;
    struct encoding encoding; /* its mark_size becomes 0 once the mark is dropped */
};

/* Fails the cursor if the character is not all there. */
static uint32_t read_character(struct cursor *cursor, size_t unit_size)
{
    uint32_t unit = (uint32_t)cursor_unsigned(cursor, unit_size);
    if (unit_size == 2 && unit >= HIGH_SURROGATE && unit < LOW_SURROGATE) {
        uint32_t low = cursor_u16(cursor);
        if (low >= LOW_SURROGATE && low < LOW_SURROGATE + SURROGATES)
            return 0x10000 + (unit - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE);
        cursor_seek(cursor, cursor->position - 2);
    }
    return utf8proc_codepoint_valid((int32_t)unit) ? unit : REPLACEMENT_CHARACTER;
}

static struct error *transcode(struct decoder *decoder, struct decoder_flow *flow)
{
    struct encoding *encoding = &((struct transcoder *)decoder)->encoding;
    decoder_flow_advance(flow, encoding->mark_size, 0);
    encoding->mark_size = 0;
    while (flow->out_size >= LONGEST_UTF8) {
        struct cursor cursor = {
            .data = flow->in, .size = flow->in_size, .big_endian = encoding->big_endian};
        uint32_t character = read_character(&cursor, encoding->unit_size);
        if (cursor.failed) {
            flow->ended = flow->last;
            flow->cut = flow->last && flow->in_size;
            break;
        }
        size_t length = 1;
        if (encoding->unit_size == 1)
            *flow->out = (uint8_t)character;
        else
            length = (size_t)utf8proc_encode_char((int32_t)character, flow->out);
        decoder_flow_advance(flow, cursor.position, length);
    }
    return NULL;
}

static void transcoder_destroy(struct decoder *decoder)
{
    free(decoder);
}

struct error *transcoder_create(const uint8_t *head, size_t size, struct decoder **result)
{
    *result = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(encodings) && !*result; i++) {
        const struct encoding *encoding = &encodings[i];
        if (size < encoding->mark_size || memcmp(head, encoding->mark, encoding->mark_size) != 0)
            continue;
        struct transcoder *self = malloc(sizeof(*self));
        TRY_ALLOC(self);
        *self = (struct transcoder){{transcode, transcoder_destroy}, *encoding};
        *result = &self->decoder;
    }
    return NULL;
}
