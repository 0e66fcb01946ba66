/* What the unwinder knows of a stopped thread: some registers, and a copy of some of its stack. */
#pragma once

#include "base/vector.h"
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
    uint64_t address;
    uint64_t missed;            /* the last address that was wanted and is not in the copy, or 0 */
    struct step_inputs *inputs; /* where reads are noted, or NULL */
};

static inline bool stack_holds(const struct stack_copy *stack, uint64_t address, size_t size)
{
    uint64_t offset = address - stack->address;
    return offset <= stack->size && size <= stack->size - offset;
}

/* SIZE is at most 8. */
static inline bool stack_read(struct stack_copy *stack, uint64_t address, size_t size,
                              uint64_t *value)
{
    struct step_inputs *inputs = stack->inputs;
    if (unlikely(!stack_holds(stack, address, size))) {
        stack->missed = address;
        if (inputs)
            inputs->incomplete = true;
        return false;
    }
    *value = 0;
    memcpy(value, stack->bytes + (address - stack->address), size);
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
