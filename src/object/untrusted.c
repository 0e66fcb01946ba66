#include "object/untrusted.h"

#include "base/number.h"
#include "base/os/file.h"
#include "object/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum { LINKS_MAX = 16 };

/* A path being resolved, one component at a time, so that no check can be raced. */
struct walk {
    int root, current;
    struct stat status; /* of `current` */
    char rest[2 * PATH_MAX];
    size_t position, links;
    uid_t users[LINKS_MAX + 1];
    size_t user_count;
    uid_t refused; /* the user for whom the walk failed, or 0 */
};

static void walk_deinit(struct walk *walk)
{
    close_pointer(&walk->root);
    close_pointer(&walk->current);
}

static void add_user(struct walk *walk, uid_t user)
{
    if (user != 0 && geteuid() == 0)
        walk->users[walk->user_count++] = user;
}

static bool all_users_may(struct walk *walk, mode_t permission)
{
    for (size_t i = 0; i < walk->user_count && !walk->refused; i++)
        if (!user_may(walk->users[i], permission, walk->current, &walk->status))
            walk->refused = walk->users[i];
    return !walk->refused;
}

/* Like the functions below, gives 0 or an errno. */
static int move_to(struct walk *walk, int folder, const char *name)
{
    int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno;
    close_pointer(&walk->current);
    walk->current = fd;
    return fstat(fd, &walk->status) == 0 ? 0 : errno;
}

/* Puts the target of the link at `current`, which lies in FOLDER, before the rest of the path. */
static int follow_link(struct walk *walk, int folder)
{
    if (walk->links++ == LINKS_MAX)
        return ELOOP;
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->current, "", target, sizeof(target));
    if (length <= 0)
        return length ? errno : ENOENT;
    size_t tail = strlen(walk->rest + walk->position) + 1;
    if ((size_t)length + tail > sizeof(walk->rest))
        return ENAMETOOLONG;
    memmove(walk->rest + length, walk->rest + walk->position, tail);
    memcpy(walk->rest, target, (size_t)length);
    walk->position = 0;
    add_user(walk, walk->status.st_uid);
    return move_to(walk, target[0] == '/' ? walk->root : folder, ".");
}

static bool is_at_root(const struct walk *walk)
{
    struct stat root;
    return fstat(walk->root, &root) != 0 ||
           (root.st_dev == walk->status.st_dev && root.st_ino == walk->status.st_ino);
}

static int step(struct walk *walk, bool no_link)
{
    char name[NAME_MAX + 1];
    size_t length = strcspn(walk->rest + walk->position, "/");
    if (length > NAME_MAX)
        return ENAMETOOLONG;
    memcpy(name, walk->rest + walk->position, length);
    name[length] = '\0';
    walk->position += length;
    if (!all_users_may(walk, S_IXOTH))
        return EACCES;
    if (string_equal(name, "..") && is_at_root(walk))
        return 0;
    cleanup_close int folder = take_fd(&walk->current);
    int failure = move_to(walk, folder, name);
    if (failure || !S_ISLNK(walk->status.st_mode) || (no_link && !walk->rest[walk->position]))
        return failure;
    return follow_link(walk, folder);
}

static int resolve(struct walk *walk, const char *path, const struct untrusted_options *options)
{
    static const struct untrusted_options defaults;
    options = options ? options : &defaults;
    if (strlen(path) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(walk->rest, path, strlen(path) + 1);
    add_user(walk, options->uid);
    bool rooted = options->root || options->root_fd > 0;
    walk->root = options->root_fd > 0
                     ? fcntl(options->root_fd, F_DUPFD_CLOEXEC, 0)
                     : open(options->root ? options->root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (walk->root < 0)
        return errno;
    int failure = move_to(walk, rooted || path[0] == '/' ? walk->root : AT_FDCWD, ".");
    while (!failure) {
        walk->position += strspn(walk->rest + walk->position, "/");
        if (!walk->rest[walk->position])
            break;
        failure = step(walk, options->no_link);
    }
    return failure;
}

/* Turns a descriptor that only points at a file into one that reads it. */
static struct error *reopen(int handle, const struct stat *status, const char *path,
                            const char *root, int *fd)
{
    if (!S_ISREG(status->st_mode))
        return error_create(ERROR_INPUT, "%s%s is %s", root, path,
                            S_ISLNK(status->st_mode) ? "a symbolic link" : "not a regular file");
    *fd = open(descriptor_path(handle).text, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT)
        return error_create(ERROR_UNSUPPORTED, "cannot open %s%s safely; mount /proc", root, path);
    return *fd < 0 ? error_from_errno(errno, "cannot open %s%s", root, path) : NULL;
}

/* These files may be open to all, and yet tell root more than they tell others. */
static bool is_made_by_kernel(const struct walk *walk)
{
    struct statfs system;
    return fstatfs(walk->current, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
           system.f_type == SYSFS_MAGIC;
}

struct error *untrusted_open(const char *path, const struct untrusted_options *options, int *fd,
                             struct stat *status)
{
    cleanup(walk_deinit) struct walk walk = {.root = -1, .current = -1};
    const char *root = options && options->root ? options->root : "";
    int failure = resolve(&walk, path, options);
    if (!failure && all_users_may(&walk, S_IROTH) && walk.user_count && is_made_by_kernel(&walk))
        walk.refused = walk.users[0];
    if (walk.refused == ANY_USER)
        return error_create(ERROR_PERMISSION,
                            "%s%s is left unread: any user may have chosen that path, and not all "
                            "may read it; run wick as a user who may, not as root",
                            root, path);
    if (walk.refused)
        return error_create(ERROR_PERMISSION,
                            "%s%s is left unread: user %u chose that path but may not read it",
                            root, path, (unsigned)walk.refused);
    if (failure)
        return error_from_errno(failure, "cannot open %s%s", root, path);
    *status = walk.status;
    return reopen(walk.current, status, path, root, fd);
}

int untrusted_open_folder(const char *path, const struct untrusted_options *options)
{
    cleanup(walk_deinit) struct walk walk = {.root = -1, .current = -1};
    if (resolve(&walk, path, options) || !S_ISDIR(walk.status.st_mode))
        return -1;
    return take_fd(&walk.current);
}

uid_t untrusted_author(const char *path)
{
    cleanup(walk_deinit) struct walk walk = {.root = -1, .current = -1};
    if (resolve(&walk, path, NULL))
        return ANY_USER;
    uid_t author = walk.status.st_uid;
    for (size_t i = 0; i < walk.user_count; i++)
        author = either_user(author, walk.users[i]);
    return author;
}

struct error *untrusted_open_kernel_link(const char *path, int *fd, struct stat *status)
{
    cleanup_close int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, status) != 0)
        return error_from_errno(errno, "cannot open %s", path);
    return reopen(handle, status, path, "", fd);
}

struct error *untrusted_read(const char *path, const struct untrusted_options *options,
                             size_t limit, struct buffer *contents)
{
    cleanup_close int fd = -1;
    struct stat status = {0};
    TRY(untrusted_open(path, options, &fd, &status));
    if ((uint64_t)status.st_size > limit)
        return error_create(ERROR_INPUT, "%s is larger than %s", path,
                            format_bytes((double)limit).text);
    size_t left = (size_t)status.st_size;
    TRY_ALLOC(buffer_reserve(contents, left));
    while (left) {
        ssize_t count = read(fd, contents->data + contents->length, left);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_from_errno(errno, "cannot read %s", path);
        if (count == 0)
            break;
        contents->length += (size_t)count;
        left -= (size_t)count;
    }
    return NULL;
}
