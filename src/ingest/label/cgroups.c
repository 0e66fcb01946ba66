#include "ingest/label/cgroups.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"
#include "ingest/label/container.h"
#include "model/labels.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#define READ_INTERVAL (250 * MILLISECOND)
#define READ_INTERVAL_AT_FORK (10 * MILLISECOND)

enum { FILE_LIMIT = 16 << 20, MOST_CACHED = 1 << 14 };
/* The kernel's own constants, which no header has. */
enum { PF_EXITING = 4, FILEID_KERNFS = 0xfe };

/* The file's text, which may be written to and lasts until the next call. */
static char *read_text(struct cgroups *cgroups, const char *path)
{
    buffer_clear(&cgroups->text);
    error_destroy(read_file(path, FILE_LIMIT, &cgroups->text));
    buffer_append_byte(&cgroups->text, '\0');
    cgroups->handles.profile->out_of_memory |= cgroups->text.failed;
    return cgroups->text.failed ? NULL : cgroups->text.data;
}

static char *read_membership(struct cgroups *cgroups, uint32_t tid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/task/%u/cgroup", tid, tid);
    return read_text(cgroups, path);
}

/* The path of the next "HIERARCHY:CONTROLLERS:PATH" line, or NULL. */
static const char *next_path(char **rest, bool *is_v2)
{
    static const char removed[] = " (deleted)";
    char *line = strsep(rest, "\n"), *path = line ? strstr(line, ":/") : NULL;
    if (!path)
        return NULL;
    *is_v2 = starts_with(line, "0::");
    if (ends_with(path, removed))
        path[strlen(path) - strlen(removed)] = '\0';
    return path + 1;
}

struct error *cgroups_init(struct cgroups *cgroups, struct profile *profile, bool live)
{
    cgroups->live = live;
    TRY(handles_init(&cgroups->handles, profile));
    if (!live)
        return NULL;
    bool is_v2;
    for (char *rest = read_text(cgroups, "/proc/self/cgroup"); next_path(&rest, &is_v2);)
        cgroups->has_v1 |= !is_v2;
    for (char *rest = read_text(cgroups, "/proc/self/mountinfo"), *line;
         !cgroups->mount && (line = strsep(&rest, "\n"));) {
        if (!strstr(line, " - cgroup2 "))
            continue;
        for (int field = 0; field < 3; field++)
            strsep(&line, " ");
        const char *root = strsep(&line, " "), *mount = strsep(&line, " ");
        TRY_ALLOC(!mount || ((cgroups->mount_root = strdup(root[1] ? root : "")) &&
                             (cgroups->mount = strdup(mount))));
    }
    return profile_check(profile);
}

static void forget_paths(struct cgroups *cgroups)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&cgroups->paths, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&cgroups->paths);
}

void cgroups_deinit(struct cgroups *cgroups)
{
    forget_paths(cgroups);
    handles_deinit(&cgroups->handles);
    map_deinit(&cgroups->by_id);
    free(cgroups->mount);
    free(cgroups->mount_root);
    buffer_deinit(&cgroups->text);
}

