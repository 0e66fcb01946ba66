/* What the unwinder knows of a stopped thread: some registers, and a copy of some of its stack. */
#pragma once

#include "unwind/row.h"

struct register_set {
    uint64_t values[REGISTER_COUNT];
    uint64_t valid; /* one bit for each */
};

static inline bool register_known(const struct register_set *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->valid >> number & 1);
}

static inline bool register_equals(const struct register_set *registers, unsigned number,
                                   uint64_t value)
{
    return register_known(registers, number) && registers->values[number] == value;
}

static inline void register_assign(struct register_set *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->valid |= UINT64_C(1) << number;
}

static inline void register_forget(struct register_set *registers, unsigned number)
{
    registers->valid &= ~(UINT64_C(1) << number);
}

struct stack_copy {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    uint64_t missed; /* the last address that was wanted and is not in the copy, or 0 */
};

/* SIZE is at most 8. */
static inline bool stack_read(struct stack_copy *stack, uint64_t address, size_t size,
                              uint64_t *value)
{
    uint64_t offset = address - stack->address;
    if (unlikely(offset > stack->size || size > stack->size - offset)) {
        stack->missed = address;
        return false;
    }
    *value = 0;
    memcpy(value, stack->bytes + offset, size);
    return true;
}
