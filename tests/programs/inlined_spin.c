/* Spends its time in an inlined function and in a system call, for as many rounds as it is told. */
#include <stdlib.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void inner(volatile unsigned long *sum)
{
    for (unsigned long i = 0; i < 300000; i++)
        *sum += i;
}

static __attribute__((noinline)) void outer(void)
{
    volatile unsigned long sum = 0;
    inner(&sum);
    for (int i = 0; i < 1000; i++)
        sum += (unsigned long)getppid();
}

int main(int count, char **words)
{
    for (long rounds = count > 1 ? strtol(words[1], NULL, 10) : 0; rounds; rounds--)
        outer();
    return 0;
}
