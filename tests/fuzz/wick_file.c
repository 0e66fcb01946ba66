/*
 * A .wick stream. The input is its blocks, each as a byte of type, two of size and a plain payload;
 * they are framed here with true checksums, so that changes reach the decoder.
 */
#include "format/wick/wick_file.h"
#include "base/cursor.h"
#include "fuzz.h"

/* A zstd frame of one uncompressed block, with a window of 128 KiB. */
static void append_frame(struct buffer *stream, const uint8_t *payload, size_t size)
{
    buffer_append(stream, "\x28\xb5\x2f\xfd\x00\x38", 6);
    buffer_append_little_endian(stream, size << 3 | 1, 3);
    buffer_append(stream, payload, size);
}

void fuzz_wick_file(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer stream = {0}, frame = {0};
    buffer_append(&stream, WICK_FILE_MAGIC, WICK_MAGIC_SIZE);
    buffer_append_little_endian(&stream, WICK_FILE_VERSION, 4);
    buffer_append_little_endian(&stream, ~(uint32_t)WICK_FILE_VERSION, 4);
    struct cursor cursor = cursor_over(data, size);
    for (uint64_t sequence = 0; cursor_left(&cursor) >= 3; sequence++) {
        uint8_t type = cursor_u8(&cursor);
        size_t length = cursor_u16(&cursor), start = stream.length;
        length = MIN(length, cursor_left(&cursor));
        buffer_clear(&frame);
        append_frame(&frame, cursor_bytes(&cursor, length), length);
        buffer_append_little_endian(&stream, type, 4);
        buffer_append_little_endian(&stream, frame.length, 4);
        buffer_append_little_endian(&stream, length, 4);
        buffer_append_little_endian(
            &stream, wick_block_checksum(sequence, stream.data + start, frame.data, frame.length),
            8);
        buffer_append(&stream, frame.data, frame.length);
    }
    exercise(import_bytes(stream.data, stream.length, &wick_file_importer), size);
}
