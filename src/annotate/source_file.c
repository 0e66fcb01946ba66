#include "annotate/source_file.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "object/untrusted.h"
#include "symbol/source_author.h"

#include <errno.h>

enum { SOURCE_LIMIT = 64 << 20, LINE_LIMIT = 4096, TAB_WIDTH = 4 };

void source_file_deinit(struct source_file *file)
{
    buffer_deinit(&file->named);
    buffer_deinit(&file->text);
    vector_deinit(&file->starts);
    error_destroy(file->error);
    *file = (struct source_file){0};
}

/* Who wrote a path. Finding that out is slow, and needless for a file that all may read. */
struct author {
    const struct profile *profile;
    bool known;
    uid_t uid;
};

static struct error *open_source(const char *path, const char *named, struct author *author,
                                 int *fd, struct stat *status)
{
    if (!author->known) {
        struct error *error =
            untrusted_open(path, &(struct untrusted_options){.uid = ANY_USER}, fd, status);
        if (!error || error->code != ERROR_PERMISSION)
            return error;
        error_destroy(error);
        author->uid = source_author(author->profile, named);
        author->known = true;
    }
    return untrusted_open(path, &(struct untrusted_options){.uid = author->uid}, fd, status);
}

static struct error *read_source(struct source_file *file, const char *path, struct author *author)
{
    cleanup_close int fd = -1;
    struct stat status;
    TRY(open_source(path, buffer_string(&file->named), author, &fd, &status));
    if (status.st_size > SOURCE_LIMIT || !status.st_size)
        return error_create(ERROR_INPUT, "%s is %s", path, status.st_size ? "too large" : "empty");
    TRY(read_all(fd, path, SOURCE_LIMIT, &file->text));
    file->modified = timespec_nanoseconds(status.st_mtim);
    const char *text = buffer_string(&file->text), *end = text + file->text.length;
    for (const char *at = starts_with(text, "\xef\xbb\xbf") ? text + 3 : text; at < end;) {
        TRY_ALLOC(vector_push(&file->starts, (uint32_t)(at - text)));
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        at = newline ? newline + 1 : end;
    }
    file->path = path;
    return NULL;
}

void source_file_load(struct source_file *file, const char *path, const struct profile *profile)
{
    if (string_equal(buffer_string(&file->named), path))
        return;
    source_file_deinit(file);
    buffer_append_string(&file->named, path);
    const char *rest = buffer_string(&file->named);
    struct author author = {profile};
    file->error = read_source(file, rest, &author);
    while (file->error &&
           (file->error->number == ENOENT || file->error->code == ERROR_PERMISSION) &&
           (rest = strchr(rest, '/'))) {
        error_destroy(read_source(file, ++rest, &author));
        if (file->path)
            error_destroy(TAKE(file->error));
    }
}

void source_file_append_line(const struct source_file *file, uint32_t line, struct buffer *text)
{
    if (!file->path || line < 1 || line > file->starts.count)
        return;
    size_t start = text->length;
    for (const char *at = file->text.data + file->starts.items[line - 1];
         *at && *at != '\n' && text->length - start < LINE_LIMIT; at++) {
        if (*at == '\t')
            buffer_append(text, "    ", TAB_WIDTH - (text->length - start) % TAB_WIDTH);
        else if (*at != '\r')
            buffer_append_byte(text, *at);
    }
}
