/* Rebuilding a profile's stacks below root frames, doing the work for each (root, stack) once. */
#pragma once

#include "model/profile.h"

/* Adds a location's frames below PARENT, and gives the id of the result. */
typedef uint32_t stack_extender(void *context, uint32_t parent, uint32_t location);

struct stack_memo {
    const struct stack *stacks;
    stack_extender *extend;
    void *context;
    /* Most stacks stand below one root only, which needs no hashing. */
    struct first_use {
        uint32_t root_plus_one, result;
    } * first_uses;
    struct map other_uses;
    u32_vector path;
    bool failed;
};

must_check struct error *stack_memo_init(struct stack_memo *memo, const struct profile *profile,
                                         stack_extender *extend, void *context);
void stack_memo_deinit(struct stack_memo *memo);

uint32_t stack_memo_make(struct stack_memo *memo, uint32_t root, uint32_t stack);

static inline uint32_t stack_memo_get(struct stack_memo *memo, uint32_t root, uint32_t stack)
{
    struct first_use use = memo->first_uses[stack];
    return likely(use.root_plus_one == root + 1) ? use.result : stack_memo_make(memo, root, stack);
}
