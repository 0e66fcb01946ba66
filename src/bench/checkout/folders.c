#include "bench/checkout/folders.h"

#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

struct error *folder_create(const char *path)
{
    cleanup_free char *copy = string_printf("%s/", path);
    TRY_ALLOC(copy);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, 0700) != 0 && errno != EEXIST)
            return error_from_errno(errno, "cannot make the folder %s", copy);
        *slash = '/';
    }
    return NULL;
}

static FTS *open_walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
}

struct error *folder_remove(const char *path)
{
    FTS *walk = open_walk(path);
    if (!walk)
        return error_from_errno(errno, "cannot remove %s", path);
    struct error *error = NULL;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, 0700);
        else if (remove(entry->fts_path) != 0 && errno != ENOENT && !error)
            error = error_from_errno(errno, "cannot remove %s", entry->fts_path);
    }
    fts_close(walk);
    return error;
}

uint64_t folder_size(const char *path)
{
    enum { BLOCK_SIZE = 512 };
    FTS *walk = open_walk(path);
    if (!walk)
        return 0;
    uint64_t size = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            size += (uint64_t)entry->fts_statp->st_blocks * BLOCK_SIZE;
    fts_close(walk);
    return size;
}

struct error *folder_write(const char *folder, const char *name, const char *text)
{
    cleanup_free char *path = string_printf("%s/%s", folder, name);
    TRY_ALLOC(path);
    cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int failure = fd < 0 ? errno : write_all(fd, text, strlen(text));
    return failure ? error_from_errno(failure, "cannot write %s", path) : NULL;
}
