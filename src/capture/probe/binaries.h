/* The programs and libraries that user probes can be put in, found without running any of them. */
#pragma once

#include "capture/target/target.h"
#include "ingest/record.h"
#include "symbol/elf_symbols.h"

/* An ELF file for this machine. It is open only during a visit. */
struct binary {
    const char *path;
    int fd;
    struct object *object;
};

/* Set the first two members, or three; the rest starts as zero. Each file is visited once. */
struct binary_search {
    struct error *(*visit)(void *context, const struct binary *binary);
    void *context;
    const char *wanted; /* only files that binary_has_name gives true for; or NULL */
    struct map seen_files, seen_mappings, seen_inodes;
    size_t found;
    size_t missed; /* mappings whose file could no longer be opened */
};

void binary_search_deinit(struct binary_search *search);

/* NAME may be PATH, its last part, or a library's short name: "libc" or "c" for libc.so.6. */
bool binary_has_name(const char *path, const char *name);
/* The path with that name which follows PREVIOUS, or NULL, in the bytes of ld.so.cache; or NULL. */
const char *loader_cache_next(struct buffer *cache, const char *name, const char *previous);

/* A file that can't be read, or is no binary, is passed over by all of these. */
must_check struct error *search_file(struct binary_search *search, const char *path);
must_check struct error *search_mapping(struct binary_search *search, const struct record *mapping);
/*
 * What running targets have mapped; or a command, the programs it names, and their libraries. If it
 * names the root folder of another system, as chroot does, those are looked for in there too.
 */
must_check struct error *search_target(struct binary_search *search, struct target *target);
/* The libraries with this name in LD_LIBRARY_PATH and on the system. */
must_check struct error *search_libraries(struct binary_search *search, const char *name);

/* Every function in the file's tables, and in its debug file's. Some come more than once. */
must_check struct error *binary_for_each_function(const struct binary *binary,
                                                  const struct symbol_options *options,
                                                  elf_function_visitor *visit, void *context);
