/* The instruction sets that can be decoded. */
#include "machine/instruction.h"

#include <elf.h>

const struct instruction_set *instruction_set_find(unsigned machine)
{
    return machine == EM_X86_64    ? &instructions_x86_64
           : machine == EM_AARCH64 ? &instructions_aarch64
                                   : NULL;
}
