/* Who calls a function, and whom it calls. Each call counts once per stack, however it recurs. */
#pragma once

#include "query/table/functions.h"

struct calls {
    struct function_row function;
    /* By falling total, which is the weight of the stacks that hold the call. */
    function_rows callers, callees;
};

must_check struct error *calls_find(struct calls *calls, const struct tree *tree,
                                    uint32_t function);
void calls_deinit(struct calls *calls);
