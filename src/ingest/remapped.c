#include "ingest/remapped.h"

#include "base/os/proc.h"
#include "object/elf.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/uio.h>

enum { PROBE_SIZE = 128, PROBE_COUNT = 8 };

enum likeness { CODE_UNSEEN, CODE_DIFFERS, CODE_AGREES };

/* Memory that is still zero may be about to be filled, and a breakpoint may spoil one probe. */
static enum likeness compare_with_file(uint32_t pid, const struct mapping *mapping)
{
    static const uint8_t zeros[PROBE_SIZE];
    enum likeness found = CODE_UNSEEN;
    uint64_t stride = MAX((mapping->end - mapping->start) / PROBE_COUNT, PROBE_SIZE);
    for (uint64_t at = 0; at + PROBE_SIZE <= mapping->end - mapping->start; at += stride) {
        uint8_t memory[PROBE_SIZE], stored[PROBE_SIZE];
        struct iovec to = {memory, PROBE_SIZE};
        struct iovec from = {map_value_pointer(mapping->start + at), PROBE_SIZE};
        if (process_vm_readv((pid_t)pid, &to, 1, &from, 1, 0) != PROBE_SIZE ||
            memcmp(memory, zeros, PROBE_SIZE) == 0 ||
            !object_copy(mapping->file->object, mapping->offset + at, stored, PROBE_SIZE))
            continue;
        if (memcmp(memory, stored, PROBE_SIZE) == 0)
            return CODE_AGREES;
        found = CODE_DIFFERS;
    }
    return found;
}

static struct mapping part_of(struct mapping mapping, uint64_t start, uint64_t end)
{
    start = MAX(start, mapping.start);
    return (struct mapping){start, MIN(end, mapping.end), mapping.offset + (start - mapping.start),
                            mapping.file};
}

static bool was_moved(const struct file_set *files, uint32_t pid, const struct mapping *old)
{
    if (!old->file || old->file->compiled_just_in_time)
        return false;
    error_destroy(mapped_file_load(old->file));
    if (!old->file->object)
        return false;
    enum likeness found = files->options->live ? compare_with_file(pid, old) : CODE_UNSEEN;
    return found == CODE_UNSEEN ? !object_is_library(old->file->object) : found == CODE_AGREES;
}

/* A new reference to the program that the process runs now, or NULL. */
static struct error *get_program(struct file_set *files, const struct record *record,
                                 struct mapped_file **file)
{
    char link[32], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof(link), "/proc/%" PRIu32 "/exe", record->pid);
    *file = NULL;
    if (readlink(link, path, sizeof(path) - 1) <= 0 || stat(link, &status) != 0)
        return NULL;
    struct record program = *record;
    program.map =
        (struct map_record){.path = path, .device = status.st_dev, .inode = status.st_ino};
    return file_set_get(files, &program, file);
}

/* For code that was moved before the recording began, so that its file was never seen there. */
static struct error *recover_program(struct file_set *files, const struct record *record,
                                     const struct mapping *added, struct address_space **space,
                                     uint64_t *last_version)
{
    uint64_t start, end, page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (!read_task_stat(record->pid, STAT_START_CODE, &start) ||
        !read_task_stat(record->pid, STAT_END_CODE, &end) || added->start >= end ||
        added->end <= start)
        return NULL;
    struct mapped_file *file;
    TRY(get_program(files, record, &file));
    const struct elf_segment *text = NULL;
    for (size_t i = 0; file && file->object && i < file->object->segments.count && !text; i++) {
        const struct elf_segment *segment = &file->object->segments.items[i];
        text = segment->type == PT_LOAD && segment->flags & PF_X ? segment : NULL;
    }
    bool stored = true;
    if (text) {
        struct mapping whole = {start & -page, (end + page - 1) & -page, text->offset & -page,
                                file};
        struct mapping moved = part_of(whole, added->start, added->end);
        stored = compare_with_file(record->pid, &moved) != CODE_AGREES ||
                 address_space_map(space, &moved, last_version);
    }
    mapped_file_release(file);
    TRY_ALLOC(stored);
    return NULL;
}

struct error *map_unless_moved(struct file_set *files, const struct record *record,
                               struct mapping mapping, struct address_space **space,
                               uint64_t *last_version, bool *is_generated)
{
    /* A file on hugetlbfs that holds nothing but the code is no ELF file. */
    bool live = files->options->live;
    bool may_be_moved = !mapping.file || (live && !mapping.file->object &&
                                          ends_with(mapping.file->path, " (deleted)"));
    /* Mappings from /proc come in rising order, and a program's before those of its libraries. */
    if (may_be_moved && live && !address_space_overlap(*space, mapping.start, UINT64_MAX))
        TRY(recover_program(files, record, &mapping, space, last_version));
    *is_generated = false;
    while (mapping.start < mapping.end) {
        struct mapping kept = {mapping.end, mapping.end};
        const struct mapping *old;
        for (uint64_t from = mapping.start;
             may_be_moved && from < mapping.end &&
             (old = address_space_overlap(*space, from, mapping.end));
             from = old->end) {
            struct mapping part = part_of(*old, mapping.start, mapping.end);
            if (was_moved(files, record->pid, &part)) {
                kept = part;
                break;
            }
        }
        struct mapping before = part_of(mapping, mapping.start, kept.start);
        if (before.start < before.end) {
            TRY_ALLOC(address_space_map(space, &before, last_version));
            *is_generated |= !before.file;
        }
        mapping = part_of(mapping, kept.end, mapping.end);
    }
    return NULL;
}
