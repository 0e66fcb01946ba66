#include "format/cut_chains.h"

#include "query/table/quality.h"

enum { LEAST_STACKS = 10, LEAST_PERCENT = 10 };

struct error *report_cut_chains(struct profile *profile)
{
    TRY(profile_check(profile));
    struct quality quality = {0};
    vector_for_each (event, &profile->events)
        if (event->count && !(event->flags & EVENT_CHECKS_ROOT))
            TRY(measure_quality_of(profile, event, event->count, &quality));
    if (quality.surely_cut < LEAST_STACKS ||
        quality.surely_cut * 100 < quality.samples * LEAST_PERCENT)
        return NULL;
    char what[128];
    snprintf(what, sizeof(what), "perf plainly cut %s of the stacks short of their thread's root",
             format_share((double)quality.surely_cut, (double)quality.samples).text);
    profile_set_problem(profile, "chains", what,
                        "record with `wick record` or `perf record --call-graph dwarf,65528`, or "
                        "build everything with -fno-omit-frame-pointer");
    return NULL;
}
