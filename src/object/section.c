/* The contents of sections, plain or compressed. */
#include "base/input_limits.h"
#include "object/elf.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

enum { COMPRESSION_NONE = 0, COMPRESSION_ZLIB = 1, COMPRESSION_ZSTD = 2 };
enum { MINI_DEBUG_INFO_MAX = 256 << 20, CHUNK = 1 << 20 };

struct packing {
    uint32_t compression;
    uint64_t header_size, size;
};

static bool read_packing(const struct object *object, const struct elf_section *section,
                         struct packing *packing)
{
    *packing = (struct packing){.size = section->size};
    if (section->type == SHT_NOBITS || section->size > object->largest_part)
        return false;
    if (!(section->flags & SHF_COMPRESSED) && !starts_with(section->name, ".zdebug_"))
        return true;
    uint8_t bytes[sizeof(Elf64_Chdr)];
    struct cursor header = elf_cursor(object, bytes, MIN(section->size, sizeof(bytes)));
    if (!object_copy(object, section->offset, bytes, header.size))
        return false;
    if (section->flags & SHF_COMPRESSED) {
        packing->compression = cursor_u32(&header);
        cursor_skip(&header, object->wide ? 4 : 0);
        packing->size = elf_word(object, &header);
        elf_word(object, &header);
    } else {
        packing->compression = COMPRESSION_ZLIB;
        header.big_endian = true;
        cursor_skip(&header, strlen("ZLIB"));
        packing->size = cursor_u64(&header);
    }
    packing->header_size = header.position;
    return !header.failed && packing->size <= SECTION_BYTES_MAX &&
           !expands_past_limit(section->size, packing->size) &&
           (packing->compression == COMPRESSION_ZLIB || packing->compression == COMPRESSION_ZSTD);
}

uint64_t elf_section_size(const struct object *object, const struct elf_section *section)
{
    struct packing packing;
    return read_packing(object, section, &packing) ? packing.size : 0;
}

bool elf_section_read(const struct object *object, const struct elf_section *section,
                      uint8_t *bytes, size_t size)
{
    struct packing packing;
    if (!read_packing(object, section, &packing) || packing.size != size)
        return false;
    if (packing.compression == COMPRESSION_NONE)
        return object_copy(object, section->offset, bytes, size);
    size_t packed_size = section->size - packing.header_size;
    cleanup_free uint8_t *packed =
        object_copy_new(object, section->offset + packing.header_size, packed_size);
    if (!packed)
        return false;
    if (packing.compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(bytes, size, packed, packed_size) == size;
    uLongf written = size;
    return uncompress(bytes, &written, packed, packed_size) == Z_OK && written == size;
}

uint8_t *elf_section_read_new(const struct object *object, const struct elf_section *section,
                              size_t *size)
{
    *size = section ? elf_section_size(object, section) : 0;
    cleanup_free uint8_t *bytes = *size ? malloc(*size + 1) : NULL;
    if (!bytes || !elf_section_read(object, section, bytes, *size)) {
        *size = 0;
        return NULL;
    }
    bytes[*size] = 0;
    return TAKE(bytes);
}

bool object_section(struct object *object, const char *name, struct object_section *section)
{
    struct elf_section *found = elf_find_section(object, name);
    if (!found)
        return false;
    pthread_mutex_lock(&object->lock);
    if (!found->contents)
        found->contents = elf_section_read_new(object, found, &found->contents_size);
    *section = (struct object_section){found->contents, found->contents_size, found->address};
    pthread_mutex_unlock(&object->lock);
    return section->data != NULL;
}

bool object_has_section(const struct object *object, const char *name)
{
    return elf_find_section(object, name) != NULL;
}

struct object *object_open_mini_debug_info(const struct object *object)
{
    size_t size;
    cleanup_free uint8_t *packed =
        elf_section_read_new(object, elf_find_section(object, ".gnu_debugdata"), &size);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed;
    stream.avail_in = size;
    cleanup_buffer struct buffer image = {0};
    lzma_ret outcome = LZMA_OK;
    while (outcome == LZMA_OK && image.length < MINI_DEBUG_INFO_MAX &&
           buffer_reserve(&image, CHUNK)) {
        stream.next_out = (uint8_t *)image.data + image.length;
        stream.avail_out = CHUNK;
        outcome = lzma_code(&stream, LZMA_FINISH);
        image.length = stream.total_out;
    }
    lzma_end(&stream);
    struct object *result = NULL;
    if (outcome == LZMA_STREAM_END)
        error_destroy(object_from_memory(image.data, image.length, object->path, &result));
    return result;
}
