/* Turns the kernel's records in a perf.data file, given in order, into a profile. */
#pragma once

#include "format/import.h"
#include "format/perf_data/perf_header.h"

struct perf_replay;

/* HEADER may go on growing, as a stream's does. Both must outlive the replay. */
must_check struct error *perf_replay_create(struct import *import, const struct perf_header *header,
                                            struct perf_replay **result);
void perf_replay_destroy(struct perf_replay *replay);

/* Where a record stands in the order, or 0 if it is to be replayed at once. */
uint64_t perf_replay_time(const struct perf_replay *replay, const uint8_t *record, size_t size);
/* A record that makes no sense is counted and passed over. */
must_check struct error *perf_replay_record(struct perf_replay *replay, const uint8_t *record,
                                            size_t size);

/* Brings names and counts up to date, before the profile is read. */
must_check struct error *perf_replay_update(struct perf_replay *replay);
must_check struct error *perf_replay_finish(struct perf_replay *replay);
