/* known_growth MODE: most modes take about 100 MB. It also builds without the kernel's headers. */
#include "own_frames.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 100 << 20, ROUNDS = 2000 };

static void *volatile block;

FRAME static void touch(void *memory, size_t size)
{
    memset(memory, 1, size);
}

/* 40,000 bytes are asked for, and 3,000 kept. */
FRAME static void each_function(void)
{
    void *aligned;
    for (int i = 0; i < 10; i++) {
        free(block = calloc(10, 100));
        free(block = realloc(malloc(200), 800));
        free(block = aligned_alloc(64, 640));
        if (posix_memalign(&aligned, 16, 1060) == 0)
            free(block = aligned);
        block = NULL;
        block = realloc(block, 300);
    }
}

/* Each call has a large stack of its own, which fills the buffer of a reader that stalls. */
FRAME static void from_large_frame(int round)
{
    volatile char frame[200000 + 16 * round];
    frame[0] = 0;
    touch(malloc(SIZE / ROUNDS), SIZE / ROUNDS);
    frame[1] = 0;
}

/* A filter that kills for uretprobe, as one does that is older than that system call. */
static void confine(void)
{
    enum { LOAD = 0x20, IF_EQUAL = 0x15, RETURN = 6, FILTER = 2 };
    struct {
        unsigned short code;
        unsigned char yes, no;
        unsigned value;
    } steps[] = {
        {LOAD}, {IF_EQUAL, 0, 1, 335}, {RETURN, 0, 0, 0x80000000}, {RETURN, 0, 0, 0x7fff0000}};
    if (prctl(PR_SET_SECCOMP, FILTER, (unsigned long[]){4, (unsigned long)steps}) != 0)
        abort();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "mmap") == 0 || strcmp(mode, "churn") == 0)
        touch(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), SIZE);
    for (int i = 0; i < 100 && strcmp(mode, "churn") == 0; i++)
        free(block = malloc(SIZE / 100));
    for (int i = 0; i < 100 && strcmp(mode, "malloc") == 0; i++)
        touch(malloc(SIZE / 100), SIZE / 100);
    for (int i = 0; i < SIZE / 8192 && strcmp(mode, "aligned") == 0; i++)
        touch(aligned_alloc(4096, 16), 16);
    if (strcmp(mode, "fork") == 0) {
        block = malloc(SIZE);
        if (fork() == 0)
            touch(block, SIZE);
        wait(NULL);
    }
    for (int i = 0; i < ROUNDS && strcmp(mode, "deep") == 0; i++)
        from_large_frame(i);
    if (strcmp(mode, "huge") == 0)
        block = malloc((size_t)500 << 30);
    if (strcmp(mode, "seccomp") == 0)
        confine();
    each_function();
    return 0;
}
