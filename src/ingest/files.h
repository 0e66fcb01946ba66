/* The files that processes have mapped. Each is opened once, shared, and closed when unused. */
#pragma once

#include "ingest/ingest.h"
#include "runtime/runtime.h"

struct mapped_file {
    struct file_set *set;
    size_t references;
    uint64_t key;

    char *path;
    uint64_t device, inode;
    uint64_t stamp; /* tells apart the versions of a file that was rewritten in place */
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
    bool compiled_just_in_time; /* `perf inject` made it from a jitdump */
    bool narrow_vdso;           /* a 32-bit process's, which is not the one that wick has */

    bool tried;
    struct object *object; /* NULL if it can't be read */
    struct unwind_table *table;
    struct runtime_file *runtime; /* the language runtime that it holds, if live; or NULL */
    struct error *failure;
    enum jit_frames jit; /* of the runtime that it holds; JIT_NONE until that is asked */
};

struct file_set {
    struct profile *profile;
    struct symbolizer *symbolizer;
    const struct ingest_options *options;
    struct map files; /* by key */
    /* The files that were last asked for stay open, since a program is often run again. */
    struct mapped_file *recent[64];
    size_t next_recent;
    /* See ingest_add_own_file. */
    struct object *own_object;
    uint64_t own_inode;
};

void file_set_deinit(struct file_set *set);

/*
 * A new reference to the file of a RECORD_MAP; when live, it is opened now. NULL if the mapping has
 * no file, so that its code was generated.
 */
must_check struct error *file_set_get(struct file_set *set, const struct record *record,
                                      struct mapped_file **result);
/* Both accept NULL. */
struct mapped_file *mapped_file_retain(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* Opens the file, if that has not been tried. Only a lack of memory is an error. */
must_check struct error *mapped_file_load(struct mapped_file *file);
/* Its row in the profile, which is added and given to the symbolizer if need be. */
must_check struct error *mapped_file_module(struct mapped_file *file, uint32_t *module);

/* Whether a process maps this only to announce its jitdump. */
bool path_is_jitdump(const char *path);
