/* Spends a fifth of a second of CPU time on one line. */
#include <time.h>

int main(void)
{
    /* clang-format off */
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 2000000; i++) {} /* the busy line */
    /* clang-format on */
    return 0;
}
