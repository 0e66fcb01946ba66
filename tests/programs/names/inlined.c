/* Spends its time two inlined calls deep. The argument is its CPU time in milliseconds. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(unsigned long round)
{
    for (unsigned long i = 0; i < 100000; i++)
        sink = sink * 31 + round; /* the loop */
}

static inline __attribute__((always_inline)) void middle(unsigned long round)
{
    inner(round + 1); /* calls inner */
}

static __attribute__((noinline)) void outer(unsigned long round)
{
    middle(round * 3); /* calls middle */
}

int main(int count, char **arguments)
{
    long limit = count > 1 ? strtol(arguments[1], NULL, 10) : 200;
    for (unsigned long round = 0; clock() / (CLOCKS_PER_SEC / 1000) < limit; round++)
        outer(round);
    return 0;
}
