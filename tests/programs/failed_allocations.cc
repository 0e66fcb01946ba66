// failed_allocations [wait]: asks for memory that it can't have, and prints "FUNCTION ALLOCATED
// LEAKED" lines. Its last request is refused too; it then exits at once, or first waits for input.
#include "own_frames.h"

#include <cstdio>
#include <cstdlib>
#include <new>
#include <sys/resource.h>
#include <unistd.h>

constexpr size_t too_much = size_t{64} << 30, large = size_t{1} << 30;

static void *volatile block;

static void expect(bool truth)
{
    if (!truth)
        _exit(1);
}

extern "C" {

FRAME void refused()
{
    void *aligned = nullptr;
    expect(!(block = malloc(too_much)));
    expect(!(block = calloc(too_much / 8, 8)));
    expect(posix_memalign(&aligned, 64, too_much) != 0);
    expect(!(block = new (std::nothrow) char[too_much]));
}

FRAME void thrown()
{
    for (int i = 0; i < 100; i++) {
        try {
            block = i % 2 ? new char[too_much] : operator new(too_much);
            expect(false);
        } catch (const std::bad_alloc &) {
            STAY();
        }
    }
}

FRAME void survivor()
{
    block = malloc(30000);
    expect(!realloc(block, too_much));
}

FRAME void freed_later()
{
    block = malloc(20000);
    void *moved = realloc(block, too_much);
    free(moved ?: block);
    STAY();
}

// More than the process has ever had, as what is refused is.
FRAME void granted()
{
    expect(block = malloc(large));
    free(block);
    STAY();
}

FRAME void with_new()
{
    block = new char[5000];
}

FRAME void last()
{
    expect(!(block = malloc(too_much)));
}
}

int main(int argc, char **)
{
    const rlimit limit = {too_much / 2, too_much / 2};
    expect(setrlimit(RLIMIT_AS, &limit) == 0);
    refused();
    survivor();
    freed_later();
    granted();
    thrown();
    with_new();
    printf("survivor 30000 30000\nfreed_later 20000 0\ngranted %zu 0\nwith_new 5000 5000\n"
           "last 0 0\n",
           large);
    fflush(stdout);
    last();
    char byte;
    _exit(argc > 1 && read(0, &byte, 1) < 0);
}
