/* Ordering many items by a number, several times faster than by comparing them. */
#pragma once

#include "base/vector.h"

struct keyed {
    uint64_t key;
    uint32_t item;
};

typedef VECTOR(struct keyed) ranking;

/* By rising key; equal keys keep their order. False when memory runs out. */
must_check bool ranking_sort(ranking *items);
