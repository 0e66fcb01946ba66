/*
 * An object's bytes. Someone else may shorten or overwrite the file at any moment, so each read is
 * a copy that can fail, and is checked afterwards against what the file was when it was opened.
 */
#include "base/clock.h"
#include "base/hash.h"
#include "object/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* A file that is younger and smaller than this is copied, as long as the copies stay in budget. */
#define SNAPSHOT_AGE (3600 * SECOND)
/* A copy may keep its original's time. Its inode is new, but so are all in a new container. */
#define SNAPSHOT_INODE_AGE (10 * SECOND)
enum { SNAPSHOT_SIZE_MAX = 8 << 20, SNAPSHOT_BUDGET = 32 << 20 };

static atomic_size_t snapshot_bytes;

enum {
    FINGERPRINT_BYTES = 2048,
    STRING_MAX = 64 << 10,
    COPY_STEP = 4 << 20,
    LARGE_COPY = 64 << 10,
    HOLE_BYTES_ALLOWED = 16 << 20,
    HOLES_MAX = 4096,
};

/* For where process_vm_readv is forbidden or absent. */
static bool copy_through_pipe(const uint8_t *source, uint8_t *bytes, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    while (size) {
        ssize_t count = write(ends[1], source, size);
        if (count <= 0 || read(ends[0], bytes, (size_t)count) != count)
            break;
        source += count;
        bytes += count;
        size -= (size_t)count;
    }
    close(ends[0]);
    close(ends[1]);
    return size == 0;
}

/* Copies COUNT ranges of the mapping, in order and with one system call. */
static bool copy_mapped(const struct iovec *from, const struct iovec *to, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += from[i].iov_len;
    ssize_t copied = process_vm_readv(gettid(), to, count, from, count, 0);
    if (copied >= 0 || errno == EFAULT)
        return (size_t)copied == size;
    for (size_t i = 0; i < count; i++)
        if (!copy_through_pipe(from[i].iov_base, to[i].iov_base, from[i].iov_len))
            return false;
    return true;
}

/*
 * Copies part of a mapped file, and then gives a hash of the file's start, which holds its build
 * id, and of its end. 0 if the file has shrunk.
 */
static uint64_t copy_with_fingerprint(const struct object *object, uint64_t offset, void *bytes,
                                      size_t size)
{
    uint8_t ends[2 * FINGERPRINT_BYTES];
    size_t edge = MIN(object->size, FINGERPRINT_BYTES);
    const struct iovec to[] = {{bytes, size}, {ends, edge}, {ends + edge, edge}};
    const struct iovec from[] = {{object->image + offset, size},
                                 {object->image, edge},
                                 {object->image + object->size - edge, edge}};
    return copy_mapped(from, to, ARRAY_SIZE(from)) ? hash_bytes(ends, 2 * edge) | 1 : 0;
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size &&
           timespec_nanoseconds(a->st_mtim) == timespec_nanoseconds(b->st_mtim);
}

/* Two builds that have no build id may differ only in their middle. */
static bool has_new_time(const struct object *object)
{
    char path[PATH_MAX + 32];
    struct stat now;
    if (object->pid)
        snprintf(path, sizeof(path), "/proc/%u/root%s", object->pid, object->path);
    return ((object->pid && stat(path, &now) == 0) || stat(object->path, &now) == 0) &&
           now.st_dev == object->status.st_dev && now.st_ino == object->status.st_ino &&
           !is_same_version(&now, &object->status);
}

/* The file is checked after the copy, so that no write can slip in between. */
static bool copy_checked(const struct object *object, uint64_t offset, void *bytes, size_t size)
{
    atomic_bool *overwritten = (atomic_bool *)&object->overwritten;
    if (atomic_load(overwritten))
        return false;
    if (copy_with_fingerprint(object, offset, bytes, size) == object->fingerprint &&
        (object->build_id_size || !object->headers_read || !has_new_time(object)))
        return true;
    atomic_store(overwritten, true);
    return false;
}

void object_release_pages(const struct object *object)
{
    if (object && object->mapped)
        madvise(object->image, object->size, MADV_DONTNEED);
}

bool object_copy(const struct object *object, uint64_t offset, void *bytes, size_t size)
{
    if (offset > object->size || size > object->size - offset)
        return false;
    if (!object->mapped) {
        memcpy(bytes, object->image + offset, size);
        return true;
    }
    for (size_t done = 0; done < size; done += COPY_STEP) {
        if (!copy_checked(object, offset + done, (uint8_t *)bytes + done,
                          MIN(size - done, COPY_STEP)))
            return false;
        if (size >= LARGE_COPY)
            object_release_pages(object);
    }
    return true;
}

