/*
 * The text of machine instructions, for either processor on any machine. src/machine says where an
 * instruction ends and Capstone words it, in AT&T syntax for x86-64. The extensions that Capstone 4
 * lacks or gets wrong are worded by the tables beside this file.
 */
#pragma once

#include "base/buffer.h"
#include "machine/instruction.h"

struct disassembler;

/* MACHINE is ELF's number for the processor. */
must_check struct error *disassembler_create(unsigned machine, struct disassembler **result);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_DESTROY_POINTER(disassembler)

/*
 * Appends the instruction that starts the SIZE bytes of CODE, which lie at ADDRESS. A direct jump's
 * or call's text ends with its target, in bare hexadecimal. False if the instruction is not known:
 * the text then gives its bytes. Either way its `length` is at least 1 and at most SIZE.
 */
bool disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
                 uint64_t address, struct instruction *instruction, struct buffer *text);

static inline bool instruction_has_target(const struct instruction *instruction)
{
    return instruction_jumps_directly(instruction) ||
           (instruction->flow == FLOW_CALL && !instruction->is_indirect);
}