static uint32_t labels_of_path(struct profile *profile, const char *path)
{
    struct cgroup_owner owner;
    cgroup_owner_of(path, &owner);
    const char *const pairs[][2] = {{LABEL_CGROUP, *path ? path : "/"},
                                    {LABEL_CONTAINER, owner.container},
                                    {LABEL_POD, owner.pod},
                                    {LABEL_SYSTEMD_UNIT, owner.unit}};
    struct label labels[ARRAY_SIZE(pairs)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (*pairs[i][1])
            labels[count++] = (struct label){.key = profile_intern_string(profile, pairs[i][0]),
                                             .text = profile_intern_string(profile, pairs[i][1])};
    return labels_intern(profile, labels, count);
}

/* Before Linux 5.5, the upper half of an id is not part of the inode number. */
static bool has_id(ino_t inode, uint64_t id)
{
    return (uint32_t)inode == (uint32_t)id;
}

/* The inode number of the cgroup v2 at PATH, or 0 if that can't be seen from here. */
static ino_t inode_of(const struct cgroups *cgroups, const char *path)
{
    char folder[PATH_MAX];
    struct stat status;
    if (!cgroups->mount || !starts_with(path, cgroups->mount_root))
        return 0;
    path += strlen(cgroups->mount_root);
    snprintf(folder, sizeof(folder), "%s%s", cgroups->mount, path);
    return !starts_with(path, "/..") && stat(folder, &status) == 0 ? status.st_ino : 0;
}

static uint32_t labels_of_folder(struct cgroups *cgroups, const char *folder)
{
    char path[PATH_MAX];
    if (!starts_with(folder, cgroups->mount))
        return 0;
    snprintf(path, sizeof(path), "%s%s", cgroups->mount_root, folder + strlen(cgroups->mount));
    return labels_of_path(cgroups->handles.profile, path);
}

static uint32_t find_by_task(struct cgroups *cgroups, uint64_t id, uint32_t tid)
{
    bool is_v2;
    const char *path;
    for (char *rest = read_membership(cgroups, tid); (path = next_path(&rest, &is_v2));)
        if (is_v2 && has_id(inode_of(cgroups, path), id))
            return labels_of_path(cgroups->handles.profile, path);
    return 0;
}

/* An id is also a file handle. False if the kernel does not say, as without privileges. */
static bool find_by_handle(struct cgroups *cgroups, uint64_t id, uint32_t *labels)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + sizeof(id)];
    } key = {.handle = {.handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS}};
    memcpy(key.room + offsetof(struct file_handle, f_handle), &id, sizeof(id));
    cleanup_close int mount = open(cgroups->mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cleanup_close int fd = open_by_handle_at(mount, &key.handle, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno == ESTALE && !(id >> 32); /* older kernels have other handles */
    char folder[PATH_MAX] = "";
    if (readlink(descriptor_path(fd).text, folder, sizeof(folder) - 1) > 0)
        *labels = labels_of_folder(cgroups, folder);
    return *labels != 0;
}

static uint32_t find_by_walking(struct cgroups *cgroups, uint64_t id)
{
    uint32_t labels = 0;
    FTS *tree = fts_open((char *[]){cgroups->mount, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (!tree)
        return 0;
    for (const FTSENT *entry; !labels && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_D && has_id(entry->fts_ino, id))
            labels = labels_of_folder(cgroups, entry->fts_path);
    fts_close(tree);
    return labels;
}

static void remember(struct cgroups *cgroups, uint64_t id, uint32_t labels)
{
    struct handles *handles = &cgroups->handles;
    /* Cgroups come and go for as long as a recording runs; those that remain are found again. */
    if (cgroups->live && cgroups->by_id.count >= MOST_CACHED) {
        size_t position = 0;
        for (const struct map_slot *slot; (slot = map_next(&cgroups->by_id, &position));)
            handles_release(handles, &(uint32_t){(uint32_t)slot->value});
        map_deinit(&cgroups->by_id);
    }
    const uint64_t *known = map_find(&cgroups->by_id, id);
    uint32_t handle = known ? (uint32_t)*known : 0;
    cleanup(error_destroy_pointer) struct error *error = handles_take(handles, &handle);
    if (error || !map_set(&cgroups->by_id, id, handle))
        handles->profile->out_of_memory = true;
    else
        handles->labels.items[handle] = labels;
}

struct error *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
    if (cgroups->live && cgroups->paths.count >= MOST_CACHED)
        forget_paths(cgroups);
    if (map_find(&cgroups->paths, id))
        return NULL;
    char *copy = strdup(path);
    if (!copy || !map_set_pointer(&cgroups->paths, id, copy)) {
        free(copy);
        return error_no_memory();
    }
    /* A sample may have come first. */
    if (map_find(&cgroups->by_id, id))
        remember(cgroups, id, labels_of_path(cgroups->handles.profile, path));
    return NULL;
}

/* The labels of the cgroup ID, which TID was in; or 0. */
static uint32_t find_by_id(struct cgroups *cgroups, uint64_t id, uint32_t tid)
{
    const uint64_t *known = map_find(&cgroups->by_id, id);
    if (known)
        return cgroups->handles.labels.items[*known];
    const char *path = map_get_pointer(&cgroups->paths, id);
    uint32_t labels = path ? labels_of_path(cgroups->handles.profile, path) : 0;
    if (!labels && cgroups->mount) {
        labels = find_by_task(cgroups, id, tid);
        if (!labels && !find_by_handle(cgroups, id, &labels))
            labels = find_by_walking(cgroups, id);
    }
    remember(cgroups, id, labels);
    return labels;
}

/* /proc shows the present, which may be later than the records. Gives 0 if it does not tell. */
static uint32_t ask_proc(struct cgroups *cgroups, uint32_t tid, uint64_t id)
{
    struct profile *profile = cgroups->handles.profile;
    uint32_t best = 0;
    bool is_v2;
    const char *path;
    for (char *rest = read_membership(cgroups, tid); (path = next_path(&rest, &is_v2));) {
        ino_t inode = is_v2 && id ? inode_of(cgroups, path) : 0;
        bool has_moved = inode && !has_id(inode, id);
        uint32_t labels = has_moved ? 0 : labels_of_path(profile, path);
        best = labels_belonging(profile, labels) >= labels_belonging(profile, best) ? labels : best;
    }
    /* cgroup v1 shows a task that is ending as in no cgroup. */
    uint64_t flags;
    bool is_void = best && cgroups->has_v1 && labels_belonging(profile, best) < IN_CONTAINER &&
                   (!read_task_stat(tid, STAT_FLAGS, &flags) || flags & PF_EXITING);
    return is_void ? 0 : best;
}

uint32_t cgroups_follow(struct cgroups *cgroups, struct cgroup_membership *membership,
                        uint32_t labels, struct cgroup_sighting sighting)
{
    const struct profile *profile = cgroups->handles.profile;
    if (sighting.id && (sighting.id != membership->id || !labels)) {
        uint32_t found = find_by_id(cgroups, sighting.id, sighting.tid);
        if (!cgroups->has_v1 || membership->id ||
            labels_belonging(profile, found) >= labels_belonging(profile, labels))
            labels = found;
        if (sighting.id != membership->id)
            *membership = (struct cgroup_membership){.id = sighting.id};
    }
    bool needs_proc = cgroups->has_v1 || !membership->id || (sighting.id && !labels);
    uint64_t interval = sighting.forks ? READ_INTERVAL_AT_FORK : READ_INTERVAL;
    if (!cgroups->live || !needs_proc ||
        (membership->read_time && sighting.time < membership->read_time + interval))
        return labels;
    membership->read_time = sighting.time;
    /* A container that the id tells of is exact, which /proc can't better. */
    if (membership->id && labels_belonging(profile, find_by_id(cgroups, membership->id,
                                                               sighting.tid)) == IN_CONTAINER)
        return labels;
    return ask_proc(cgroups, sighting.tid, membership->id) ?: labels;
}
