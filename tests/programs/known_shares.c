/* known_shares MILLISECONDS: spends that CPU time in the paths that exact_paths.py lists. */
#include "own_frames.h"

#include <pthread.h>
#include <stdlib.h>

static double total;

FRAME void spin(double share)
{
    FOR_MILLISECONDS(total * share, 200000)
    STAY();
}

FRAME void lex(void)
{
    spin(0.25);
    STAY();
}

FRAME void parse(void)
{
    spin(0.10);
    lex();
    STAY();
}

FRAME void render(void)
{
    spin(0.35);
    STAY();
}

FRAME void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        spin(0.30);
    STAY();
}

FRAME void *worker(void *argument)
{
    recurse(500);
    return argument;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    total = argc > 1 ? atof(argv[1]) : 1000;
    pthread_create(&thread, NULL, worker, NULL);
    parse();
    render();
    return pthread_join(thread, NULL);
}
