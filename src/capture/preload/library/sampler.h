/*
 * Chooses the calls to report. Each thread cuts the calls of each size class into windows of N, and
 * draws one call from each window, which then stands for all N. So totals are right to within one
 * window, and a few large blocks can't crowd out a million small ones, nor those the large ones.
 */
#pragma once

#include "capture/preload/library/process.h"

struct sampler {
    uint64_t stamp, random;
    struct window {
        uint32_t left;  /* calls up to and with the one that was drawn; 0 if none has been */
        uint32_t rest;  /* of its window, after that one */
        uint32_t every; /* N */
    } windows[SIZE_CLASSES];
};

extern PER_THREAD struct sampler sampler __attribute__((visibility("hidden")));

/* Counts a call that is not to be reported. If this gives false, ask sampler_choose. */
static inline bool sampler_skips(size_t size)
{
    struct window *window = &sampler.windows[size_class(size)];
    if (unlikely(window->left <= 1 || sampler.stamp != process_stamp()))
        return false;
    window->left--;
    return true;
}

/* For how many calls this one stands; 0 if it is not to be reported. */
uint32_t sampler_choose(size_t size);
/* A block of SIZE has been reported at TIME, for about COST nanoseconds. */
void sampler_charge(struct channel *channel, size_t size, uint64_t cost, uint64_t time);
