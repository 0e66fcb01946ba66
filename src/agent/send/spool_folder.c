#include "agent/send/spool_folder.h"

#include "base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Failures show when the last is opened. */
static int make_folders(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : errno;
}

static bool holds_other_files(int folder, bool (*is_own)(const char *name))
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    bool other = count < 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        other |= !string_equal(name, ".") && !string_equal(name, "..") && !is_own(name);
        free(entries[i]);
    }
    free(entries);
    return other;
}

static struct error *make_private(int folder, const char *path, bool (*is_own)(const char *name))
{
    struct stat status;
    if (fstat(folder, &status) != 0 || status.st_uid != geteuid())
        return error_create(ERROR_FAILED,
                            "the spool %s is another user's; give --spool a folder of your own",
                            path);
    if (!(status.st_mode & 077))
        return NULL;
    /* Closing a folder that has some other use, such as /tmp, would do harm. */
    if (status.st_mode & S_ISVTX || holds_other_files(folder, is_own))
        return error_create(ERROR_FAILED,
                            "the spool %s is open to other users, and has another use; give "
                            "--spool a new folder",
                            path);
    return fchmod(folder, 0700) == 0 ? NULL
                                     : error_from_errno(errno, "cannot make %s private", path);
}

/* *RESULT is -1 if another agent has it. */
static struct error *open_if_free(const char *path, bool (*is_own)(const char *name), int *result)
{
    cleanup_free char *copy = strdup(path);
    TRY_ALLOC(copy);
    for (size_t length = strlen(copy); length > 1 && copy[length - 1] == '/';)
        copy[--length] = '\0';
    int number = make_folders(copy);
    cleanup_close int folder = open(copy, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return error_add_remedy(error_from_errno(number ?: errno, "cannot open the spool %s", path),
                                "give --spool a folder that you can write, and no link to one");
    TRY(make_private(folder, path, is_own));
    if (faccessat(folder, ".", W_OK, AT_EACCESS) != 0)
        return error_from_errno(errno, "cannot write the spool %s", path);
    if (flock(folder, LOCK_EX | LOCK_NB) == 0)
        *result = take_fd(&folder);
    else if (errno == EWOULDBLOCK)
        *result = -1;
    else
        return error_from_errno(errno, "cannot lock the spool %s", path);
    return NULL;
}

struct error *spool_folder_open(const char *path, bool (*is_own)(const char *name), int *result)
{
    TRY(open_if_free(path, is_own, result));
    if (*result < 0)
        return error_create(ERROR_FAILED,
                            "another agent is using the spool %s; give each a --spool of its own",
                            path);
    return NULL;
}

/* Under sudo, the variables may name the other user's folders. */
static const char *own_folder(const char *variable)
{
    const char *path = secure_getenv(variable);
    struct stat status;
    if (!path || *path != '/')
        return NULL;
    return stat(path, &status) != 0 || status.st_uid == geteuid() ? path : NULL;
}

struct error *spool_folder_open_default(uint64_t destination, bool (*is_own)(const char *name),
                                        char **path, int *result)
{
    const char *state = own_folder("XDG_STATE_HOME"), *home = own_folder("HOME");
    *result = -1;
    for (unsigned number = 1; *result < 0; number++) {
        free(*path);
        TRY_ALLOC(*path = string_printf("%s%s/wick/spool-%016" PRIx64 "-%u",
                                        state ?: home ?: "/var/lib",
                                        !state && home ? "/.local/state" : "", destination, number));
        TRY(open_if_free(*path, is_own, result));
    }
    return NULL;
}
