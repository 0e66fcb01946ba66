#include "ingest/stack/jit_runtime.h"

#include "object/elf.h"

static const struct {
    const char *symbol; /* or how its name starts */
    enum jit_frames frames;
} runtimes[] = {
    {"v8dbg_", JIT_KEEPS_FP},
    {"coreclr_initialize", JIT_KEEPS_FP},
    {"gHotSpotVMStructs", JIT_SAVES_FP},
    {"luaJIT_setmode", JIT_LUAJIT},
};

static enum jit_frames frames_of_file(struct mapped_file *file)
{
    if (file->jit)
        return file->jit;
    error_destroy(mapped_file_load(file));
    size_t size = 0;
    cleanup_free uint8_t *names =
        file->object
            ? elf_section_read_new(file->object, elf_find_section(file->object, ".dynstr"), &size)
            : NULL;
    file->jit = JIT_UNKNOWN;
    for (size_t i = 0; names && i < ARRAY_SIZE(runtimes) && file->jit == JIT_UNKNOWN; i++)
        if (memmem(names, size, runtimes[i].symbol, strlen(runtimes[i].symbol)))
            file->jit = runtimes[i].frames;
    if (file->jit > JIT_UNKNOWN && file->table)
        unwind_table_mark_runtime(file->table);
    return file->jit;
}

enum jit_frames jit_frames_of(struct address_space *space)
{
    if (!space || !space->has_generated_code)
        return JIT_NONE;
    if (space->jit > JIT_UNKNOWN || space->jit_revision == space->revision)
        return space->jit;
    space->jit_revision = space->revision;
    space->jit = JIT_UNKNOWN;
    vector_for_each (mapping, &space->mappings)
        if (mapping->file && !mapping->file->compiled_just_in_time && space->jit <= JIT_UNKNOWN &&
            frames_of_file(mapping->file) != JIT_UNKNOWN)
            space->jit = mapping->file->jit;
    return space->jit;
}
