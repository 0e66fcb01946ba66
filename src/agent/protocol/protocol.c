#include "agent/protocol/protocol.h"

static const struct protocol *const protocols[] = {&pyroscope_protocol, &otlp_protocol};

const struct protocol *protocol_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        if (string_equal(protocols[i]->name, name))
            return protocols[i];
    return NULL;
}
