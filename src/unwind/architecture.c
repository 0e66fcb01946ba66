#include "unwind/architecture.h"

const struct architecture *architecture_find(unsigned machine)
{
    static const struct architecture *const all[] = {&architecture_x86_64, &architecture_aarch64};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i]->machine == machine)
            return all[i];
    return NULL;
}
