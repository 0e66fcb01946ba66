#include "base/os/file.h"

#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

static int write_until_done(int fd, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int write_all(int fd, const void *bytes, size_t length)
{
    /* A library may not change how the process takes these, so they are blocked and collected. */
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    int number = write_until_done(fd, bytes, length);
    if (number == EPIPE || number == EFBIG)
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

struct error *read_all(int fd, const char *name, size_t limit, struct buffer *contents)
{
    for (size_t start = contents->length;;) {
        TRY_ALLOC(buffer_reserve(contents, 4096));
        ssize_t got =
            read(fd, contents->data + contents->length, contents->capacity - contents->length - 1);
        if (got == 0)
            return NULL;
        if (got < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot read %s", name);
        contents->length += (size_t)MAX(got, 0);
        if (contents->length - start > limit)
            return error_create(ERROR_INPUT, "%s is larger than the limit of %s", name,
                                format_bytes((double)limit).text);
    }
}

struct error *read_file(const char *path, size_t limit, struct buffer *contents)
{
    cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return read_all(fd, path, limit, contents);
}

bool read_integer_file(const char *path, long long *value)
{
    cleanup_buffer struct buffer contents = {0};
    cleanup(error_destroy_pointer) struct error *error = read_file(path, 4096, &contents);
    const char *text = buffer_string(&contents);
    char *end;
    *value = strtoll(text, &end, 10);
    return !error && end != text;
}

struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/thread-self/fd/%d", fd);
    return path;
}
