/*
 * Spins in a function called NAME, whose frame has FRAME_BYTES. As a library it is a plugin of
 * hard_places; as a program it takes MILLISECONDS and prints its pid.
 */
#include "own_frames.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 8
#endif

FRAME void NAME(double milliseconds)
{
    volatile char frame[FRAME_BYTES];
    FOR_MILLISECONDS(milliseconds, 200000)
    frame[0] = 0;
}

void (*const enter)(double) = NAME;

int main(int argc, char **argv)
{
    NAME(argc > 1 ? atof(argv[1]) : 0);
    printf("%d\n", getpid());
    return 0;
}
