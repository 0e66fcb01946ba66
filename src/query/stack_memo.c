#include "query/stack_memo.h"

struct error *stack_memo_init(struct stack_memo *memo, const struct profile *profile,
                              stack_extender *extend, void *context)
{
    *memo = (struct stack_memo){profile->stacks.items, extend, context};
    TRY_ALLOC(memo->first_uses =
                  array_create_dense(profile->stacks.count, sizeof(*memo->first_uses)));
    return NULL;
}

void stack_memo_deinit(struct stack_memo *memo)
{
    free(memo->first_uses);
    map_deinit(&memo->other_uses);
    vector_deinit(&memo->path);
}

static bool recall(const struct stack_memo *memo, uint32_t root, uint32_t stack, uint32_t *result)
{
    struct first_use use = memo->first_uses[stack];
    const uint64_t *other = NULL;
    if (use.root_plus_one == root + 1)
        *result = use.result;
    else if (use.root_plus_one && (other = map_find(&memo->other_uses, pack_pair(root, stack))))
        *result = (uint32_t)*other;
    else
        return false;
    return true;
}

uint32_t stack_memo_make(struct stack_memo *memo, uint32_t root, uint32_t stack)
{
    uint32_t result = root;
    for (; stack && !recall(memo, root, stack, &result); stack = memo->stacks[stack].parent)
        memo->failed |= !vector_push(&memo->path, stack);
    while (memo->path.count) {
        stack = memo->path.items[--memo->path.count];
        result = memo->extend(memo->context, result, memo->stacks[stack].location);
        if (!memo->first_uses[stack].root_plus_one)
            memo->first_uses[stack] = (struct first_use){root + 1, result};
        else
            memo->failed |= !map_set(&memo->other_uses, pack_pair(root, stack), result);
    }
    return result;
}
