/*
 * The fuzz targets. Each takes any bytes, and aborts if a promise is broken. `./dev fuzz` runs them
 * under libFuzzer, and `./dev test` replays their seeds and the inputs that once failed.
 */
#pragma once

#include "format/import.h"
#include "object/object.h"

#include <stdio.h>

typedef void fuzz_target(const uint8_t *data, size_t size);

fuzz_target fuzz_any_format, fuzz_backtraces, fuzz_command_line, fuzz_ctf, fuzz_demangle,
    fuzz_elf_names, fuzz_firefox, fuzz_heap_channel, fuzz_hotspot, fuzz_jfr, fuzz_json_profiles,
    fuzz_machine_code, fuzz_perf_data, fuzz_perf_script, fuzz_pprof, fuzz_printed_stacks,
    fuzz_python, fuzz_runtime_file, fuzz_settings, fuzz_split_dwarf, fuzz_symbol_lists,
    fuzz_system_text, fuzz_terminal, fuzz_trace, fuzz_unwind, fuzz_v8, fuzz_wick_file;

/* Ends the program if there is none of this name. */
fuzz_target *fuzz_target_named(const char *name);

#define PROMISE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: broken promise: %s\n", __FILE__, __LINE__, #condition);        \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Destroys ERROR, and gives whether there was none. */
bool succeeded(struct error *error);
/* A copy to free, with a NUL after it. */
char *copy_as_text(const uint8_t *data, size_t size);
/* Copies SIZE bytes from OFFSET of a memory image, or gives false if they are not all in it. */
bool read_image(const uint8_t *image, size_t image_size, uint64_t offset, void *bytes, size_t size);
/* A program with one segment, which holds BYTES at ADDRESS and starts there. */
struct object *wrap_in_elf(uint16_t machine, uint64_t address, const uint8_t *bytes, size_t size);

/* The profile, or NULL if the input is refused. With no IMPORTER, the content chooses one. */
struct profile *import_input(struct input *input, const struct importer *importer);
struct profile *import_bytes(const void *bytes, size_t size, const struct importer *importer);
/* DATA is at least two bytes, as terminal.c describes them. */
void view_with_keys(const struct profile *profile, const uint8_t *data, size_t size);
/* Queries, views and exports a profile in one of many ways, and destroys it. Accepts NULL. */
void exercise(struct profile *profile, size_t way);
