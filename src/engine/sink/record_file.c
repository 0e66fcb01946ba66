#include "engine/sink/record_file.h"

#include "base/clock.h"
#include "base/os/file.h"

#include <errno.h>

/* A file that came back at once would be in the way of an `rm -r` that is still at work. */
#define PATIENCE_WITH_REMOVAL (2 * SECOND)

enum { COPY_CHUNK = 64 << 10 };

static struct output_options options_for(const struct record_file *file,
                                         enum output_replaces replaces)
{
    return (struct output_options){
        .private = true,
        .owner = identity_of_invoker(),
        .replaces = replaces,
        .ending_length = exporter_ending_length(file->exporter, file->base),
    };
}

static struct error *open_in_folder(const struct record_file *file, bool make_folder,
                                    struct output *output)
{
    struct output_options options = options_for(file, REPLACES_NOTHING);
    const char *prefix;
    int directory = folder_open(file->folder, make_folder ? &options.owner : NULL, &prefix);
    int number = errno;
    cleanup_free char *path = string_printf("%s%s", prefix, file->base);
    if (directory >= 0 && path)
        return output_open_in(directory, path, &options, output);
    close_pointer(&directory);
    TRY_ALLOC(path);
    if (number == ENOTDIR)
        return error_create(ERROR_FAILED,
                            "cannot write %s: a link or a file has taken the place of its folder",
                            path);
    return output_error(path, number);
}

struct error *record_file_open_given(struct record_file *file, const char *path, bool keep_old)
{
    TRY_ALLOC(file->base = strdup(path_base(path)));
    struct output_options options = options_for(file, REPLACES_OLDER);
    options.keep_old = keep_old;
    return export_open_with(file->exporter, path, options, &file->output);
}

struct error *record_file_open_new(struct record_file *file, const char *base)
{
    TRY_ALLOC(file->base = strdup(base));
    return open_in_folder(file, true, &file->output);
}

void record_file_close(struct record_file *file)
{
    free(file->base);
    output_deinit(&file->output);
    output_deinit(&file->spare);
    *file = (struct record_file){file->folder, file->exporter, file->reporter, file->keeps_spare};
}

bool record_file_is_on_disk(const struct record_file *file)
{
    return file->output.path && file->output.directory >= 0;
}

bool record_file_can_be_copied(const struct record_file *file)
{
    return !file->size || file->spare.path || (record_file_is_on_disk(file) && !file->overwritten);
}

struct error *record_file_copy(const struct record_file *file, struct output *output)
{
    int fd = file->spare.path ? file->spare.fd : file->output.fd;
    struct buffer *chunk = &output->buffer;
    for (uint64_t offset = 0; offset < file->size;) {
        TRY_ALLOC(buffer_reserve(chunk, COPY_CHUNK));
        ssize_t got = pread(fd, chunk->data, MIN(COPY_CHUNK, file->size - offset), (off_t)offset);
        if (got <= 0)
            return error_from_errno(got ? errno : ENODATA, "cannot read %s", file->output.name);
        chunk->length = (size_t)got;
        offset += (uint64_t)got;
        TRY(output_flush(output));
    }
    return NULL;
}

/* Gives the file's status, having compared its size with what was written. */
static struct stat inspect(struct record_file *file)
{
    struct stat status = {0};
    if (fstat(file->output.fd, &status) != 0 || (uint64_t)status.st_size != file->size)
        file->overwritten = true;
    return status;
}

static struct error *check_source(const struct record_file *file)
{
    if (record_file_can_be_copied(file))
        return NULL;
    return error_create(ERROR_FAILED, "cannot complete %s: another program has written over it",
                        file->output.name);
}

/* False if the file has the name that it should. */
static bool say_if_renamed(const struct record_file *file)
{
    if (!record_file_is_on_disk(file) || string_equal(path_base(file->output.path), file->base))
        return false;
    reporter_notice(file->reporter,
                    "another file has taken the name %s, so this recording goes to %s", file->base,
                    file->output.name);
    return true;
}

