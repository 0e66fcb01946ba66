#include "base/os/folder.h"

#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>

enum { FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC };

static const char *given_path(const struct folder *folder)
{
    return *folder->given ? folder->given : ".";
}

int folder_init(struct folder *folder, const char *path)
{
    *folder = (struct folder){strndup(path, (size_t)(path_base(path) - path))};
    if (!folder->given || stat(given_path(folder), &folder->status) != 0)
        return errno;
    cleanup_free char *real = realpath(given_path(folder), NULL);
    if (real)
        folder->real = string_printf("%s/", real);
    return 0;
}

void folder_deinit(struct folder *folder)
{
    free(TAKE(folder->given));
    free(TAKE(folder->real));
}

/* Made as its owner and not given away afterwards, when another folder may have taken its name. */
static void make_folder(int parent, const char *name, const struct identity *maker)
{
    if (maker->differs) {
        gid_t gid = (gid_t)setfsgid(maker->gid);
        uid_t uid = (uid_t)setfsuid(maker->uid);
        mkdirat(parent, name, 0777);
        setfsuid(uid);
        setfsgid(gid);
    }
    mkdirat(parent, name, 0777);
}

static int open_without_links(const char *path, const struct identity *maker)
{
    cleanup_free char *names = strdup(path);
    int fd = names ? open("/", FOLDER_FLAGS) : -1;
    for (char *rest = names, *name; fd >= 0 && (name = strtok_r(rest, "/", &rest));) {
        int parent = fd;
        fd = openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
        if (fd < 0 && errno == ENOENT && maker) {
            make_folder(parent, name, maker);
            fd = openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
        }
        close(parent);
    }
    return fd;
}

int folder_open(const struct folder *folder, const struct identity *maker, const char **prefix)
{
    struct stat given, found;
    *prefix = folder->given;
    int fd = open(given_path(folder), FOLDER_FLAGS);
    if (!folder->real && fd < 0)
        return -1;
    if (fd >= 0 && fstat(fd, &found) == 0 && found.st_nlink &&
        is_same_file(&found, &folder->status))
        return fd;
    close_pointer(&fd);
    errno = ENOENT;
    fd = folder->real ? open_without_links(folder->real, maker) : -1;
    if (fd >= 0 && (stat(given_path(folder), &given) != 0 || fstat(fd, &found) != 0 ||
                    !is_same_file(&given, &found)))
        *prefix = folder->real;
    return fd;
}
