/*
 * A program with split DWARF, and its other half. The input is the program's size in four bytes,
 * the program, and a file that stands both for its .dwo file and for its .dwp package.
 */
#include "base/cursor.h"
#include "base/os/file.h"
#include "fuzz.h"
#include "object/elf.h"
#include "symbol/dwarf/dwarf_reader.h"

#include <fcntl.h>

enum { SECTIONS = 32, ADDRESSES_PER_SECTION = 32 };

static void name_addresses(const struct object *program, struct dwarf_reader *reader)
{
    cleanup(source_frames_deinit) struct source_frames found = {0};
    for (size_t i = 0; i < MIN(program->sections.count, SECTIONS); i++) {
        const struct elf_section *section = &program->sections.items[i];
        for (uint64_t step = 0; section->flags & SHF_EXECINSTR && step < ADDRESSES_PER_SECTION;
             step++) {
            source_frames_clear(&found);
            dwarf_reader_find(
                reader, section->address + section->size * step / ADDRESSES_PER_SECTION, &found);
            /* Only the other half knows what was inlined. */
            if (found.frames.count > 1 && getenv("WICK_FUZZ_VERBOSE"))
                fprintf(stderr, "accepted as %s\n", program->path);
        }
    }
}

static void read_with(const char *folder, const char *name, struct cursor program,
                      struct cursor half)
{
    cleanup_free char *path = string_printf("%s/%s", folder, name);
    cleanup_free char *program_path = string_printf("%s/seed", folder);
    PROMISE(path && program_path);
    cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    PROMISE(fd >= 0 && write_all(fd, half.data, half.size) == 0);
    struct object *object = NULL;
    if (succeeded(object_from_memory(program.data, program.size, name, &object))) {
        struct object_request places = {.path = program_path,
                                        .owner = geteuid(),
                                        .directories = &folder,
                                        .directory_count = 1,
                                        .no_perf_cache = true};
        cleanup(dwarf_reader_destroy_pointer) struct dwarf_reader *reader =
            dwarf_reader_create(object, NULL, &places);
        if (reader)
            name_addresses(object, reader);
    }
    object_destroy(object);
    unlink(path);
}

void fuzz_split_dwarf(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor program = cursor_slice(&input, cursor_u32(&input));
    struct cursor half = cursor_slice(&input, cursor_left(&input));
    if (input.failed)
        return;
    const char *scratch = getenv("TMPDIR");
    cleanup_free char *folder = string_printf("%s/wick-split-XXXXXX", scratch ? scratch : "/tmp");
    PROMISE(folder && mkdtemp(folder));
    read_with(folder, "seed.dwo", program, half);
    read_with(folder, "seed.dwp", program, half);
    rmdir(folder);
}
