/* Spins under `heavy` for three quarters of the given milliseconds of CPU time, then under `light`.
 */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static long used_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void spin(long until)
{
    while (used_milliseconds() < until)
        for (unsigned long i = 0; i < 500000; i++)
            sink += i;
}

__attribute__((noinline)) static void heavy(long until)
{
    spin(until);
    sink++;
}

__attribute__((noinline)) static void light(long until)
{
    spin(until);
    sink--;
}

int main(int count, char **arguments)
{
    long milliseconds = count > 1 ? strtol(arguments[1], NULL, 10) : 200;
    long start = used_milliseconds();
    heavy(start + milliseconds * 3 / 4);
    light(start + milliseconds);
    return 0;
}
