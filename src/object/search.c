#include "object/search.h"

#include "object/elf.h"
#include "object/untrusted.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <zlib.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    CHECKSUM_FACTOR = 2, /* so up to 4 GiB, of which at most half is holes */
    SCAN_ENTRIES_MAX = 4096,
    CHUNK = 1 << 20,
};

struct search {
    /* What is wanted, and the user's own places. */
    struct object_request request;
    char path[PATH_MAX];       /* the request's, without " (deleted)" */
    const char *relative_path; /* for split DWARF: from the folder that it was compiled in */
    bool needs_symbols;        /* go on until a file with DWARF turns up */
    bool has_checksum;
    uint32_t checksum;
    object_acceptor *accept; /* may be NULL */
    void *accept_context;

    /* Where the next candidates lie. */
    struct untrusted_options opening;
    uint32_t root_pid;
    bool given; /* by the user, who copied the files there: their inodes mean nothing */

    struct object *found;
    bool done;
    struct error *failure; /* the most telling so far */
};

/* On overlayfs and btrfs, stat gives another device than the kernel's records of a mapping do. */
static bool has_inode(int fd, const struct stat *status, const struct object_request *request)
{
    if (!request->inode || (status->st_ino == request->inode &&
                            (!request->device || status->st_dev == request->device)))
        return true;
    struct statfs system;
    return (uint32_t)status->st_ino == (uint32_t)request->inode && fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

static bool has_checksum(const struct object *object, uint32_t wanted)
{
    cleanup_free uint8_t *chunk =
        object->size <= CHECKSUM_FACTOR * object->largest_part ? malloc(CHUNK) : NULL;
    uLong checksum = 0;
    for (uint64_t offset = 0; offset < object->size; offset += CHUNK) {
        size_t size = MIN(object->size - offset, CHUNK);
        if (!chunk || !object_copy(object, offset, chunk, size))
            return false;
        checksum = crc32(checksum, chunk, (uInt)size);
    }
    return checksum == wanted;
}

static struct error *verify(const struct search *search, const struct object *object, int fd)
{
    const struct object_request *request = &search->request;
    if (request->build_id_size) {
        if (object_has_build_id(object, request->build_id, request->build_id_size))
            return NULL;
        struct build_id_text own = format_build_id(object->build_id, object->build_id_size);
        return error_create(ERROR_INPUT, "%s is not used: its build id differs (%s, wanted %s)",
                            object->path, object->build_id_size ? own.text : "none",
                            format_build_id(request->build_id, request->build_id_size).text);
    }
    if (search->has_checksum && !has_checksum(object, search->checksum))
        return error_create(ERROR_INPUT, "%s is not used: its checksum is not the debug link's",
                            object->path);
    if (!search->given && (!has_inode(fd, &object->status, request) ||
                           (request->identity && request->identity != object_identity(object))))
        return error_create(ERROR_INPUT, "%s is not used: it is not the file that ran",
                            object->path);
    return NULL;
}

static void note_failure(struct search *search, struct error *error)
{
    if (!search->failure || (search->failure->code != ERROR_INPUT && error->number != ENOENT)) {
        error_destroy(search->failure);
        search->failure = error;
    } else {
        error_destroy(error);
    }
}

static void consider(struct search *search, int fd, const struct stat *status, const char *path)
{
    cleanup(object_destroy_pointer) struct object *object = NULL;
    struct error *error = object_from_file(fd, status, path, search->request.pid != 0, &object);
    if (!error && (error = verify(search, object, fd)) && (search->given || search->needs_symbols))
        reporter_notice(search->request.reporter, "%s", error->message);
    if (error) {
        note_failure(search, error);
        return;
    }
    if (search->accept && !search->accept(object, search->accept_context))
        return;
    object->pid = search->root_pid;
    search->done = !search->needs_symbols || object_has_section(object, ".debug_info");
    if (search->done || (!search->found && object_has_section(object, ".symtab"))) {
        object_destroy(search->found);
        search->found = TAKE(object);
    }
}

printf_like(2, 3) static void try_path(struct search *search, const char *format, ...)
{
    if (search->done)
        return;
    cleanup_buffer struct buffer path = {0};
    /* A file in a process's root keeps the path that it has there. */
    if (search->opening.root && !search->root_pid)
        buffer_append_string(&path, search->opening.root);
    size_t root_length = path.length;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&path, format, arguments);
    va_end(arguments);
    cleanup_close int fd = -1;
    struct stat status;
    struct error *error = buffer_check(&path);
    if (!error)
        error = untrusted_open(buffer_string(&path) + root_length, &search->opening, &fd, &status);
    if (error)
        note_failure(search, error);
    else
        consider(search, fd, &status, buffer_string(&path));
}

