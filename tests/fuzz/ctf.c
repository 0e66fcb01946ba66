/* A CTF folder. The input is its metadata, a NUL, and a stream, of which a second CPU has half. */
#include "base/os/file.h"
#include "fuzz.h"

#include <fcntl.h>

static void put(int folder, const char *name, const uint8_t *data, size_t size)
{
    cleanup_close int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    PROMISE(fd >= 0 && write_all(fd, data, size) == 0);
}

void fuzz_ctf(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"metadata", "perf_stream_0", "perf_stream_1"};
    const char *scratch = getenv("TMPDIR");
    cleanup_free char *path = string_printf("%s/wick-ctf-XXXXXX", scratch ? scratch : "/tmp");
    PROMISE(path && mkdtemp(path));
    cleanup_close int folder = open(path, O_PATH | O_CLOEXEC);
    size_t text = strnlen((const char *)data, size), start = MIN(text + 1, size);
    put(folder, names[0], data, text);
    put(folder, names[1], data + start, size - start);
    if (size % 2)
        put(folder, names[2], data + start, (size - start) / 2);

    cleanup(input_destroy_pointer) struct input *input = NULL;
    PROMISE(succeeded(input_open(path, NULL, &input)));
    struct profile *profile = import_input(input, &ctf_importer);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        unlinkat(folder, names[i], 0);
    rmdir(path);
    exercise(profile, size);
}
