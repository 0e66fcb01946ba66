#include "capture/preload/library/blocks.h"

enum {
    REGIONS = 1 << (ADDRESS_BITS - REGION_BITS),
    REGION_SIZE = 1 << (REGION_BITS - GRAIN_BITS - 3)
};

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
    region_bits *regions = table_at((void *_Atomic *)&block_regions, REGIONS * sizeof(region_bits));
    _Atomic uint8_t *bits =
        regions ? table_at((void *_Atomic *)&regions[region_of(address)], REGION_SIZE) : NULL;
    if (bits)
        bits[bit_of(address) / 8] |= (uint8_t)(1 << bit_of(address) % 8);
    return bits;
}

void block_forget(uintptr_t address)
{
    block_regions[region_of(address)][bit_of(address) / 8] &= (uint8_t) ~(1 << bit_of(address) % 8);
}

size_t blocks_mapped_size(void)
{
    region_bits *regions = block_regions;
    size_t size = regions ? REGIONS * sizeof(region_bits) : 0;
    for (size_t i = 0; regions && i < REGIONS; i++)
        size += regions[i] ? REGION_SIZE : 0;
    return size;
}

void blocks_unmap(void)
{
    region_bits *regions = atomic_exchange(&block_regions, NULL);
    for (size_t i = 0; regions && i < REGIONS; i++)
        bare_unmap((void *)regions[i], REGION_SIZE);
    bare_unmap((void *)regions, REGIONS * sizeof(region_bits));
}