static void try_kernel_link(struct search *search, const char *link)
{
    if (search->done)
        return;
    cleanup_close int fd = -1;
    struct stat status;
    struct error *error = untrusted_open_kernel_link(link, &fd, &status);
    if (!error)
        consider(search, fd, &status, search->path);
    error_destroy(error);
}

static void try_build_id(struct search *search, const char *folder, const char *ending)
{
    const struct object_request *request = &search->request;
    struct build_id_text id = format_build_id(request->build_id, request->build_id_size);
    if (request->build_id_size > 1)
        try_path(search, "%s/.build-id/%.2s/%s%s", folder, id.text, id.text + 2, ending);
}

static void enter(struct search *search, const char *root, uint32_t pid, bool given)
{
    search->opening = (struct untrusted_options){.root = root, .uid = search->request.owner};
    search->root_pid = pid;
    search->given = given;
}

/* A folder that the user keeps names in, and vouches for. */
static void enter_own_folder(struct search *search, bool given)
{
    enter(search, NULL, 0, given);
    search->opening.uid = 0;
}

/* Looks through a folder and those below it for the build id, under any name. */
static void scan_folder(struct search *search, const char *top)
{
    cleanup_vector VECTOR(char *) folders = {0};
    const struct reporter *reporter = TAKE(search->request.reporter);
    struct error *failure = TAKE(search->failure);
    size_t entries = 0;
    for (size_t i = 0; i <= folders.count && !search->done; i++) {
        const char *path = i ? folders.items[i - 1] : top;
        DIR *folder = opendir(path);
        for (struct dirent *entry; folder && !search->done && (entry = readdir(folder));) {
            if (entry->d_name[0] == '.')
                continue;
            if (entries++ >= SCAN_ENTRIES_MAX)
                break;
            char *below = NULL;
            if (entry->d_type != DT_DIR)
                try_path(search, "%s/%s", path, entry->d_name);
            else if ((below = string_printf("%s/%s", path, entry->d_name)) &&
                     !vector_push(&folders, below))
                free(below);
        }
        if (folder)
            closedir(folder);
    }
    vector_for_each (path, &folders)
        free(*path);
    error_destroy(search->failure);
    search->failure = failure;
    search->request.reporter = reporter;
}

/* LINK is the name in a debug link, or NULL. */
static void try_directories(struct search *search, const char *link)
{
    const struct object_request *request = &search->request;
    enter_own_folder(search, true);
    for (size_t i = 0; i < request->directory_count; i++) {
        const char *folder = request->directories[i];
        try_build_id(search, folder, "");
        try_build_id(search, folder, "/elf");
        if (search->path[0] == '/' && !strstr(search->path, "/../"))
            try_path(search, "%s%s", folder, search->path);
        try_path(search, "%s/%s", folder, path_base(search->path));
        try_build_id(search, folder, ".debug");
        try_path(search, "%s/%s.debug", folder, path_base(search->path));
        if (link)
            try_path(search, "%s/%s", folder, link);
    }
    for (size_t i = 0; i < request->directory_count && request->build_id_size; i++)
        scan_folder(search, request->directories[i]);
}

char *perf_cache_folder(void)
{
    const char *home = secure_getenv("HOME"), *cache = secure_getenv("PERF_BUILDID_DIR");
    return cache ? strdup(cache) : home ? string_printf("%s/.debug", home) : NULL;
}

static void try_perf_cache(struct search *search)
{
    cleanup_free char *cache = search->request.no_perf_cache ? NULL : perf_cache_folder();
    if (!cache)
        return;
    enter_own_folder(search, false);
    try_build_id(search, cache, search->needs_symbols ? "/debug" : "/elf");
    try_build_id(search, cache, search->needs_symbols ? "/elf" : "/vdso");
}

