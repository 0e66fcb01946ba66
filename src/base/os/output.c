#include "base/os/output.h"

#include "base/cause.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "base/os/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { SPILL_SIZE = 256 << 10 };
/* With O_APPEND, a file that another program has cut short stays shorter than what was written. */
enum { FILE_FLAGS = O_RDWR | O_APPEND | O_CLOEXEC };

struct error *output_error(const char *name, int number)
{
    struct error *error = error_from_errno(number, "cannot write %s", name);
    if (number == ENOSPC || number == EDQUOT || number == EFBIG)
        return error_because(CAUSE_NO_SPACE, error);
    return number == EPIPE || number == EMFILE ? error : error_because(CAUSE_UNWRITABLE, error);
}

static struct error *cannot_write(const struct output *output, int number)
{
    return output_error(output->name, number);
}

/*
 * Whether to write through what stands at the path: a device or a pipe, or a link of our own (or
 * root's, as /dev/stdout is) that leads to one. Anything else is replaced, so that a link which
 * another user planted never redirects the write.
 */
static bool is_stream(const char *path, bool *is_link)
{
    struct stat link, target;
    if (lstat(path, &link) != 0 || stat(path, &target) != 0 || S_ISDIR(target.st_mode))
        return false;
    *is_link = S_ISLNK(link.st_mode);
    if (link.st_uid != 0 && link.st_uid != geteuid() && link.st_uid != identity_of_invoker().uid)
        return false;
    if (starts_with(path, "/dev/fd/") || starts_with(path, "/dev/std"))
        return true;
    return !S_ISREG(target.st_mode) &&
           (!S_ISLNK(link.st_mode) || link.st_uid == 0 || link.st_uid == geteuid());
}

/* To be freed. */
static char *directory_of(const char *path)
{
    size_t length = (size_t)(path_base(path) - path);
    return length ? strndup(path, length) : strdup(".");
}

bool output_folder_is_in_place(const struct output *output)
{
    cleanup_free char *directory = directory_of(output->path);
    struct stat ours, there;
    return directory && fstat(output->directory, &ours) == 0 && ours.st_nlink &&
           stat(directory, &there) == 0 && is_same_file(&ours, &there);
}

/* A file with no name leaves nothing behind if wick is killed. Naming it later takes /proc. */
static int open_nameless(int directory, mode_t mode)
{
    int fd = openat(directory, ".", FILE_FLAGS | O_TMPFILE, mode);
    if (fd >= 0 && access(descriptor_path(fd).text, F_OK) != 0)
        close_pointer(&fd);
    return fd;
}

