/*
 * The windows are as short as a budget of time allows. Each sample adds its cost to the debt of its
 * size class, and passing time repays the classes in equal parts. A class's windows double with its
 * debt. So rare sizes are all reported, and a storm of one size does not blur the others.
 *
 * A peak is the highest point of an estimate, so noise would raise it. Whatever the budget says, a
 * sample therefore stands for only a small part of the heap, unless its kind is freed at once.
 */
#include "capture/preload/library/sampler.h"

#include "capture/preload/library/blocks.h"

enum {
    FREE_OF_DEBT = 100 * MILLISECOND, /* a small program is not sampled at all */
    DEBT_PER_DOUBLING = 4 * MILLISECOND,
    PART_OF_TIME = 25,
    MOST_DOUBLINGS = 20,
    LONGEST_WINDOW = 1 << 30,
};
enum { PART_OF_HEAP = 500, ALWAYS_LIGHT = 64 << 10, PROVEN_STREAK = 128, HEAVIER_IF_BRIEF = 16 };
/* Blocks that are freed at once say nothing about the heap, so they get fewer of the samples. */
enum { DEARER_IF_BRIEF = 4 };
enum { SITE_BITS = 11, SAMPLES_PER_DOUBLING = 16 };

#define SCRAMBLER UINT64_C(0x9e3779b97f4a7c15)

PER_THREAD struct sampler sampler;

static void repay(struct channel *channel, uint64_t time)
{
    uint64_t before = channel->repaid_at, debtors = 0;
    if (time - before < MILLISECOND ||
        !atomic_compare_exchange_strong(&channel->repaid_at, &before, time) || time < before)
        return;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        debtors += channel->debts[i] != 0;
    uint64_t part = (time - before) / PART_OF_TIME / MAX(debtors, 1);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        uint64_t debt = channel->debts[i];
        if (debt)
            channel->debts[i] = debt - MIN(debt, part);
    }
}

void sampler_charge(struct channel *channel, const struct choice *choice, size_t size,
                    uint64_t cost, uint64_t time)
{
    repay(channel, time);
    if (channel->spent < FREE_OF_DEBT)
        channel->spent += cost;
    else if (channel->debts[size_class(size)] < (uint64_t)MOST_DOUBLINGS * DEBT_PER_DOUBLING)
        channel->debts[size_class(size)] +=
            choice->is_brief && channel->wants_frees ? DEARER_IF_BRIEF * cost : cost;
}

static bool is_brief(const struct stratum *stratum)
{
    return stratum->streak >= PROVEN_STREAK;
}

static uint32_t window_length(const struct channel *channel, const struct stratum *stratum,
                              size_t size)
{
    size = MAX(size, 1);
    unsigned class = size_class(size);
    uint64_t debt = channel->debts[class], held = channel->held;
    uint64_t doublings = MIN(debt / DEBT_PER_DOUBLING, MOST_DOUBLINGS);
    if (class >= SMALL_CLASSES)
        doublings = MIN(doublings, stratum->taken / SAMPLES_PER_DOUBLING);
    uint64_t every = channel->adapts && class < SIZE_CLASSES - 1 ? UINT64_C(1) << doublings : 1;
    if (channel->wants_frees) {
        uint64_t heaviest = MAX(held / PART_OF_HEAP, ALWAYS_LIGHT);
        heaviest *= is_brief(stratum) ? HEAVIER_IF_BRIEF : 1;
        every = MIN(every, heaviest / size);
    }
    uint64_t wanted = (channel->interval + size / 2) / size;
    return (uint32_t)CLAMP(MAX(every, wanted), 1, LONGEST_WINDOW);
}

static void open_window(const struct channel *channel, struct stratum *stratum, size_t size)
{
    sampler.random = sampler.random * 6364136223846793005U + 1442695040888963407U;
    uint32_t every = window_length(channel, stratum, size);
    uint32_t drawn = (uint32_t)((sampler.random >> 32) * every >> 32) + 1;
    stratum->left = stratum->rest + drawn;
    stratum->rest = every - drawn;
    stratum->every = every;
}

/* A long window must not outlast the storm that made it so. */
static void review_window(const struct channel *channel, struct stratum *stratum, size_t size)
{
    if (stratum->every / 4 >= window_length(channel, stratum, size))
        stratum->left = stratum->rest = 0;
}

/* After a tick or a fork. A child must not draw as its parent does. */
static void review_thread(struct channel *channel, uint64_t stamp)
{
    uint64_t time = process_time();
    bool is_new = (stamp ^ sampler.stamp) >> 32;
    if (is_new)
        sampler.random = (time ^ (uint64_t)process_tid() << 32) * SCRAMBLER;
    repay(channel, time);
    for (size_t i = 0; i < ARRAY_SIZE(sampler.strata); i++) {
        if (is_new)
            sampler.strata[i] = (struct stratum){0};
        review_window(channel, &sampler.strata[i], (size_t)8 << i);
    }
}

/* Gives what `every` is in struct choice. */
static uint32_t count_call(const struct channel *channel, struct stratum *stratum, size_t size)
{
    if (!stratum->left)
        open_window(channel, stratum, size);
    if (--stratum->left)
        return 0;
    uint32_t every = stratum->every;
    stratum->taken += stratum->taken < UINT16_MAX;
    stratum->streak =
        block_is_sampled(stratum->last) ? 0 : (uint16_t)MIN(stratum->streak + 1, PROVEN_STREAK);
    open_window(channel, stratum, size);
    return every;
}

/* Threads have other stacks, and so other sites. One that takes this one's slot starts it anew. */
static struct choice choose_at_site(const struct channel *channel, size_t size, uint64_t site)
{
    static struct site {
        uint64_t key;
        struct stratum stratum;
    } sites[1 << SITE_BITS];
    uint64_t key = (site * SCRAMBLER + *process.pid * SIZE_CLASSES + size_class(size)) * SCRAMBLER;
    struct site *slot = &sites[key >> (64 - SITE_BITS)], copy = *slot;
    atomic_signal_fence(memory_order_seq_cst);
    if (copy.key != key)
        copy = (struct site){key};
    review_window(channel, &copy.stratum, size);
    uint32_t every = count_call(channel, &copy.stratum, size);
    *slot = copy;
    return (struct choice){every, (uint32_t)(key >> 32), is_brief(&copy.stratum),
                           &slot->stratum.last};
}

struct choice sampler_choose(size_t size, uint64_t site)
{
    struct stratum *stratum = own_stratum(size);
    struct channel *channel = process_channel();
    uint64_t stamp = process_stamp();
    if (channel && stamp != sampler.stamp)
        review_thread(channel, stamp);
    sampler.stamp = stamp;
    if (!channel) {
        stratum->left = process.tried ? LONGEST_WINDOW : 0;
        return (struct choice){0};
    }
    if (size_class(size) >= SMALL_CLASSES)
        return choose_at_site(channel, size, site);
    uint32_t every = count_call(channel, stratum, size);
    return (struct choice){every, size_class(size), is_brief(stratum), &stratum->last};
}
