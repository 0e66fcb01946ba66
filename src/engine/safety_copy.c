#include "engine/safety_copy.h"

#include "engine/export.h"

#include <sys/stat.h>

/* What an earlier, killed recording left is never replaced. */
static char *unused_path(const char *beside)
{
    char *path = string_printf("%s.unfinished.wick", beside);
    struct stat status;
    for (unsigned number = 2; path && lstat(path, &status) == 0; number++) {
        free(path);
        path = string_printf("%s.unfinished-%u.wick", beside, number);
    }
    return path;
}

static struct error *open_stream(struct safety_copy *copy, const char *beside)
{
    cleanup_free char *path = unused_path(beside);
    TRY_ALLOC(path);
    TRY(export_open(exporter_named("wick"), path, &copy->output));
    return wick_writer_create(&copy->output, &copy->writer);
}

/* Removing it gives a full disk's last room to the real outputs. */
static void give_up_on(struct safety_copy *copy, struct error *error)
{
    if (!error)
        return;
    reporter_notice(copy->reporter, "if wick is killed, this recording will be lost: %s",
                    error->message);
    error_destroy(error);
    safety_copy_remove(copy);
}

void safety_copy_open(struct safety_copy *copy, const char *beside, const struct reporter *reporter)
{
    *copy = (struct safety_copy){reporter};
    give_up_on(copy, open_stream(copy, beside));
}

void safety_copy_update(struct safety_copy *copy, const struct profile *profile)
{
    if (copy->writer)
        give_up_on(copy, wick_writer_update(copy->writer, profile) ?: output_commit(&copy->output));
}

void safety_copy_remove(struct safety_copy *copy)
{
    wick_writer_destroy(TAKE(copy->writer));
    output_remove(&copy->output);
}
