/* Text as other systems save it, turned into UTF-8. */
#include "base/cursor.h"
#include "base/text.h"
#include "format/stream/decoder.h"

#include <utf8proc.h>

enum {
    BYTE_ORDER_MARK = 0xfeff,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATES = 0x400,
    LONGEST_UTF8 = 4,
    UNITS_TO_JUDGE = 256,
};

struct transcoder {
    struct decoder decoder;
    size_t width; /* of a code unit */
    bool big_endian;
    size_t mark; /* bytes of the byte-order mark that are still to be dropped */
    bool carriage_returns, after_carriage_return;
};

static struct cursor units_over(const struct transcoder *self, const uint8_t *bytes, size_t size)
{
    return (struct cursor){.data = bytes, .size = size, .big_endian = self->big_endian};
}

/* Fails the cursor if the character is not all there. */
static uint32_t read_character(const struct transcoder *self, struct cursor *cursor)
{
    uint32_t unit = (uint32_t)cursor_unsigned(cursor, self->width);
    if (self->width == 2 && unit >= HIGH_SURROGATE && unit < LOW_SURROGATE) {
        uint32_t low = cursor_u16(cursor);
        if (low >= LOW_SURROGATE && low < LOW_SURROGATE + SURROGATES)
            return 0x10000 + (unit - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE);
        cursor_seek(cursor, cursor->position - 2);
    }
    return utf8proc_codepoint_valid((int32_t)unit) ? unit : REPLACEMENT_CHARACTER;
}

static struct error *transcode(struct decoder *decoder, struct decoder_flow *flow)
{
    struct transcoder *self = (struct transcoder *)decoder;
    decoder_flow_advance(flow, self->mark, 0);
    self->mark = 0;
    while (flow->out_size >= LONGEST_UTF8) {
        struct cursor cursor = units_over(self, flow->in, flow->in_size);
        uint32_t character = read_character(self, &cursor);
        if (cursor.failed) {
            flow->ended = flow->last;
            flow->cut = flow->last && flow->in_size;
            break;
        }
        bool ends_pair = self->after_carriage_return && character == '\n';
        self->after_carriage_return = self->carriage_returns && character == '\r';
        if (self->after_carriage_return)
            character = '\n';
        size_t length = ends_pair ? 0 : 1;
        if (self->width == 1 || character < 0x80)
            *flow->out = (uint8_t)character;
        else
            length = (size_t)utf8proc_encode_char((int32_t)character, flow->out);
        decoder_flow_advance(flow, cursor.position, length);
    }
    return NULL;
}

static bool is_binary(uint32_t unit)
{
    return unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r';
}

static bool find_mark(struct transcoder *self, const uint8_t *head, size_t size)
{
    struct cursor cursor = units_over(self, head, size);
    if (cursor_unsigned(&cursor, self->width) == BYTE_ORDER_MARK)
        self->mark = self->width;
    return self->mark != 0;
}

/* Profiles are mostly ASCII, which leaves a zero in each wide unit; other text has no zeros. */
static bool is_wide_text(const struct transcoder *self, const uint8_t *head, size_t size)
{
    struct cursor cursor = units_over(self, head, size);
    size_t count = MIN(size / self->width, UNITS_TO_JUDGE), ascii = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = (uint32_t)cursor_unsigned(&cursor, self->width);
        if (is_binary(unit) || unit > 0x10ffff)
            return false;
        ascii += unit < 0x80;
    }
    return count >= 2 && ascii * 2 > count;
}

static bool find_wide_encoding(struct transcoder *self, const uint8_t *head, size_t size)
{
    for (self->width = 4; self->width >= 2; self->width /= 2) {
        for (int order = 0; order < 2; order++) {
            self->big_endian = order;
            if (find_mark(self, head, size) || is_wide_text(self, head, size))
                return true;
        }
    }
    return false;
}

/* The last unit says nothing: the LF after a CR, or after the last line, may be all that's left. */
static bool has_only_carriage_returns(const struct transcoder *self, const uint8_t *head,
                                      size_t size)
{
    struct cursor cursor = units_over(self, head, size);
    bool found = false;
    while (cursor_left(&cursor) >= 2 * self->width) {
        uint32_t unit = (uint32_t)cursor_unsigned(&cursor, self->width);
        if (unit == '\n' || is_binary(unit))
            return false;
        found |= unit == '\r';
    }
    return found;
}

static void transcoder_destroy(struct decoder *decoder)
{
    free(decoder);
}

struct error *transcoder_create(const uint8_t *head, size_t size, struct decoder **result)
{
    struct transcoder found = {.decoder = {transcode, transcoder_destroy}};
    if (!find_wide_encoding(&found, head, size))
        found.mark = size >= 3 && !memcmp(head, "\xef\xbb\xbf", 3) ? 3 : 0;
    found.carriage_returns = has_only_carriage_returns(&found, head, size);
    *result = NULL;
    if (found.width == 1 && !found.mark && !found.carriage_returns)
        return NULL;
    struct transcoder *self = malloc(sizeof(*self));
    TRY_ALLOC(self);
    *self = found;
    *result = &self->decoder;
    return NULL;
}
