/* Three functions whose work is set when it is compiled, in units of 100,000 steps. */
#include <stdint.h>

#ifndef PARSE
#define PARSE 100
#endif
#ifndef EMIT
#define EMIT 100
#endif
#ifndef HASH
#define HASH 0
#endif

static volatile uint64_t result;

/* Each step waits for the one before, so the time does not depend on where the code lies. */
#define STAGE(name, units, factor)                                                                 \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        uint64_t state = result;                                                                   \
        for (long step = 0; step < (units)*100000L; step++)                                        \
            state = (state ^ state >> 7) * (factor);                                               \
        result = state + 1;                                                                        \
    }

STAGE(parse, PARSE, 0x9e3779b97f4a7c15)
STAGE(emit, EMIT, 0x2545f4914f6cdd1d)
STAGE(hash, HASH, 0x5851f42d4c957f2d)

int main(void)
{
    parse();
    emit();
    if (HASH)
        hash();
    return 0;
}
