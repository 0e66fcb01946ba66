#include "base/search/ranking.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(const ranking *from, ranking *to, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    vector_for_each (item, from)
        places[(item->key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    vector_for_each (item, from)
        to->items[places[(item->key >> shift) % DIGITS]++] = *item;
}

bool ranking_sort(ranking *items)
{
    cleanup_vector ranking spare = {0};
    if (!vector_resize(&spare, items->count))
        return false;
    uint64_t varying = 0;
    vector_for_each (item, items)
        varying |= item->key ^ items->items[0].key;
    while (varying) {
        unsigned shift = (unsigned)__builtin_ctzll(varying);
        sort_by_digit(items, &spare, shift);
        ranking sorted = spare;
        spare = *items;
        *items = sorted;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    return true;
}
