/* One hot loop in an inlined function, reached through a call, a pointer and the PLT. */
#include <stdlib.h>
#include <string.h>

#ifndef STEP
#define STEP 7
#endif

static inline __attribute__((always_inline)) unsigned long stir(unsigned long value)
{
    for (unsigned long i = 1; i < 20000; i++)
        value = value * STEP + value / i; /* the hot line */
    return value;
}

__attribute__((noinline)) unsigned long churn(unsigned long value)
{
    return stir(value | 1) + 3; /* where it is inlined */
}

__attribute__((noinline)) unsigned long never_runs(const char *text)
{
    return strlen(text) + 5;
}

int main(int count, char **words)
{
    volatile unsigned long sum = 0;
    for (long rounds = strtol(words[count - 1], NULL, 10); rounds; rounds--)
        sum += churn(sum); /* the call */
    return count > 5 ? (int)never_runs(words[1]) + 1 : 0;
}
