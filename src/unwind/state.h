/* What the unwinder knows of a stopped thread: some registers, and a copy of some of its stack. */
#pragma once

#include "base/vector.h"
#include "unwind/row.h"
#include "unwind/stack_gap.h"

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

struct stack_word {
    uint64_t address, value;
};

/* What a step has looked at. Given the same again, it would lead to the same caller. */
struct step_inputs {
    VECTOR(struct stack_word) words;
    uint64_t registers; /* one bit for each */
    bool incomplete;    /* it depends on something more, which is not listed */
};

struct stack_copy {
    const uint8_t *bytes;
    size_t size;
    uint64_t address; /* of the first byte */
    const struct stack_gap *gaps;
    size_t gap_count;
    uint64_t missed;            /* the last address that was wanted and is not in the copy, or 0 */
    struct step_inputs *inputs; /* where reads are noted, or NULL */
};

/* The SIZE bytes at ADDRESS, or NULL. */
static inline const uint8_t *stack_find(const struct stack_copy *stack, uint64_t address,
                                        size_t size)
{
    uint64_t position = address - stack->address, start = 0;
    for (size_t i = 0; unlikely(i < stack->gap_count); i++) {
        uint64_t end = MIN(stack->gaps[i].position, stack->size);
        if (position >= start && position <= end && size <= end - position)
            return stack->bytes + position;
        position -= stack->gaps[i].distance;
        start = end;
    }
    bool held = position >= start && position < stack->size && size <= stack->size - position;
    return likely(held) ? stack->bytes + position : NULL;
}

/* SIZE is at most 8. */
static inline bool stack_read(struct stack_copy *stack, uint64_t address, size_t size,
                              uint64_t *value)
{
    struct step_inputs *inputs = stack->inputs;
    const uint8_t *bytes = stack_find(stack, address, size);
    if (unlikely(!bytes)) {
        stack->missed = address;
        if (inputs)
            inputs->incomplete = true;
        return false;
    }
    *value = 0;
    memcpy(value, bytes, size);
    if (inputs && unlikely(size != sizeof(*value) ||
                           !vector_push(&inputs->words, (struct stack_word){address, *value})))
        inputs->incomplete = true;
    return true;
}

/* As register_known, for a register whose value the step goes on to use. */
static inline bool register_wanted(const struct register_set *registers, uint64_t number,
                                   struct stack_copy *stack)
{
    if (stack->inputs && number < REGISTER_COUNT)
        stack->inputs->registers |= UINT64_C(1) << number;
    return register_known(registers, number);
}
