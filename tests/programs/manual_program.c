/* The manual's program: it computes, leaks, writes and waits. As "server", it goes on for ever. */
#include "own_frames.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef WORK
#define WORK 10
#endif

void *volatile forgotten;

FRAME void parse(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds, 20000)
    STAY();
}

FRAME void remember(void)
{
    forgotten = malloc(4 << 20);
}

FRAME void on_timeout(int milliseconds)
{
    usleep(milliseconds * 1000);
    STAY();
}

int main(int argc, char **argv)
{
    int server = argc && strstr(argv[0], "server"), sink = open("/dev/null", O_WRONLY);
    do {
        parse(server ? 3 : WORK);
        remember();
        if (server)
            free(forgotten);
        on_timeout(server ? 100 : WORK / 2);
    } while (write(sink, "done", 4) == 4 && server);
    return 0;
}