static struct error *put_back(struct record_file *file, bool make_folder)
{
    cleanup_output struct output fresh = {0};
    TRY(check_source(file));
    TRY(open_in_folder(file, make_folder, &fresh));
    TRY(record_file_copy(file, &fresh));
    /* What was merely emptied holds nothing of anyone's. */
    if (inspect(file).st_size == 0)
        output_remove(&file->output);
    TRY(output_commit(&fresh));
    output_deinit(&file->output);
    file->output = fresh;
    fresh = (struct output){0};
    file->overwritten = false;
    file->missing_since = 0;
    if (!say_if_renamed(file))
        reporter_notice(file->reporter, "%s was removed or emptied, and has been written again",
                        file->output.name);
    return NULL;
}

struct error *record_file_restore(struct record_file *file)
{
    if (!record_file_is_on_disk(file))
        return NULL;
    struct stat ours = inspect(file), there;
    if (!file->overwritten && lstat(file->output.path, &there) == 0 && is_same_file(&ours, &there))
        return NULL;
    return put_back(file, true);
}

/* So that it would outlast a SIGKILL again. If this fails, record_file_restore will tell why. */
static void put_back_if_long_missing(struct record_file *file)
{
    if (inspect(file).st_nlink && !file->overwritten)
        return;
    uint64_t now = clock_now();
    file->missing_since = file->missing_since ?: now;
    if (now - file->missing_since < PATIENCE_WITH_REMOVAL)
        return;
    file->missing_since = now;
    error_destroy(put_back(file, false));
}

/* The spare is a precaution, so it gives way at any failure. */
static void append_to_spare(struct record_file *file, const struct buffer *bytes)
{
    cleanup(error_destroy_pointer) struct error *error = NULL;
    if (file->keeps_spare && !file->size)
        error = open_in_folder(file, false, &file->spare);
    if (file->spare.path && !error && !file->size)
        output_unlink(&file->spare);
    if (error || (file->spare.path && write_all(file->spare.fd, bytes->data, bytes->length)))
        output_deinit(&file->spare);
}

static struct error *append_on_disk(struct record_file *file, const struct buffer *bytes)
{
    int fd = file->output.fd;
    append_to_spare(file, bytes);
    inspect(file);
    if (file->overwritten)
        return check_source(file);
    int number = write_all(fd, bytes->data, bytes->length);
    if ((number == ENOSPC || number == EDQUOT) && file->spare.path) {
        output_deinit(&file->spare);
        number = ftruncate(fd, (off_t)file->size) == 0 ? write_all(fd, bytes->data, bytes->length)
                                                       : errno;
    }
    if (!number)
        return NULL;
    struct error *error = output_error(file->output.name, number);
    return file->size ? error_add_remedy(error, "what was written before is kept") : error;
}

/* A file that has no name yet must be in a folder that is still there, and still has its path. */
static struct error *follow_folder(struct record_file *file)
{
    if (!record_file_is_on_disk(file) || output_folder_is_in_place(&file->output))
        return NULL;
    output_deinit(&file->output);
    return open_in_folder(file, true, &file->output);
}

struct error *record_file_append(struct record_file *file, const struct buffer *bytes)
{
    if (!record_file_is_on_disk(file)) {
        int number = write_all(file->output.fd, bytes->data, bytes->length);
        if (number)
            return output_error(file->output.name, number);
        file->size += bytes->length;
        return NULL;
    }
    if (!file->size)
        TRY(follow_folder(file));
    TRY(append_on_disk(file, bytes));
    if (file->output.temporary) {
        TRY(output_commit(&file->output));
        say_if_renamed(file);
    }
    file->size += bytes->length;
    put_back_if_long_missing(file);
    return NULL;
}

struct error *record_file_export(struct record_file *file, const struct profile *profile,
                                 const struct export_options *options)
{
    TRY(follow_folder(file));
    TRY(export_profile(file->exporter, profile, options, &file->output));
    file->size = file->output.written;
    say_if_renamed(file);
    return NULL;
}
