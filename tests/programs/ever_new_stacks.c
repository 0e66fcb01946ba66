/* ever_new_stacks MILLISECONDS: computes at the end of deep call paths that never repeat. */
#include "own_frames.h"

#include <stdlib.h>

static inline __attribute__((always_inline)) void descend(int depth);

FRAME void go_left(int depth)
{
    descend(depth);
    STAY();
}

FRAME void go_right(int depth)
{
    descend(depth);
    STAY();
}

static inline __attribute__((always_inline)) void descend(int depth)
{
    if (depth) {
        (random() & 1 ? go_left : go_right)(depth - 1);
        return;
    }
    for (volatile int i = 0; i < 20000; i++)
        ;
}

int main(int argc, char **argv)
{
    double milliseconds = argc > 1 ? atof(argv[1]) : 0;
    FOR_MILLISECONDS(milliseconds, 10)
    descend(700);
    return 0;
}
