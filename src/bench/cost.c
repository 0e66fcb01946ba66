#include "bench/cost.h"

#include "model/event.h"

#include <math.h>

const struct metric_words *metric_words(enum metric metric)
{
    static const struct metric_words words[METRIC_COUNT] = {
        {"wall", "wall_ns", "wall time", UNIT_NANOSECONDS, "faster", "slower"},
        {"cpu", "cpu_ns", "CPU time", UNIT_NANOSECONDS, "faster", "slower"},
        {"memory", "memory_bytes", "peak memory", UNIT_BYTES, "less memory", "more memory"},
        {"instructions", "instructions", "instructions", UNIT_EVENTS, "fewer instructions",
         "more instructions"},
        {"cycles", "cycles", "cycles", UNIT_EVENTS, "fewer cycles", "more cycles"},
    };
    return &words[metric];
}

struct short_text format_metric(enum metric metric, double value)
{
    const char *unit = metric_words(metric)->unit;
    return string_equal(unit, UNIT_EVENTS) ? format_count((uint64_t)round(value))
                                           : format_weight(value, unit, 0);
}
