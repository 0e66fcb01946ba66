#include "capture/preload/library/blocks.h"

region_bits *_Atomic block_regions;

static void *table_at(void *_Atomic *slot, size_t size)
{
    void *table = *slot, *made = table ? NULL : bare_map(size, -1);
    if (!made || atomic_compare_exchange_strong(slot, &table, made))
        return made ?: table;
    bare_unmap(made, size);
    return table;
}

bool block_remember(uintptr_t address)
{
    region_bits *regions = table_at((void *_Atomic *)&block_regions,
                                    sizeof(region_bits) << (ADDRESS_BITS - REGION_BITS));
    _Atomic uint8_t *bits = regions ? table_at((void *_Atomic *)&regions[region_of(address)],
                                               1 << (REGION_BITS - GRAIN_BITS - 3))
                                    : NULL;
    if (bits)
        bits[bit_of(address) / 8] |= (uint8_t)(1 << bit_of(address) % 8);
    return bits;
}

void block_forget(uintptr_t address)
{
    block_regions[region_of(address)][bit_of(address) / 8] &= (uint8_t) ~(1 << bit_of(address) % 8);
}
