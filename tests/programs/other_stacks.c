/*
 * other_stacks MILLISECONDS: spends that time on a signal stack, and again on a fibre's. With a
 * second argument, the signal stack has SS_AUTODISARM.
 */
#include "own_frames.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 16 };

static double milliseconds;

FRAME void spin(void)
{
    FOR_MILLISECONDS(milliseconds, 200000)
    STAY();
}

FRAME void on_signal_stack(int signal)
{
    (void)signal;
    spin();
    STAY();
}

FRAME void on_fibre(void)
{
    spin();
    STAY();
}

FRAME void interrupted(void)
{
    raise(SIGUSR1);
    STAY();
}

int main(int argc, char **argv)
{
    static ucontext_t original, fibre;
    static stack_t stack = {.ss_size = STACK_SIZE};
    milliseconds = argc > 1 ? atof(argv[1]) : 100;
    stack.ss_sp = malloc(STACK_SIZE);
    stack.ss_flags = argc > 2 ? INT_MIN : 0;
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal_stack, .sa_flags = SA_ONSTACK},
              NULL);
    interrupted();

    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    fibre.uc_link = &original;
    makecontext(&fibre, on_fibre, 0);
    return swapcontext(&original, &fibre);
}