static void try_process(struct search *search)
{
    const struct object_request *request = &search->request;
    bool checked = request->inode || request->build_id_size;
    char link[96];
    snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, request->pid,
             request->start, request->end);
    enter(search, NULL, request->pid, false);
    /* The process may have put another file at that address since. */
    if (request->end && checked)
        try_kernel_link(search, link);
    snprintf(link, sizeof(link), "/proc/%u/root", request->pid);
    enter(search, link, request->pid, false);
    if (checked || !ends_with(request->path, " (deleted)"))
        try_path(search, "%s", search->path);
    /* Without privileges, this is the only way to a deleted program. */
    struct error *failure = TAKE(search->failure);
    snprintf(link, sizeof(link), "/proc/%u/exe", request->pid);
    enter(search, NULL, request->pid, false);
    if (checked)
        try_kernel_link(search, link);
    error_destroy(search->failure);
    search->failure = failure;
}

static void search_init(struct search *search, const struct object_request *request)
{
    *search = (struct search){.request = *request};
    search->request.path = request->path ? request->path : "";
    snprintf(search->path, sizeof(search->path), "%s", search->request.path);
    if (ends_with(search->path, " (deleted)"))
        search->path[strlen(search->path) - strlen(" (deleted)")] = '\0';
}

struct error *object_open(const struct object_request *request, struct object **result)
{
    struct search search;
    search_init(&search, request);
    request = &search.request;
    bool checked = request->build_id_size || request->inode || request->identity;
    bool has_path = search.path[0] && search.path[0] != '[';
    if (request->pid && has_path)
        try_process(&search);
    enter(&search, request->sysroot, 0, true);
    if (request->sysroot && has_path)
        try_path(&search, "%s", search.path);
    /* A file that is certainly right comes before one that only has the right name. */
    enter(&search, NULL, 0, false);
    if (checked && has_path)
        try_path(&search, "%s", search.path);
    try_directories(&search, NULL);
    enter(&search, NULL, 0, false);
    if (!checked && has_path && !request->sysroot && !ends_with(request->path, " (deleted)"))
        try_path(&search, "%s", search.path);
    try_perf_cache(&search);
    enter(&search, request->sysroot, 0, request->sysroot != NULL);
    try_build_id(&search, SYSTEM_DEBUG_FOLDER, ".debug");

    if (search.found) {
        error_destroy(search.failure);
        *result = search.found;
        return NULL;
    }
    return search.failure ? search.failure
                          : error_from_errno(ENOENT, "cannot open %s", search.path);
}

/* Calls TRY_ROOT in the sysroot, in the root of OBJECT's process, and in wick's own. */
static struct object *search_roots(struct search *search, const struct object *object,
                                   void (*try_root)(struct search *, const char *),
                                   const char *link)
{
    search->request.owner = object->status.st_uid;
    enter(search, search->request.sysroot, 0, true);
    if (search->request.sysroot)
        try_root(search, link);
    enter(search, NULL, 0, false);
    try_root(search, link);
    char root[32];
    snprintf(root, sizeof(root), "/proc/%u/root", object->pid);
    enter(search, root, object->pid, false);
    if (object->pid)
        try_root(search, link);
    try_perf_cache(search);
    error_destroy(search->failure);
    return search->found;
}

static int folder_length(const char *path)
{
    return (int)(path_base(path) - path);
}

static void try_debug_places(struct search *search, const char *link)
{
    const char *path = search->path;
    try_build_id(search, SYSTEM_DEBUG_FOLDER, ".debug");
    if (!link)
        return;
    if (!string_equal(link, path_base(path)))
        try_path(search, "%.*s%s", folder_length(path), path, link);
    try_path(search, "%.*s.debug/%s", folder_length(path), path, link);
    try_path(search, SYSTEM_DEBUG_FOLDER "%.*s%s", folder_length(path), path, link);
}

static void search_init_for_debug(struct search *search, const struct object_request *places,
                                  const char *path)
{
    search_init(search, &(struct object_request){.path = path,
                                                 .sysroot = places->sysroot,
                                                 .directories = places->directories,
                                                 .directory_count = places->directory_count,
                                                 .no_perf_cache = places->no_perf_cache,
                                                 .reporter = places->reporter});
}

/* A section that starts with a file's name. *REST is what follows it. */
static char *read_link(const struct object *object, const char *name, struct cursor *rest)
{
    const struct elf_section *section = elf_find_section(object, name);
    if (!section || section->size > PATH_MAX)
        return NULL;
    uint8_t *bytes = object_copy_new(object, section->offset, section->size);
    *rest = elf_cursor(object, bytes, bytes ? section->size : 0);
    cursor_string(rest);
    return (char *)bytes;
}