static struct error *open_temporary(struct output *output)
{
    const char *base = path_base(output->path);
    struct stat old;
    bool exists = output->options.replaces != REPLACES_NOTHING &&
                  fstatat(output->directory, base, &old, 0) == 0;
    if (!*base || (exists && S_ISDIR(old.st_mode)))
        return cannot_write(output, EISDIR);
    if (strlen(base) > NAME_MAX)
        return cannot_write(output, ENAMETOOLONG);
    if (exists && faccessat(output->directory, base, W_OK, AT_EACCESS) != 0)
        return cannot_write(output, errno);
    if (output->options.replaces == REPLACES_OLDER) {
        output->older = openat(output->directory, base, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (output->older < 0 && errno != ENOENT)
            return cannot_write(output, errno);
    }
    cleanup_free char *name =
        string_printf(".wick-%016" PRIx64, hash_pair(clock_now(), (uint64_t)gettid()));
    TRY_ALLOC(name);
    mode_t mode = output->options.private ? 0600 : exists ? old.st_mode & 0666 : 0666;
    output->fd = open_nameless(output->directory, mode);
    output->nameless = output->fd >= 0;
    if (!output->nameless)
        output->fd = openat(output->directory, name, FILE_FLAGS | O_CREAT | O_EXCL, mode);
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

static struct error *output_init(const char *path, const struct output_options *options,
                                 struct output *output)
{
    *output = (struct output){.name = "standard output", .fd = -1, .directory = -1, .older = -1};
    if (options)
        output->options = *options;
    if (path)
        TRY_ALLOC(output->name = output->path = strdup(path));
    return NULL;
}

struct error *output_open(const char *path, const struct output_options *options,
                          struct output *output)
{
    bool is_link;
    TRY(output_init(path && !string_equal(path, "-") ? path : NULL, options, output));
    if (!output->path) {
        output->fd = STDOUT_FILENO;
        return NULL;
    }
    if (is_stream(output->path, &is_link)) {
        output->fd = open(output->path,
                          O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | (is_link ? 0 : O_NOFOLLOW));
        return output->fd < 0 ? cannot_write(output, errno) : NULL;
    }
    cleanup_free char *directory = directory_of(output->path);
    TRY_ALLOC(directory);
    output->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return output->directory < 0 ? cannot_write(output, errno) : open_temporary(output);
}

struct error *output_open_in(int directory, const char *path, const struct output_options *options,
                             struct output *output)
{
    cleanup_close int owned = directory;
    TRY(output_init(path, options, output));
    output->directory = take_fd(&owned);
    return open_temporary(output);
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
    if (output->buffer.length < SPILL_SIZE || output->fd < 0)
        return;
    write_out(output);
    reporter_progress(output->reporter, "bytes written", output->written, 0);
}

struct error *output_flush(struct output *output)
{
    write_out(output);
    return output->failure ? cannot_write(output, output->failure) : buffer_check(&output->buffer);
}

/* Whether the file that is open as FD is the one at the output's path. */
static bool is_at_path(const struct output *output, int fd)
{
    struct stat held, there;
    return fstat(fd, &held) == 0 &&
           fstatat(output->directory, path_base(output->path), &there, AT_SYMLINK_NOFOLLOW) == 0 &&
           is_same_file(&held, &there);
}

static struct error *replace(struct output *output)
{
    const char *base = path_base(output->path);
    if (output->options.keep_old) {
        cleanup_free char *old = string_printf("%s.old", base);
        TRY_ALLOC(old);
        if (renameat(output->directory, base, output->directory, old) != 0 && errno != ENOENT)
            return error_from_errno(errno, "cannot keep the older %s as %s", output->path, old);
    }
    if (renameat(output->directory, output->temporary, output->directory, base) != 0)
        return cannot_write(output, errno);
    return NULL;
}

/* Gives 0 or an errno. NFS refuses the flag, and is asked first instead. */
static int rename_to_free_name(const struct output *output, const char *base)
{
    int directory = output->directory;
    struct stat there;
    if (renameat2(directory, output->temporary, directory, base, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return errno;
    if (fstatat(directory, base, &there, AT_SYMLINK_NOFOLLOW) == 0)
        return EEXIST;
    return renameat(directory, output->temporary, directory, base) == 0 ? 0 : errno;
}

static struct error *take_free_name(struct output *output)
{
    size_t stem = strlen(output->path) - output->options.ending_length;
    int failure = rename_to_free_name(output, path_base(output->path));
    for (unsigned number = 2; failure == EEXIST; number++) {
        cleanup_free char *path =
            string_printf("%.*s-%u%s", (int)stem, output->path, number, output->path + stem);
        TRY_ALLOC(path);
        failure = rename_to_free_name(output, path_base(path));
        if (!failure) {
            free(output->path);
            output->name = output->path = TAKE(path);
        }
    }
    return failure ? cannot_write(output, failure) : NULL;
}

struct error *output_commit(struct output *output)
{
    TRY(output_flush(output));
    if (!output->temporary)
        return NULL;
    if (output->nameless && linkat(AT_FDCWD, descriptor_path(output->fd).text, output->directory,
                                   output->temporary, AT_SYMLINK_FOLLOW) != 0)
        return cannot_write(output, errno);
    output->nameless = false;
    bool replaces =
        output->options.replaces == REPLACES_ANYTHING || is_at_path(output, output->older);
    TRY(replaces ? replace(output) : take_free_name(output));
    close_pointer(&output->older);
    free(TAKE(output->temporary));
    return NULL;
}

struct error *output_start_over(struct output *output)
{
    buffer_clear(&output->buffer);
    output->written = 0;
    output->failure = 0;
    return ftruncate(output->fd, 0) == 0 ? NULL : cannot_write(output, errno);
}

void output_unlink(struct output *output)
{
    if (output->temporary && !output->nameless)
        unlinkat(output->directory, output->temporary, 0);
    free(TAKE(output->temporary));
}

void output_deinit(struct output *output)
{
    output_unlink(output);
    if (output->path) {
        close_pointer(&output->fd);
        close_pointer(&output->directory);
        close_pointer(&output->older);
    }
    free(output->path);
    buffer_deinit(&output->buffer);
    *output = (struct output){0};
}

void output_remove(struct output *output)
{
    if (output->path && is_at_path(output, output->fd))
        unlinkat(output->directory, path_base(output->path), 0);
    output_deinit(output);
}
