#include "ingest/files.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define VDSO_PATH "[vdso]"
/* The file at the path is a later one than was mapped. */
#define STAMP_OVERWRITTEN UINT64_C(1)

bool path_is_jitdump(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", path_base(path), 0) == 0;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero",      "[anon", "[heap]",
                                           "[stack", "/anon_hugepage", "/SYSV", "anon_inode:"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !path[0];
}

/* JIT compilers map such memory twice, to write and to run; but a program may be run from it too.
 */
static bool is_shared_memory(const char *path)
{
    return starts_with(path, "/memfd:") || starts_with(path, "memfd:") ||
           (starts_with(path, "/dev/shm/") && ends_with(path, " (deleted)"));
}

/* Only for a recent TIME: the two clocks may have been set apart since an older one. */
static bool was_written_since(const struct stat *status, uint64_t time)
{
    uint64_t delay = clock_now() - time, now = clock_read(CLOCK_REALTIME);
    return delay < 10 * SECOND && now - timespec_nanoseconds(status->st_mtim) < delay &&
           now - timespec_nanoseconds(status->st_ctim) < delay;
}

/* Zero if the file that was mapped is no longer at its path. */
static uint64_t stamp_of(const struct record *record)
{
    const struct map_record *map = &record->map;
    struct stat status;
    if (map->path[0] != '/')
        return 0;
    if (stat(map->path, &status) != 0 || (map->inode && status.st_ino != map->inode)) {
        cleanup_free char *inside =
            string_printf("/proc/%" PRIu32 "/root%s", record->pid, map->path);
        if (!inside || stat(inside, &status) != 0 || (map->inode && status.st_ino != map->inode))
            return 0;
    }
    if (was_written_since(&status, record->time))
        return STAMP_OVERWRITTEN;
    return hash_pair(hash_pair((uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec),
                     hash_pair((uint64_t)status.st_size, status.st_ino));
}

static bool same_file(const struct mapped_file *a, const struct mapped_file *b)
{
    return a->device == b->device && a->inode == b->inode && a->stamp == b->stamp &&
           a->narrow_vdso == b->narrow_vdso && a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
           string_equal(a->path, b->path);
}

/* Without a build id to go by, a recording's vDSO is ours if it names this very kernel. */
static bool is_our_vdso(const struct mapped_file *file, const struct object *vdso)
{
    const struct file_set *set = file->set;
    const char *release = profile_attribute(set->profile, ATTRIBUTE_KERNEL);
    const uint8_t *build_id;
    struct utsname system;
    if (file->narrow_vdso || object_machine(vdso) != set->options->machine)
        return false;
    if (set->options->live)
        return true;
    if (file->build_id_size)
        return object_build_id(vdso, &build_id) == file->build_id_size &&
               memcmp(build_id, file->build_id, file->build_id_size) == 0;
    return release && uname(&system) == 0 && string_equal(release, system.release);
}

/* LIVE is the record that maps the file, while its process may still be there; or NULL. */
static struct error *open_object(struct mapped_file *file, const struct record *live)
{
    const struct ingest_options *options = file->set->options;
    if (file->stamp == STAMP_OVERWRITTEN)
        return error_create(ERROR_INPUT, "%s was overwritten before it could be read", file->path);
    if (file->set->own_object && file->inode == file->set->own_inode &&
        is_shared_memory(file->path)) {
        file->object = object_retain(file->set->own_object);
        return NULL;
    }
    if (string_equal(file->path, VDSO_PATH)) {
        cleanup(object_destroy_pointer) struct object *vdso = NULL;
        error_destroy(object_open_vdso(&vdso));
        if (vdso && is_our_vdso(file, vdso)) {
            file->object = TAKE(vdso);
            return NULL;
        }
        if (!file->build_id_size)
            return error_create(ERROR_FAILED, "it is not the vDSO that wick itself runs with");
    }
    struct object_request request = {.path = file->path,
                                     .owner = file->set->profile->owner,
                                     .build_id = file->build_id,
                                     .build_id_size = file->build_id_size};
    if (live) {
        request.pid = live->pid;
        request.start = live->map.start;
        request.end = live->map.start + live->map.length;
    } else if (options->symbols) {
        request.sysroot = options->symbols->sysroot;
        request.directories = options->symbols->directories;
        request.directory_count = options->symbols->directory_count;
    }
    /* A copy of the file has another inode. */
    if (live || (!file->build_id_size && !request.sysroot && !request.directory_count)) {
        request.device = file->device;
        request.inode = file->inode;
    }
    return object_open(&request, &file->object);
}

static struct error *load(struct mapped_file *file, const struct record *live)
{
    error_destroy(file->failure);
    file->tried = true;
    file->failure = open_object(file, live);
    if (file->failure)
        return file->failure->code == ERROR_NO_MEMORY ? TAKE(file->failure) : NULL;
    TRY(unwind_table_create(file->object, &file->table));
    const struct symbol_options *symbols = file->set->options->symbols;
    struct object_request places = {.path = file->path};
    if (symbols) {
        places.sysroot = symbols->sysroot;
        places.directories = symbols->directories;
        places.directory_count = symbols->directory_count;
    }
    unwind_table_use_debug_file(file->table, &places);
    if (live && object_machine(file->object) == file->set->options->machine)
        TRY(runtime_recognize(file->object, file->table, &file->runtime));
    return NULL;
}

struct error *mapped_file_load(struct mapped_file *file)
{
    return file->tried ? NULL : load(file, NULL);
}

/* Takes the place of any file that has the same key, which lives on for those who hold it. */
static struct mapped_file *add_file(struct file_set *set, const struct mapped_file *wanted)
{
    struct mapped_file *file = malloc(sizeof(*file));
    char *path = strdup(wanted->path);
    if (!file || !path || !map_set_pointer(&set->files, wanted->key, file)) {
        free(file);
        free(path);
        return NULL;
    }
    *file = *wanted;
    file->path = path;
    file->compiled_just_in_time = fnmatch("jitted-[0-9]*-[0-9]*.so", path_base(path), 0) == 0;
    struct mapped_file **recent = &set->recent[set->next_recent++ % ARRAY_SIZE(set->recent)];
    mapped_file_release(*recent);
    *recent = mapped_file_retain(file);
    return file;
}

struct error *file_set_get(struct file_set *set, const struct record *record,
                           struct mapped_file **result)
{
    const struct map_record *map = &record->map;
    bool live = set->options->live;
    *result = NULL;
    if (!map->path || is_anonymous(map->path) || path_is_jitdump(map->path) ||
        (!live && is_shared_memory(map->path) && !map->build_id_size))
        return NULL;
    struct mapped_file wanted = {
        .set = set,
        .path = (char *)map->path,
        .device = map->device,
        .inode = map->inode,
        .stamp = live && !map->build_id_size ? stamp_of(record) : 0,
        .build_id_size = map->build_id ? MIN(map->build_id_size, BUILD_ID_MAX) : 0,
        .narrow_vdso = map->start <= UINT32_MAX && string_equal(map->path, VDSO_PATH),
    };
    if (wanted.build_id_size)
        memcpy(wanted.build_id, map->build_id, wanted.build_id_size);
    wanted.key = hash_pair(hash_pair(hash_bytes(map->path, strlen(map->path)), wanted.stamp),
                           hash_bytes(wanted.build_id, wanted.build_id_size) + wanted.narrow_vdso +
                               hash_pair(map->device, map->inode));
    struct mapped_file *file = map_get_pointer(&set->files, wanted.key);
    /* A build may come back after another has overwritten it. */
    if (!file || !same_file(file, &wanted) ||
        (live && file->object && !object_is_unchanged(file->object)))
        TRY_ALLOC(file = add_file(set, &wanted));
    /* What could not be reached through one process may be through the next. */
    if (live && !file->object)
        TRY(load(file, record));
    if (file->object || !live || !is_shared_memory(map->path))
        *result = mapped_file_retain(file);
    return NULL;
}

struct mapped_file *mapped_file_retain(struct mapped_file *file)
{
    if (file)
        file->references++;
    return file;
}

void mapped_file_release(struct mapped_file *file)
{
    if (!file || --file->references)
        return;
    if (map_get_pointer(&file->set->files, file->key) == file)
        map_remove(&file->set->files, file->key);
    runtime_file_destroy(file->runtime);
    unwind_table_destroy(file->table);
    object_destroy(file->object);
    error_destroy(file->failure);
    free(file->path);
    free(file);
}

void file_set_deinit(struct file_set *set)
{
    for (size_t i = 0; i < ARRAY_SIZE(set->recent); i++)
        mapped_file_release(set->recent[i]);
    map_deinit(&set->files);
    object_destroy(set->own_object);
}

static enum frame_kind kind_of(const struct mapped_file *file)
{
    const char *name = path_base(file->path);
    if (file->compiled_just_in_time)
        return FRAME_JIT;
    bool library = file->object ? object_is_library(file->object)
                                : ends_with(name, ".so") || strstr(name, ".so.");
    return library || name[0] == '[' ? FRAME_LIBRARY : FRAME_USER;
}

struct error *mapped_file_module(struct mapped_file *file, uint32_t *module)
{
    struct profile *profile = file->set->profile;
    TRY(mapped_file_load(file));
    const uint8_t *build_id = file->build_id;
    size_t size = file->build_id_size;
    if (file->object && !size)
        size = object_build_id(file->object, &build_id);
    struct module row = {.path = profile_intern_string(profile, file->path),
                         .kind = (uint8_t)kind_of(file),
                         .build_id_size = (uint8_t)MIN(size, BUILD_ID_MAX)};
    if (size)
        memcpy(row.build_id, build_id, row.build_id_size);
    else if (file->object)
        row.identity = object_identity(file->object);
    else if (file->inode) /* matches no file, so that nobody takes another at its path */
        row.identity = hash_pair(file->device, file->inode);
    *module = profile_intern_module(profile, &row);
    TRY(profile_check(profile));
    return file->object ? symbolizer_add_file(file->set->symbolizer, *module, file->object) : NULL;
}
