/* Counts primes by trial division: `primes LIMIT`. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_prime(unsigned long number)
{
    for (unsigned long divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    unsigned long limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, count = 0;
    for (unsigned long number = 2; number < limit; number++)
        count += is_prime(number);
    printf("%lu primes below %lu\n", count, limit);
    return 0;
}
