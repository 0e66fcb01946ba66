/* Finds the longest Collatz chain that starts below a limit: `collatz LIMIT`. */
#include <stdio.h>
#include <stdlib.h>

static unsigned chain_length(unsigned long long number)
{
    unsigned length = 1;
    for (; number > 1; length++)
        number = number % 2 ? 3 * number + 1 : number / 2;
    return length;
}

int main(int argc, char **argv)
{
    unsigned long limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    unsigned longest = 0;
    for (unsigned long start = 1; start < limit; start++) {
        unsigned length = chain_length(start);
        longest = length > longest ? length : longest;
    }
    printf("the longest chain has %u numbers\n", longest);
    return 0;
}
