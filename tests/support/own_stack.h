/* Samples of real threads, made without the kernel's help. */
#pragma once

#include "ingest/ingest.h"

#include <sys/types.h>

/* A sample of event 0, and all that it points to. */
struct taken_sample {
    struct record record;
    struct user_registers registers;
    uint8_t stack[1 << 17];
};

/* EM_X86_64 or EM_AARCH64. */
unsigned own_machine(void);
/* The stack pointer's DWARF number. */
unsigned own_stack_pointer(void);

/* Samples the calling thread, as it stands inside this function. */
void sample_self(struct taken_sample *sample);
/* Samples a thread that is stopped under ptrace. */
void sample_traced(pid_t pid, pid_t tid, struct taken_sample *sample);
