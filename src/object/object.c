/* Opening an object, and what its headers say of it. */
#include "base/hash.h"
#include "object/elf.h"

#include <sys/auxv.h>

enum {
    /* perf pads a shorter build id with zeros to this length, and cuts a longer one. */
    PERF_BUILD_ID_SIZE = 20,
};

static struct object *allocate(const char *path)
{
    struct object *object = calloc(1, sizeof(*object));
    if (!object || !(object->path = strdup(path))) {
        free(object);
        return NULL;
    }
    atomic_init(&object->references, 1);
    pthread_mutex_init(&object->lock, NULL);
    return object;
}

struct error *object_from_file(int fd, const struct stat *status, const char *path, bool is_running,
                               struct object **result)
{
    if (status->st_size < (off_t)sizeof(Elf64_Ehdr))
        return error_create(ERROR_INPUT, "%s is not an ELF file", path);
    cleanup(object_destroy_pointer) struct object *object = allocate(path);
    TRY_ALLOC(object);
    TRY(image_from_file(object, fd, status, is_running));
    TRY(elf_read_headers(object));
    object->headers_read = true;
    object_release_pages(object);
    *result = TAKE(object);
    return NULL;
}

struct error *object_from_memory(const void *bytes, size_t size, const char *name,
                                 struct object **result)
{
    cleanup(object_destroy_pointer) struct object *object = allocate(name);
    TRY_ALLOC(object && image_from_memory(object, bytes, size));
    TRY(elf_read_headers(object));
    *result = TAKE(object);
    return NULL;
}

struct error *object_open_vdso(struct object **result)
{
    const Elf64_Ehdr *header = map_value_pointer(getauxval(AT_SYSINFO_EHDR));
    if (!header)
        return error_create(ERROR_UNSUPPORTED, "this kernel has no vDSO");
    /* The section headers end the image. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return object_from_memory(header, size, "[vdso]", result);
}

struct object *object_retain(struct object *object)
{
    atomic_fetch_add(&object->references, 1);
    return object;
}

void object_destroy(struct object *object)
{
    if (!object || atomic_fetch_sub(&object->references, 1) != 1)
        return;
    image_deinit(object);
    vector_for_each (section, &object->sections)
        free(section->contents);
    vector_deinit(&object->sections);
    vector_deinit(&object->segments);
    pthread_mutex_destroy(&object->lock);
    free(object->section_names);
    free(object->path);
    free(object);
}

unsigned object_machine(const struct object *object)
{
    return object->machine;
}

uint64_t object_entry(const struct object *object)
{
    return object->entry;
}

bool object_is_library(const struct object *object)
{
    return object->library;
}

size_t object_build_id(const struct object *object, const uint8_t **bytes)
{
    *bytes = object->build_id;
    return object->build_id_size;
}

struct build_id_text format_build_id(const uint8_t *bytes, size_t size)
{
    struct build_id_text result = {""};
    for (size_t i = 0; i < MIN(size, OBJECT_BUILD_ID_MAX); i++)
        snprintf(result.text + 2 * i, 3, "%02x", bytes[i]);
    return result;
}

bool object_has_build_id(const struct object *object, const uint8_t *bytes, size_t size)
{
    size_t common = MIN(size, object->build_id_size);
    if (!common || memcmp(object->build_id, bytes, common) != 0)
        return false;
    for (size_t i = common; i < size; i++)
        if (bytes[i])
            return false;
    return size == object->build_id_size || size == PERF_BUILD_ID_SIZE;
}

uint64_t object_base_address(const struct object *object)
{
    vector_for_each (segment, &object->segments)
        if (segment->type == PT_LOAD)
            return segment->address;
    return 0;
}

bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < object->segments.count; i++) {
        const struct elf_segment *segment = &object->segments.items[i];
        /* A debug file's segments have no bytes in it. */
        uint64_t size = segment->file_size ? segment->file_size : segment->memory_size;
        if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
            offset - segment->offset < size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

bool object_read(struct object *object, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset, left;
    return elf_address_to_offset(object, address, &offset, &left) && size <= left &&
           object_copy(object, offset, bytes, size);
}