uint8_t *object_copy_new(const struct object *object, uint64_t offset, uint64_t size)
{
    if (size > object->largest_part)
        return NULL;
    cleanup_free uint8_t *bytes = malloc(size + 1);
    if (!bytes || !object_copy(object, offset, bytes, size))
        return NULL;
    bytes[size] = 0;
    return TAKE(bytes);
}

bool object_append_string(const struct object *object, uint64_t offset, struct buffer *text)
{
    for (size_t size = 256; size <= STRING_MAX && offset < object->size; size *= 16) {
        size_t available = MIN(size, object->size - offset);
        if (!buffer_reserve(text, available) ||
            !object_copy(object, offset, text->data + text->length, available))
            return false;
        size_t length = strnlen(text->data + text->length, available);
        if (length < available) {
            text->length += length;
            return length > 0;
        }
    }
    return false;
}

bool object_is_unchanged(const struct object *object)
{
    uint8_t byte;
    return object_copy(object, 0, &byte, sizeof(byte));
}

/* A sparse copy of a real file has a few holes, which count as data. */
static uint64_t size_without_holes(int fd, const struct stat *status)
{
    off_t size = HOLE_BYTES_ALLOWED, end = 0;
    for (int holes = 0; holes < HOLES_MAX && size < status->st_size; holes++) {
        off_t start = lseek(fd, end, SEEK_DATA);
        if (start < 0 && errno != ENXIO)
            return (uint64_t)status->st_size;
        if (start < 0 || (end = lseek(fd, start, SEEK_HOLE)) < 0)
            break;
        size += end - start;
    }
    return (uint64_t)MIN(size, status->st_size);
}

static bool is_file(const struct object *object)
{
    return object->status.st_size != 0;
}

static bool is_young(const struct stat *status)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    return timespec_nanoseconds(status->st_mtim) + SNAPSHOT_AGE >= now ||
           timespec_nanoseconds(status->st_ctim) + SNAPSHOT_INODE_AGE >= now;
}

/* False if the file is better mapped, or changed meanwhile. */
static bool take_snapshot(struct object *object, int fd)
{
    if (object->size > SNAPSHOT_SIZE_MAX || !is_young(&object->status))
        return false;
    struct stat after;
    if (atomic_fetch_add(&snapshot_bytes, object->size) + object->size <= SNAPSHOT_BUDGET &&
        (object->image = malloc(object->size)) &&
        pread(fd, object->image, object->size, 0) == (ssize_t)object->size &&
        fstat(fd, &after) == 0 && is_same_version(&after, &object->status))
        return true;
    atomic_fetch_sub(&snapshot_bytes, object->size);
    free(TAKE(object->image));
    return false;
}

struct error *image_from_file(struct object *object, int fd, const struct stat *status,
                              bool is_running)
{
    object->size = (uint64_t)status->st_size;
    object->status = *status;
    uint64_t data_size = size_without_holes(fd, status);
    object->largest_part = MIN(data_size, SECTION_BYTES_MAX);
    if (is_running && take_snapshot(object, fd))
        return NULL;
    void *image = mmap(NULL, object->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (image == MAP_FAILED)
        return error_from_errno(errno, "cannot read %s", object->path);
    object->image = image;
    object->mapped = true;
    object->fingerprint = copy_with_fingerprint(object, 0, NULL, 0);
    if (!object->fingerprint)
        return error_create(ERROR_INPUT, "%s shrank while it was opened", object->path);
    return NULL;
}

static uint64_t hash_of_ends(const uint8_t *image, size_t size)
{
    uint8_t ends[2 * FINGERPRINT_BYTES];
    size_t edge = MIN(size, FINGERPRINT_BYTES);
    memcpy(ends, image, edge);
    memcpy(ends + edge, image + size - edge, edge);
    return hash_bytes(ends, 2 * edge);
}

bool image_from_memory(struct object *object, const void *bytes, size_t size)
{
    if (!(object->image = malloc(size + 1)))
        return false;
    if (size)
        memcpy(object->image, bytes, size);
    object->size = size;
    object->largest_part = MIN(size, SECTION_BYTES_MAX);
    object->fingerprint = hash_of_ends(object->image, size);
    return true;
}

void image_deinit(struct object *object)
{
    if (is_file(object) && !object->mapped && object->image)
        atomic_fetch_sub(&snapshot_bytes, object->size);
    if (object->mapped)
        munmap(object->image, object->size);
    else
        free(object->image);
}

uint64_t object_identity(const struct object *object)
{
    if (!is_file(object))
        return object->fingerprint;
    const struct stat *status = &object->status;
    /* Not st_ctim, which a rename or a removal changes. */
    uint64_t facts[] = {status->st_dev, status->st_ino, object->size,
                        (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec};
    return hash_bytes(facts, sizeof(facts));
}
