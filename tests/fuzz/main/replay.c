/* fuzz-replay TARGET FILE...: runs a fuzz target on files, with any compiler. */
#include "../fuzz.h"
#include "base/os/file.h"

int main(int argc, char **argv)
{
    fuzz_target *target = fuzz_target_named(argv[1]);
    for (int i = 2; i < argc; i++) {
        cleanup_buffer struct buffer contents = {0};
        PROMISE(succeeded(read_file(argv[i], SIZE_MAX / 2, &contents)));
        /* With no room after it, a read past the end is caught. */
        cleanup_free uint8_t *exact = malloc(MAX(contents.length, 1));
        PROMISE(exact);
        memcpy(exact, buffer_string(&contents), contents.length);
        fprintf(stderr, "%s\n", argv[i]);
        target(exact, contents.length);
    }
    return 0;
}
