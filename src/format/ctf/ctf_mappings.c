#include "format/ctf/ctf_mappings.h"

#include "object/elf.h"

#define UNKNOWN_LENGTH (UINT64_C(1) << 32)

/* How many of a process's latest mappings may bound one whose length is unknown. */
enum { REMEMBERED_STARTS = 256, SMALLEST_PAGE = 4096 };

/* A file's first executable segment, and how far all its segments reach. */
struct file_shape {
    bool tried, known;
    uint64_t offset, size;
    uint64_t distance, span; /* from the start of its first segment */
};

struct process_starts {
    u64_vector starts;
    size_t seen;
    uint32_t image; /* the path of the file that was mapped last, and… */
    uint64_t base;  /* …where its first mapping was */
};

void ctf_mappings_deinit(struct ctf_mappings *mappings)
{
    string_table_deinit(&mappings->paths);
    vector_deinit(&mappings->shapes);
    vector_for_each (process, &mappings->processes)
        vector_deinit(&process->starts);
    vector_deinit(&mappings->processes);
    map_deinit(&mappings->process_indexes);
}

static uint64_t page_start(uint64_t address)
{
    return address & ~(uint64_t)(SMALLEST_PAGE - 1);
}

static void measure_file(const struct ctf_mappings *mappings, const char *path,
                         struct file_shape *shape)
{
    struct object_request request = {.path = path, .owner = mappings->owner};
    if (mappings->symbols) {
        request.sysroot = mappings->symbols->sysroot;
        request.directories = mappings->symbols->directories;
        request.directory_count = mappings->symbols->directory_count;
    }
    shape->tried = true;
    if (*path != '/' || !(mappings->same_host || request.sysroot || request.directory_count))
        return;
    cleanup(object_destroy_pointer) struct object *object = NULL;
    error_destroy(object_open(&request, &object));
    const struct elf_segment *first = object ? elf_find_segment(object, PT_LOAD) : NULL;
    for (size_t i = 0; first && i < object->segments.count; i++) {
        const struct elf_segment *segment = &object->segments.items[i];
        if (segment->type != PT_LOAD)
            continue;
        shape->span = segment->address + segment->memory_size - page_start(first->address);
        if (shape->known || !(segment->flags & PF_X))
            continue;
        shape->known = true;
        shape->offset = page_start(segment->offset);
        shape->size = segment->offset - shape->offset + segment->file_size;
        shape->distance = page_start(segment->address) - page_start(first->address);
    }
}

static struct process_starts *find_process(struct ctf_mappings *mappings, uint32_t pid)
{
    uint64_t *index = map_insert(&mappings->process_indexes, pid);
    if (!index || (!*index && !vector_push(&mappings->processes, (struct process_starts){0})))
        return NULL;
    if (!*index)
        *index = mappings->processes.count;
    return &mappings->processes.items[*index - 1];
}

static uint64_t length_to_next_start(const struct process_starts *process, uint64_t start)
{
    uint64_t length = MIN(UNKNOWN_LENGTH, UINT64_MAX - start);
    for (size_t i = 0; i < process->starts.count; i++)
        if (process->starts.items[i] > start)
            length = MIN(length, process->starts.items[i] - start);
    return length;
}

static bool remember_start(struct process_starts *process, uint64_t start)
{
    size_t slot = process->seen++ % REMEMBERED_STARTS;
    if (slot == process->starts.count)
        return vector_push(&process->starts, start);
    process->starts.items[slot] = start;
    return true;
}

/*
 * With `perf record -d` or `--call-graph dwarf` every segment has an event, the first one first.
 * That one is taken for the code until the code's own event comes; the others are data.
 */
static bool maps_code(struct process_starts *process, uint32_t path, const struct file_shape *shape,
                      uint64_t start)
{
    if (process->image == path && start > process->base && start - process->base < shape->span)
        return start - process->base == shape->distance;
    process->image = path;
    process->base = start;
    return true;
}

struct error *ctf_mappings_complete(struct ctf_mappings *mappings, struct record *record)
{
    struct map_record *map = &record->map;
    uint32_t path = string_table_intern(&mappings->paths, map->path, strlen(map->path));
    struct process_starts *process = find_process(mappings, record->pid);
    TRY_ALLOC(process && !mappings->paths.failed &&
              vector_resize(&mappings->shapes, string_table_count(&mappings->paths)));
    struct file_shape *shape = &mappings->shapes.items[path];
    if (!shape->tried && record->pid != RECORD_KERNEL_PID)
        measure_file(mappings, map->path, shape);
    if (!shape->known) {
        map->length = length_to_next_start(process, map->start);
    } else if (maps_code(process, path, shape, map->start)) {
        map->length = shape->size;
        map->offset = shape->offset;
        mappings->used_files = true;
    }
    TRY_ALLOC(remember_start(process, map->start));
    return NULL;
}
