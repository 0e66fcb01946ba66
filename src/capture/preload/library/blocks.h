/*
 * Which blocks were sampled, so that only their frees are reported: one bit for each address. It
 * needs no lock, so neither a fork nor a signal can find it half changed. Neighbouring blocks have
 * neighbouring bits, and only the pages of the table that hold a bit take up memory.
 */
#pragma once

#include "capture/preload/bare.h"

#include <stdatomic.h>

enum { ADDRESS_BITS = 48, REGION_BITS = 28, GRAIN_BITS = 3 };

typedef _Atomic uint8_t *_Atomic region_bits;

extern region_bits *_Atomic block_regions __attribute__((visibility("hidden")));

static inline size_t region_of(uintptr_t address)
{
    return address >> REGION_BITS & ((1 << (ADDRESS_BITS - REGION_BITS)) - 1);
}

static inline size_t bit_of(uintptr_t address)
{
    return (address & ((1 << REGION_BITS) - 1)) >> GRAIN_BITS;
}

static inline bool block_is_sampled(uintptr_t address)
{
    region_bits *regions = block_regions;
    _Atomic uint8_t *bits = regions ? regions[region_of(address)] : NULL;
    size_t bit = bit_of(address);
    return bits && atomic_load_explicit(&bits[bit / 8], memory_order_relaxed) >> bit % 8 & 1;
}

/* False if there is no memory for it. */
bool block_remember(uintptr_t address);
/* For one that is sampled. */
void block_forget(uintptr_t address);

/* Both are only for a process with one thread. */
size_t blocks_mapped_size(void);
void blocks_unmap(void);
