#include "base/os/output.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { SPILL_SIZE = 256 << 10 };

static struct error *cannot_write(const struct output *output, int number)
{
    struct error *error = error_from_errno(number, "cannot write %s", output->name);
    if (number == ENOSPC || number == EDQUOT || number == EFBIG)
        return error_add_remedy(error, "free some space, or choose another place with -o");
    return number == EPIPE || number == EMFILE
               ? error
               : error_add_remedy(error, "choose another place with -o");
}

/*
 * Whether to write through what stands at the path: a device or a pipe, or a link of our own (or
 * root's, as /dev/stdout is) that leads to one. Anything else is replaced, so that a link which
 * another user planted never redirects the write.
 */
static bool is_stream(const char *path)
{
    struct stat link, target;
    if (lstat(path, &link) != 0 || stat(path, &target) != 0 || S_ISDIR(target.st_mode))
        return false;
    if (link.st_uid != 0 && link.st_uid != geteuid() && link.st_uid != identity_of_invoker().uid)
        return false;
    if (starts_with(path, "/dev/fd/") || starts_with(path, "/dev/std"))
        return true;
    return !S_ISREG(target.st_mode) &&
           (!S_ISLNK(link.st_mode) || link.st_uid == 0 || link.st_uid == geteuid());
}

static int open_directory_of(const char *path)
{
    size_t length = (size_t)(path_base(path) - path);
    cleanup_free char *directory = length ? strndup(path, length) : strdup(".");
    return directory ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* A file with no name leaves nothing behind if wick is killed. Naming it later takes /proc. */
static int open_nameless(int directory, mode_t mode)
{
    int fd = openat(directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (fd >= 0 && access(descriptor_path(fd).text, F_OK) != 0)
        close_pointer(&fd);
    return fd;
}

static struct error *open_temporary(struct output *output)
{
    const char *base = path_base(output->path);
    output->directory = open_directory_of(output->path);
    if (output->directory < 0)
        return cannot_write(output, errno);
    struct stat old;
    bool exists = fstatat(output->directory, base, &old, 0) == 0;
    if (!*base || (exists && S_ISDIR(old.st_mode)))
        return cannot_write(output, EISDIR);
    if (strlen(base) > NAME_MAX)
        return cannot_write(output, ENAMETOOLONG);
    if (exists && faccessat(output->directory, base, W_OK, AT_EACCESS) != 0)
        return cannot_write(output, errno);
    cleanup_free char *name =
        string_printf(".wick-%016" PRIx64, hash_pair(clock_now(), (uint64_t)gettid()));
    TRY_ALLOC(name);
    mode_t mode = output->options.private ? 0600 : exists ? old.st_mode & 0666 : 0666;
    output->fd = open_nameless(output->directory, mode);
    output->nameless = output->fd >= 0;
    if (!output->nameless)
        output->fd = openat(output->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (output->fd < 0)
        return cannot_write(output, errno);
    output->temporary = TAKE(name);
    /* A full disk shows now, before the work, where the file system can tell. */
    if (fallocate(output->fd, FALLOC_FL_KEEP_SIZE, 0, 1) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return cannot_write(output, errno);
    const struct identity *owner = &output->options.owner;
    /* Some file systems, such as FAT, have no owners to set. */
    if (owner->differs && fchown(output->fd, owner->uid, owner->gid) != 0 && errno != EPERM)
        return cannot_write(output, errno);
    return NULL;
}

struct error *output_open(const char *path, const struct output_options *options,
                          struct output *output)
{
    *output = (struct output){.name = "standard output", .fd = -1, .directory = -1};
    if (options)
        output->options = *options;
    if (!path || string_equal(path, "-")) {
        output->fd = STDOUT_FILENO;
        return NULL;
    }
    TRY_ALLOC(output->path = strdup(path));
    output->name = output->path;
    if (!is_stream(path))
        return open_temporary(output);
    output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return output->fd < 0 ? cannot_write(output, errno) : NULL;
}

static void write_out(struct output *output)
{
    if (!output->failure && !output->buffer.failed)
        output->failure = write_all(output->fd, output->buffer.data, output->buffer.length);
    if (!output->failure)
        output->written += output->buffer.length;
    buffer_clear(&output->buffer);
}

void output_spill(struct output *output)
{
    if (output->buffer.length < SPILL_SIZE)
        return;
    write_out(output);
    reporter_progress(output->reporter, "bytes written", output->written, 0);
}

struct error *output_flush(struct output *output)
{
    write_out(output);
    return output->failure ? cannot_write(output, output->failure) : buffer_check(&output->buffer);
}

struct error *output_commit(struct output *output)
{
    TRY(output_flush(output));
    if (!output->temporary)
        return NULL;
    const char *base = path_base(output->path);
    if (output->nameless && linkat(AT_FDCWD, descriptor_path(output->fd).text, output->directory,
                                   output->temporary, AT_SYMLINK_FOLLOW) != 0)
        return cannot_write(output, errno);
    output->nameless = false;
    if (output->options.keep_old) {
        cleanup_free char *old = string_printf("%s.old", base);
        TRY_ALLOC(old);
        if (renameat(output->directory, base, output->directory, old) != 0 && errno != ENOENT)
            return error_from_errno(errno, "cannot keep the older %s as %s", output->path, old);
    }
    if (renameat(output->directory, output->temporary, output->directory, base) != 0)
        return cannot_write(output, errno);
    free(TAKE(output->temporary));
    return NULL;
}

void output_deinit(struct output *output)
{
    if (output->temporary && !output->nameless)
        unlinkat(output->directory, output->temporary, 0);
    if (output->path) {
        close_pointer(&output->fd);
        close_pointer(&output->directory);
    }
    free(output->temporary);
    free(output->path);
    buffer_deinit(&output->buffer);
    *output = (struct output){0};
}

void output_remove(struct output *output)
{
    struct stat ours, there;
    if (output->path && output->directory >= 0 && fstat(output->fd, &ours) == 0 &&
        fstatat(output->directory, path_base(output->path), &there, AT_SYMLINK_NOFOLLOW) == 0 &&
        ours.st_dev == there.st_dev && ours.st_ino == there.st_ino)
        unlinkat(output->directory, path_base(output->path), 0);
    output_deinit(output);
}
