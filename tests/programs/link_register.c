/* link_register MILLISECONDS: spends that CPU time, twice, in aarch64 functions with no frame. */
#include "own_frames.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

static double milliseconds;
static volatile sig_atomic_t handled;

void leaf_without_rows(long rounds);
__asm__(".text\n.type leaf_without_rows, %function\nleaf_without_rows:\n"
        "1: subs x0, x0, 1\nb.ne 1b\nret\n.size leaf_without_rows, . - leaf_without_rows");

FRAME void leaf(long rounds)
{
    while (rounds--)
        STAY();
}

FRAME void calls_leaves(void)
{
    FOR_MILLISECONDS(milliseconds, 1)
    {
        leaf(200000);
        leaf_without_rows(200000);
    }
}

FRAME void outer_handler(int signal)
{
    FOR_MILLISECONDS(milliseconds, 1)
    leaf(200000);
    handled = signal;
}

/* Its return address survives only in the signal frame. */
FRAME void interrupted_leaf(void)
{
    while (!handled)
        continue;
}

FRAME void waits_for_signal(void)
{
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = outer_handler}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    interrupted_leaf();
    STAY();
}

int main(int argc, char **argv)
{
    milliseconds = argc > 1 ? atof(argv[1]) : 0;
    calls_leaves();
    waits_for_signal();
    return EXIT_SUCCESS;
}
