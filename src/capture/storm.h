/*
 * wick's side of bpf/storm.h: giving each repeat the stack of its site, and keeping the rows of a
 * storm few.
 */
#pragma once

#include "ingest/record.h"
#include "model/handles.h"

/* In a note's role: it is a repeat, and has its weight in this detail. */
enum { ROLE_REPEAT = 1 << 8, DETAIL_REPEAT_WEIGHT = 3 };

struct storm {
    struct handles places;
    struct map sites, older_sites; /* places, by key */
    uint64_t next_turn;
    struct map open_rows; /* that more weight may be added to, until the poll ends */
};

/* How well sites stand for stacks: of the stacks sent from a known site, how many were others. */
struct site_checks {
    uint64_t made, failed;
};

void storm_deinit(struct storm *storm);

/* For each sample that names its site. */
must_check struct error *storm_learn_site(struct storm *storm, uint64_t key, uint32_t stack,
                                          struct site_checks *checks);
/* Makes a sample of a repeat, and gives its stack. */
uint32_t storm_expand_repeat(struct storm *storm, const struct record *note, struct record *sample);
/* Adds ROW to the INDEXth event, or its weight to a like row of about the same time. */
void storm_add_row(struct storm *storm, size_t index, const struct sample *row);
/* All up to TIME has been handled, and the profile may now be sorted or compacted. */
void storm_end_poll(struct storm *storm, uint64_t time);
