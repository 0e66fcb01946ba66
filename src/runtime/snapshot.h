/* What was read of a language runtime's memory for one sample, in that runtime's own form. */
#pragma once

#include "base/util.h"

struct runtime_snapshot {
    const void *bytes;
    size_t size;
    bool is_late; /* the thread has run on since the sample */
};
