/* The inside of an object, for the code that reads symbols and debug information from it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "object/object.h"

#include <elf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* No section is read that is larger than this, before or after decompression. */
#define SECTION_BYTES_MAX (UINT64_C(2) << 30)

enum { OBJECT_BUILD_ID_MAX = 32 };

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
    const char *name;
    uint32_t type, link;
    uint64_t flags, address, offset, size, entry_size;
    /* What object_section has read, under the object's lock. */
    uint8_t *contents;
    size_t contents_size;
};

/* Constant once it is open, but for `references`, `overwritten` and the sections' contents. */
struct object {
    atomic_size_t references;
    pthread_mutex_t lock;
    /*
     * A file is held by a mapping, which needs no descriptor. Touching it raises SIGBUS if the file
     * has shrunk, so only object_copy does, through the kernel. A small file that runs and was
     * written lately, and so may well be written again, is copied into memory instead.
     */
    uint8_t *image;
    uint64_t size;
    uint64_t largest_part; /* that is ever copied: holes cost their maker nothing, but us memory */
    bool mapped;
    atomic_bool overwritten; /* it was seen to have changed, and is never read again */

    char *path; /* where it was found; inside the root of `pid`, if that is not 0 */
    uint32_t pid;
    struct stat status; /* zero for an image in memory */
    uint64_t fingerprint;

    bool headers_read, wide, big_endian, library;
    unsigned type, machine;
    uint64_t entry;
    uint8_t build_id[OBJECT_BUILD_ID_MAX];
    size_t build_id_size;
    VECTOR(struct elf_segment) segments;
    VECTOR(struct elf_section) sections;
    char *section_names;
};

/* Leaves FD open, and no longer needs it. IS_RUNNING: a process that is being recorded maps it. */
must_check struct error *object_from_file(int fd, const struct stat *status, const char *path,
                                          bool is_running, struct object **result);
/* These give a new object its bytes, and take them away. */
must_check struct error *image_from_file(struct object *object, int fd, const struct stat *status,
                                         bool is_running);
must_check bool image_from_memory(struct object *object, const void *bytes, size_t size);
void image_deinit(struct object *object);
/* Reads the headers of a new object's image. */
must_check struct error *elf_read_headers(struct object *object);

/* Copies from a file offset. False if the file does not hold that much, or was overwritten. */
bool object_copy(const struct object *object, uint64_t offset, void *bytes, size_t size);
/* The same into memory to free, with a NUL after it; or NULL. */
uint8_t *object_copy_new(const struct object *object, uint64_t offset, uint64_t size);
/* Appends the string at a file offset. False if it is empty or has no end. */
bool object_append_string(const struct object *object, uint64_t offset, struct buffer *text);
/* After many small copies: their pages stop counting as wick's memory. Accepts NULL. */
void object_release_pages(const struct object *object);

/* NULL if there is none, or it has no bytes in the file. ".debug_x" also finds ".zdebug_x". */
struct elf_section *elf_find_section(const struct object *object, const char *name);
/* The size after decompression; 0 if the section can't be read. */
uint64_t elf_section_size(const struct object *object, const struct elf_section *section);
/* Fills SIZE bytes, as elf_section_size gave. Nothing is kept. */
bool elf_section_read(const struct object *object, const struct elf_section *section,
                      uint8_t *bytes, size_t size);
/* The same into memory to free, with a NUL after it; or NULL. */
uint8_t *elf_section_read_new(const struct object *object, const struct elf_section *section,
                              size_t *size);

/* The first segment of a type, or NULL. */
const struct elf_segment *elf_find_segment(const struct object *object, uint32_t type);
/* The file offset of an ELF address, and how many bytes of its segment lie from there on. */
bool elf_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset,
                           uint64_t *left);
/* The value of an entry of the dynamic section. */
bool elf_dynamic_value(const struct object *object, uint64_t tag, uint64_t *value);
/* The GNU build id among NOTES; gives its length, or 0. */
size_t elf_build_id_in_notes(struct cursor notes, uint8_t id[OBJECT_BUILD_ID_MAX]);

static inline struct cursor elf_cursor(const struct object *object, const void *bytes, size_t size)
{
    return (struct cursor){.data = bytes, .size = size, .big_endian = object->big_endian};
}

/* An address or an offset, of the file's width. */
static inline uint64_t elf_word(const struct object *object, struct cursor *cursor)
{
    return cursor_unsigned(cursor, object->wide ? 8 : 4);
}
