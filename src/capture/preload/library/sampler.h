/*
 * Chooses the calls to report, by stratified sampling. The calls of a stratum are cut into windows
 * of N, and one call is drawn from each window, which then stands for all N. So each stratum's
 * total is right to within one window. For small blocks, a stratum is one thread's calls of one
 * size class. For larger ones, which are rarer and weigh more, each call site has strata of its
 * own.
 */
#pragma once

#include "capture/preload/library/process.h"

enum { SMALL_CLASSES = 11 }; /* below 16 KiB */

struct stratum {
    uint32_t left;   /* calls up to and with the one that was drawn; 0 if none has been */
    uint32_t rest;   /* of its window, after that one */
    uint32_t every;  /* N */
    uint16_t taken;  /* samples so far, up to some limit */
    uint16_t streak; /* of samples that were each freed before the next was taken */
    uintptr_t last;  /* the last sample's address */
};

struct sampler {
    uint64_t stamp, random;
    struct stratum strata[SMALL_CLASSES + 1]; /* the last only sends larger blocks on */
};

extern PER_THREAD struct sampler sampler __attribute__((visibility("hidden")));

static inline struct stratum *own_stratum(size_t size)
{
    return &sampler.strata[MIN(size_class(size), SMALL_CLASSES)];
}

/* Counts a call that is not to be reported. If this gives false, ask sampler_choose. */
static inline bool sampler_skips(size_t size)
{
    struct stratum *stratum = own_stratum(size);
    if (unlikely(stratum->left <= 1 || sampler.stamp != process_stamp()))
        return false;
    stratum->left--;
    return true;
}

struct choice {
    uint32_t every; /* for how many calls this one stands; 0 if it is not to be reported */
    uint32_t stratum_id;
    bool is_brief;      /* its kind is freed at once */
    uintptr_t *address; /* where to note the block that it gets */
};

/* SITE tells the callers apart, and the paths that lead to them. */
struct choice sampler_choose(size_t size, uint64_t site);
/* A block of SIZE has been reported at TIME, for about COST nanoseconds. */
void sampler_charge(struct channel *channel, const struct choice *choice, size_t size,
                    uint64_t cost, uint64_t time);
