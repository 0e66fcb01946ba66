/* deep_spinner DEPTH: says that it is ready, and spins that many frames of 176 bytes deep. */
#include "own_frames.h"

#include <stdio.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(misc-no-recursion): it makes the stack that is measured */
FRAME void descend(long depth)
{
    volatile char frame[160] = {0};
    if (depth > 1) {
        descend(depth - 1);
    } else {
        puts("ready");
        while (!fflush(stdout))
            for (long i = 0; i < 10000000; i++)
                frame[0]++;
    }
    frame[1] = frame[0];
}

int main(int argc, char **argv)
{
    enum { FRAMES_TO_MAIN = 4 };
    descend((argc > 1 ? strtol(argv[1], NULL, 10) : 5) - FRAMES_TO_MAIN);
    STAY();
    return 0;
}
