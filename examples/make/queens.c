/* Counts the ways to place N queens on a board of N by N: `queens N`. */
#include <stdio.h>
#include <stdlib.h>

/* Each mask has a bit for each square of this row that a queen above attacks along that line. */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each row */
static unsigned long place_queens(unsigned row, unsigned down, unsigned left, unsigned right)
{
    unsigned long ways = down == row;
    for (unsigned open = row & ~(down | left | right); open; open &= open - 1) {
        unsigned square = open & -open;
        ways += place_queens(row, down | square, (left | square) << 1, (right | square) >> 1);
    }
    return ways;
}

int main(int argc, char **argv)
{
    unsigned long size = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (size < 1 || size > 31) {
        fputs("usage: queens N, from 1 to 31\n", stderr);
        return 2;
    }
    printf("%lu ways\n", place_queens((1U << size) - 1, 0, 0, 0));
    return 0;
}
