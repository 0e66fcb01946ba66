/* Looks for libraries where the dynamic loader would, and for programs where a shell would. */
#include "capture/probe/binaries.h"

#include "base/os/environment.h"
#include "base/os/file.h"
#include "capture/target/system.h"
#include "ingest/procfs.h"
#include "object/search.h"
#include "object/untrusted.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>

#ifdef __x86_64__
#define TRIPLET "x86_64-linux-gnu"
#else
#define TRIPLET "aarch64-linux-gnu"
#endif
#define SYSTEM_FOLDERS                                                                             \
    "/lib/" TRIPLET ":/usr/lib/" TRIPLET ":/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

enum { MOST_WORDS = 256, CACHE_LIMIT = 64 << 20, DYNAMIC_LIMIT = 1 << 16 };

/* The files that are still to be opened. */
struct walk {
    struct binary_search *search;
    bool follows_needs;          /* it goes on to the libraries that each file needs */
    const char *root;            /* the folder that stands for "/", or NULL */
    VECTOR(char *) paths, roots; /* and the other systems that the command names */
};

static void walk_deinit(struct walk *walk)
{
    vector_for_each (path, &walk->paths)
        free(*path);
    vector_deinit(&walk->paths);
    vector_for_each (root, &walk->roots)
        free(*root);
    vector_deinit(&walk->roots);
}

void binary_search_deinit(struct binary_search *search)
{
    map_deinit(&search->seen_files);
    map_deinit(&search->seen_mappings);
    map_deinit(&search->seen_inodes);
}

static bool is_library_named(const char *base, const char *name)
{
    if (!starts_with(base, name) || !strstr(base, ".so"))
        return false;
    const char *rest = base + strlen(name);
    return starts_with(rest, ".so") ||
           (strchr("-.", rest[0]) && rest[0] && isdigit((uint8_t)rest[1]));
}

bool binary_has_name(const char *path, const char *name)
{
    const char *base = path_base(path);
    return string_equal(path, name) || string_equal(base, name) || is_library_named(base, name) ||
           (starts_with(base, "lib") && is_library_named(base + 3, name));
}

static struct error *walk_file(struct walk *walk, const char *path)
{
    TRY_ALLOC(vector_push(&walk->paths, NULL) && (*vector_last(&walk->paths) = strdup(path)));
    return NULL;
}

/* *FOUND says whether any of FOLDERS, which colons separate, has a file with this name. */
static struct error *walk_folders(struct walk *walk, const char *folders, const char *name,
                                  bool *found)
{
    for (const char *rest = folders ?: ""; *rest && !*found; rest += *rest == ':') {
        cleanup_free char *folder = strndup(rest, strcspn(rest, ":"));
        TRY_ALLOC(folder);
        rest += strlen(folder);
        cleanup_free char *outside = string_printf("%s%s", walk->root ?: "", folder);
        TRY_ALLOC(outside);
        DIR *entries = opendir(outside);
        struct error *error = NULL;
        for (struct dirent *entry; entries && !error && (entry = readdir(entries));) {
            if (!strstr(entry->d_name, ".so") || !binary_has_name(entry->d_name, name))
                continue;
            cleanup_free char *path = string_printf("%s/%s", folder, entry->d_name);
            error = path ? walk_file(walk, path) : error_no_memory();
            *found = true;
        }
        if (entries)
            closedir(entries);
        TRY(error);
    }
    return NULL;
}

/* Every version of the loader's cache holds its paths as plain strings. */
const char *loader_cache_next(struct buffer *cache, const char *name, const char *previous)
{
    const char *text = buffer_string(cache);
    for (const char *path = previous ? previous + strlen(previous) + 1 : text;
         path < text + cache->length; path += strlen(path) + 1)
        if (path[0] == '/' && binary_has_name(path, name))
            return path;
    return NULL;
}

static struct error *walk_cache(struct walk *walk, const char *name, bool *found)
{
    cleanup_buffer struct buffer cache = {0};
    error_destroy(untrusted_read(
        "/etc/ld.so.cache", &(struct untrusted_options){.root = walk->root}, CACHE_LIMIT, &cache));
    for (const char *path = NULL; (path = loader_cache_next(&cache, name, path)); *found = true)
        TRY(walk_file(walk, path));
    return NULL;
}

static struct error *walk_library(struct walk *walk, const char *name, const char *own_folders)
{
    bool found = false;
    if (strchr(name, '/'))
        return walk_file(walk, name);
    TRY(walk_folders(walk, command_variable("LD_LIBRARY_PATH"), name, &found));
    /* Both, since which of them the loader prefers depends on how the program was linked. */
    bool own = false;
    TRY(walk_folders(walk, own_folders, name, &own));
    if (!found && !own)
        TRY(walk_cache(walk, name, &found));
    return own ? NULL : walk_folders(walk, SYSTEM_FOLDERS, name, &found);
}

