/* region OUTPUT: profiles one part of itself, without root, and writes any format. */
#include "check.h"

enum { COUNT = 1000000 };

static unsigned numbers[COUNT];

__attribute__((noinline)) static void fill(void)
{
    for (unsigned i = 0; i < COUNT; i++)
        numbers[i] = i * 2654435761U;
}

static int compare(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;
    return (a > b) - (a < b);
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fprintf(stderr, "usage: region OUTPUT\n");
        return 2;
    }
    wick_recording *recording;
    wick_profile *profile;
    fill();

    check(wick_record_self(NULL, &recording));
    qsort(numbers, COUNT, sizeof(numbers[0]), compare);
    check(wick_recording_stop(recording, &profile));

    print_problems(profile);
    check(wick_profile_export(profile, NULL, arguments[1], NULL));
    wick_profile_destroy(profile);
    wick_recording_destroy(recording);
    return 0;
}
