/* CPUs that come and go. One that goes offline takes the events of the whole CPU along for good. */
#pragma once

#include "capture/perf/events.h"

/* INCARNATIONS starts empty, and remembers the CPUs from one call to the next. */
must_check struct error *follow_cpus(struct perf_events *events, struct map *incarnations);