struct object *object_find_debug_file(const struct object *object,
                                      const struct object_request *places)
{
    struct search search;
    search_init_for_debug(&search, places, places->path ? places->path : object->path);
    search.needs_symbols = true;
    search.request.build_id = object->build_id;
    search.request.build_id_size = object->build_id_size;
    struct cursor rest = {0};
    cleanup_free char *link = read_link(object, ".gnu_debuglink", &rest);
    cursor_skip(&rest, -rest.position & 3);
    search.checksum = cursor_u32(&rest);
    search.has_checksum = link && !rest.failed && !strchr(link, '/');
    if (!search.has_checksum && !object->build_id_size)
        return NULL;
    try_directories(&search, search.has_checksum ? link : NULL);
    return search_roots(&search, object, try_debug_places, search.has_checksum ? link : NULL);
}

static void try_supplement_places(struct search *search, const char *link)
{
    try_path(search, "%.*s%s", link[0] == '/' ? 0 : folder_length(search->path), search->path,
             link);
    try_build_id(search, SYSTEM_DEBUG_FOLDER, ".debug");
}

size_t object_supplement_id(const struct object *debug, uint8_t *id)
{
    struct cursor rest = {0};
    cleanup_free char *link = debug ? read_link(debug, ".gnu_debugaltlink", &rest) : NULL;
    size_t size = MIN(cursor_left(&rest), OBJECT_BUILD_ID_MAX);
    if (size)
        memcpy(id, link + rest.position, size);
    return size;
}

struct object *object_find_supplement(const struct object *debug,
                                      const struct object_request *places)
{
    struct cursor rest = {0};
    cleanup_free char *link = read_link(debug, ".gnu_debugaltlink", &rest);
    if (!link || !cursor_left(&rest))
        return NULL;
    struct search search;
    search_init_for_debug(&search, places, link);
    search.request.build_id_size = cursor_left(&rest);
    search.request.build_id = cursor_bytes(&rest, cursor_left(&rest));
    try_directories(&search, NULL);
    /* A relative link starts from where the file really lies, not from a link to it. */
    if (debug->pid || !realpath(debug->path, search.path))
        snprintf(search.path, sizeof(search.path), "%s", debug->path);
    return search_roots(&search, debug, try_supplement_places, link);
}

/* At the path that is searched for, and beside the file NEIGHBOUR. */
static void try_split_places(struct search *search, const char *neighbour)
{
    if (search->path[0] == '/')
        try_path(search, "%s", search->path);
    try_path(search, "%.*s%s", folder_length(neighbour), neighbour, path_base(search->path));
    /* A build folder may have been moved as a whole. */
    if (search->relative_path)
        try_path(search, "%.*s%s", folder_length(neighbour), neighbour, search->relative_path);
}

static bool find_split(struct search *search, const struct object *debug, const char *neighbour)
{
    enter_own_folder(search, true);
    for (size_t i = 0; i < search->request.directory_count; i++)
        try_path(search, "%s/%s", search->request.directories[i], path_base(search->path));
    cleanup(object_destroy_pointer) struct object *found =
        search_roots(search, debug, try_split_places, neighbour);
    return found != NULL;
}

bool object_find_package(const struct object *debug, const struct object_request *places,
                         object_acceptor *accept, void *context)
{
    const char *named_after[] = {places->path, debug->path};
    for (size_t i = 0; i < ARRAY_SIZE(named_after); i++) {
        struct search search;
        if (!named_after[i] || (i && places->path && string_equal(places->path, debug->path)))
            continue;
        search_init_for_debug(&search, places, named_after[i]);
        size_t length = strlen(search.path);
        snprintf(search.path + length, sizeof(search.path) - length, ".dwp");
        search.accept = accept;
        search.accept_context = context;
        if (find_split(&search, debug, debug->path))
            return true;
    }
    return false;
}

bool object_find_split_file(const struct object *debug, const struct object_request *places,
                            const char *folder, const char *name, object_acceptor *accept,
                            void *context)
{
    struct search search;
    search_init_for_debug(&search, places, name);
    if (folder && name[0] != '/')
        snprintf(search.path, sizeof(search.path), "%s/%s", folder, name);
    search.relative_path = name[0] != '/' && strchr(name, '/') ? name : NULL;
    search.accept = accept;
    search.accept_context = context;
    return find_split(&search, debug, debug->path);
}
