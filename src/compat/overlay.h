/* Two trees laid over each other by their exact names, with no judgement of noise. */
#pragma once

#include "query/tree.h"

/*
 * A differential tree in NEW's unit, at the finer of the two scales. With STRIP_ADDRESSES, each
 * hexadecimal number in a name becomes "0x...".
 */
must_check struct error *tree_overlay(const struct tree *old, const struct tree *new,
                                      bool strip_addresses, struct tree **result);

/* Scales the old weights to the new total, each rounded down. */
void overlay_normalize(struct tree *tree);

/* What TREE's weights must be multiplied by, to have the finer SCALE. Fails past 64 bits. */
must_check struct error *tree_scale_factor(const struct tree *tree, unsigned scale,
                                           uint64_t *factor);
