#include "bench/checkout/incremental.h"

#include "base/clock.h"
#include "bench/checkout/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { CLOCK_POLL_MILLISECONDS = 5 };

/* Where the folder waits between builds. A rename leaves its files as git and make knew them. */
static char *kept_path(const char *built_at)
{
    return string_printf("%s.kept", built_at);
}

static struct error *touch(const char *path, uint64_t *time)
{
    struct stat status;
    if (utimensat(AT_FDCWD, path, NULL, 0) != 0 || stat(path, &status) != 0)
        return error_from_errno(errno, "cannot touch %s", path);
    *time = timespec_nanoseconds(status.st_mtim);
    return NULL;
}

/* make would miss a changed file that has the same time as the object that was built before it. */
static struct error *await_later_time(const struct runner *runner, const char *path)
{
    uint64_t first = 0, now = 0;
    TRY(touch(path, &first));
    do {
        TRY(runner_pause(runner, CLOCK_POLL_MILLISECONDS));
        TRY(touch(path, &now));
    } while (now == first);
    return NULL;
}

struct error *incremental_begin(struct cache *cache, const struct runner *runner,
                                struct cache_key folder, bool reuse, bool *reused)
{
    cleanup_free char *built_at = cache_checkout_path(cache, folder);
    cleanup_free char *kept = built_at ? kept_path(built_at) : NULL;
    TRY_ALLOC(kept);
    bool finished = cache_withdraw(cache, folder);
    TRY(folder_remove(built_at));
    *reused = reuse && finished && rename(kept, built_at) == 0;
    return *reused ? await_later_time(runner, built_at) : cache_begin(cache, folder);
}

struct error *incremental_copy(const struct runner *runner, const char *built_at,
                               const char *checkout)
{
    cleanup_free char *kept = kept_path(built_at);
    TRY_ALLOC(kept);
    struct job job = {.command = (const char *const[]){"cp", "-a", ".", checkout, NULL},
                      .directory = kept};
    struct job_result result;
    TRY(runner_run(runner, &job, &result));
    if (!result.status)
        return NULL;
    /* It is no fault of the commit's, so a history must not pass it over. */
    struct error *error = job_failure("cp", &result);
    error->code = ERROR_SYSTEM;
    return error_wrap(error, "cannot copy the build to %s", checkout);
}

struct error *incremental_end(struct cache *cache, struct cache_key folder)
{
    cleanup_free char *built_at = cache_checkout_path(cache, folder);
    cleanup_free char *kept = built_at ? kept_path(built_at) : NULL;
    TRY_ALLOC(kept);
    if (rename(built_at, kept) != 0)
        return error_from_errno(errno, "cannot rename %s", built_at);
    return cache_finish(cache, folder);
}

struct error *incremental_link(const char *built_at, const char *checkout)
{
    if (!built_at)
        return NULL;
    cleanup_free char *entry = strndup(built_at, (size_t)(path_base(built_at) - built_at));
    TRY_ALLOC(entry);
    TRY(folder_create(entry));
    TRY(folder_remove(built_at));
    return symlink(checkout, built_at) == 0 ? NULL
                                            : error_from_errno(errno, "cannot make %s", built_at);
}
