/*
 * Looks at programs and libraries for what the preloaded library would miss: an allocator that is
 * built in, or one that is called by names of its own. Those that a command names decide whether
 * the probes are the better way. Those that it really maps are reported.
 */
#pragma once

#include "capture/collector.h"
#include "capture/probe/binaries.h"

/* A zeroed one is ready for survey_command. */
struct survey {
    struct collector *collector;
    struct binary_search search;
    struct map findings;    /* by inode */
    unsigned found, mapped; /* sets of those */
    char *caller;           /* the first file that was mapped and calls by other names */
};

/* *SUITS is false if the probes would see more of this command than the library. */
must_check struct error *survey_command(struct survey *survey, struct collector *collector,
                                        bool *suits);
must_check struct error *survey_mapping(struct survey *survey, const struct record *mapping);
void survey_deinit(struct survey *survey);