static void append_run_path(const struct binary *binary, uint64_t strings, struct buffer *folders)
{
    cleanup_buffer struct buffer stored = {0};
    uint64_t offset;
    if (elf_dynamic_value(binary->object, DT_RUNPATH, &offset) ||
        elf_dynamic_value(binary->object, DT_RPATH, &offset))
        object_append_string(binary->object, strings + offset, &stored);
    cleanup_free char *real = realpath(binary->path, NULL);
    for (const char *rest = buffer_string(&stored); real && *rest;) {
        size_t skipped = starts_with(rest, "$ORIGIN") ? 7 : starts_with(rest, "${ORIGIN}") ? 9 : 0;
        if (skipped)
            buffer_append(folders, real, (size_t)(path_base(real) - real));
        else
            buffer_append_byte(folders, *rest);
        rest += MAX(skipped, 1);
    }
}

static struct error *walk_needs(struct walk *walk, const struct binary *binary)
{
    const struct object *object = binary->object;
    const struct elf_segment *dynamic = elf_find_segment(object, PT_DYNAMIC);
    uint64_t address, strings, left;
    if (!dynamic || !elf_dynamic_value(object, DT_STRTAB, &address) ||
        !elf_address_to_offset(object, address, &strings, &left))
        return NULL;
    cleanup_buffer struct buffer folders = {0}, name = {0};
    /* musl's loader is its C library, whatever name the program needs that by. */
    const struct elf_segment *loader = elf_find_segment(object, PT_INTERP);
    if (loader && object_append_string(object, loader->offset, &name))
        TRY(walk_file(walk, buffer_string(&name)));
    append_run_path(binary, strings, &folders);
    Elf64_Dyn entry;
    for (uint64_t at = 0; at < MIN(dynamic->file_size, DYNAMIC_LIMIT); at += sizeof(entry)) {
        if (!object_copy(object, dynamic->offset + at, &entry, sizeof(entry)) || !entry.d_tag)
            break;
        buffer_clear(&name);
        if (entry.d_tag == DT_NEEDED &&
            object_append_string(object, strings + entry.d_un.d_val, &name))
            TRY(walk_library(walk, buffer_string(&name), buffer_string(&folders)));
    }
    return NULL;
}

static struct error *walk_program(struct walk *walk, const char *name)
{
    static const char *const folders[] = {"", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin"};
    for (size_t i = 0; walk->root && i < ARRAY_SIZE(folders); i++) {
        cleanup_free char *path = string_printf("%s/%s", folders[i], name);
        TRY_ALLOC(path);
        TRY(walk_file(walk, path));
    }
    cleanup_free char *program = NULL;
    if (!walk->root)
        error_destroy(find_program(name, &program));
    return program ? walk_file(walk, program) : NULL;
}

static bool is_root_folder(const char *path)
{
    cleanup_free char *own = string_printf("%s/lib", path),
                      *usr = string_printf("%s/usr/lib", path);
    return own && usr && (access(own, X_OK) == 0 || access(usr, X_OK) == 0);
}

/* Whatever in TEXT is a program or a library, as in `env LD_PRELOAD=libx.so ./y` or `sh -c ./y`. */
static struct error *walk_words(struct walk *walk, const char *text, size_t *budget)
{
    cleanup_free char *copy = strdup(text ?: "");
    TRY_ALLOC(copy);
    for (char *rest = copy, *word; *budget && (word = strsep(&rest, " \t\n=:;&|()'\""));) {
        if (!*word || *word == '-')
            continue;
        --*budget;
        TRY(strstr(word, ".so") ? walk_library(walk, word, NULL) : walk_program(walk, word));
        if (!walk->root && is_root_folder(word))
            TRY_ALLOC(vector_push(&walk->roots, NULL) &&
                      (*vector_last(&walk->roots) = strdup(word)));
    }
    return NULL;
}

/* Takes FD over. */
static struct error *walk_open_file(struct walk *walk, const char *path, int file,
                                    const struct stat *status)
{
    struct binary_search *search = walk->search;
    cleanup_close int fd = file;
    cleanup(object_destroy_pointer) struct object *object = NULL;
    bool wanted = !search->wanted || binary_has_name(path, search->wanted);
    /* A file may have several names, of which only one is wanted. */
    uint64_t *seen =
        map_insert(&search->seen_files, hash_pair(status->st_dev, status->st_ino) + wanted);
    TRY_ALLOC(seen);
    if ((*seen)++)
        return NULL;
    TRY_ALLOC(map_set(&search->seen_inodes, status->st_ino, 0));
    error_destroy(object_from_file(fd, status, path, false, &object));
    if (!object || object_machine(object) != THIS_MACHINE || !object->wide)
        return NULL;
    struct binary binary = {path, fd, object};
    search->found += wanted;
    if (wanted)
        TRY(search->visit(search->context, &binary));
    return walk->follows_needs ? walk_needs(walk, &binary) : NULL;
}

static struct error *walk_run(struct walk *walk)
{
    for (size_t i = 0; i < walk->paths.count; i++) {
        int fd = -1;
        struct stat status;
        const char *path = walk->paths.items[i];
        error_destroy(
            untrusted_open(path, &(struct untrusted_options){.root = walk->root}, &fd, &status));
        if (fd >= 0)
            TRY(walk_open_file(walk, path, fd, &status));
    }
    return NULL;
}

struct error *search_file(struct binary_search *search, const char *path)
{
    cleanup(walk_deinit) struct walk walk = {search};
    TRY(walk_file(&walk, path));
    return walk_run(&walk);
}

struct error *search_libraries(struct binary_search *search, const char *name)
{
    cleanup(walk_deinit) struct walk walk = {search};
    TRY(walk_library(&walk, name, NULL));
    return walk_run(&walk);
}

struct error *search_mapping(struct binary_search *search, const struct record *mapping)
{
    const struct map_record *map = &mapping->map;
    if (!map->inode || !map->path || map->path[0] != '/' ||
        (search->wanted && !binary_has_name(map->path, search->wanted)))
        return NULL;
    uint64_t *seen = map_insert(&search->seen_mappings, hash_pair(map->device, map->inode));
    TRY_ALLOC(seen);
    if ((*seen)++)
        return NULL;
    char link[96];
    snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
             map->start, map->start + map->length);
    int fd = -1;
    struct stat status;
    cleanup(error_destroy_pointer) struct error *error =
        untrusted_open_kernel_link(link, &fd, &status);
    if (error)
        error_destroy(untrusted_open(map->path, NULL, &fd, &status));
    /* The process has gone, and the path may have been its container's. */
    if (error && fd >= 0 && status.st_ino != map->inode)
        close(take_fd(&fd));
    if (fd >= 0)
        return walk_open_file(&(struct walk){search}, map->path, fd, &status);
    if (!map_find(&search->seen_inodes, map->inode)) {
        search->missed++;
        map_remove(&search->seen_mappings, hash_pair(map->device, map->inode));
    }
    return NULL;
}

static struct error *take_mapping(void *search, const struct record *mapping)
{
    return search_mapping(search, mapping);
}

/* PROGRAM is the one that runs first. */
static struct error *walk_command(struct walk *walk, const char *program, const char *const *words)
{
    size_t budget = MOST_WORDS;
    TRY(walk_file(walk, program));
    TRY(walk_words(walk, command_variable("LD_PRELOAD"), &budget));
    for (const char *const *word = words + 1; *word; word++)
        TRY(walk_words(walk, *word, &budget));
    return walk_run(walk);
}

struct error *search_target(struct binary_search *search, struct target *target)
{
    if (target->kind != TARGET_COMMAND) {
        vector_for_each (pid, &target->processes)
            TRY(procfs_read_mappings(*pid, 0, (struct record_sink){take_mapping, search}));
    }
    if (!target->child.pid || target->kind == TARGET_RUNNING)
        return NULL;
    cleanup(walk_deinit) struct walk walk = {search, true};
    TRY(walk_command(&walk, target->child.path, target->options->command));
    vector_for_each (root, &walk.roots) {
        cleanup(walk_deinit) struct walk inside = {search, true, *root};
        TRY(walk_command(&inside, "/bin/sh", target->options->command));
    }
    return NULL;
}

struct error *binary_for_each_function(const struct binary *binary,
                                       const struct symbol_options *options,
                                       elf_function_visitor *visit, void *context)
{
    TRY(elf_for_each_function(binary->object, ".dynsym", visit, context));
    if (object_has_section(binary->object, ".symtab"))
        return elf_for_each_function(binary->object, ".symtab", visit, context);
    struct object_request places = {.path = binary->path,
                                    .sysroot = options->sysroot,
                                    .directories = options->directories,
                                    .directory_count = options->directory_count};
    cleanup(object_destroy_pointer) struct object *debug =
        object_find_debug_file(binary->object, &places)
            ?: object_open_mini_debug_info(binary->object);
    return debug ? elf_for_each_function(debug, ".symtab", visit, context) : NULL;
}
