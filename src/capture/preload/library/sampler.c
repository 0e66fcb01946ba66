/*
 * The windows are as short as a budget of time allows. Each sample adds its cost to the debt of its
 * size class, and passing time repays the classes in equal parts. A class's windows double with its
 * debt. So rare sizes are all reported, and a storm of one size does not blur the others.
 */
#include "capture/preload/library/sampler.h"

enum {
    FREE_OF_DEBT = 100 * MILLISECOND, /* a small program is not sampled at all */
    DEBT_PER_DOUBLING = 4 * MILLISECOND,
    PART_OF_TIME = 25,
    MOST_DOUBLINGS = 20,
    LONGEST_WINDOW = 1 << 30,
};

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

void sampler_charge(struct channel *channel, size_t size, uint64_t cost, uint64_t time)
{
    repay(channel, time);
    if (channel->spent < FREE_OF_DEBT)
        channel->spent += cost;
    else if (channel->debts[size_class(size)] < (uint64_t)MOST_DOUBLINGS * DEBT_PER_DOUBLING)
        channel->debts[size_class(size)] += cost;
}

static uint32_t window_length(const struct channel *channel, size_t size)
{
    size = MAX(size, 1);
    uint64_t doublings = channel->debts[size_class(size)] / DEBT_PER_DOUBLING;
    bool adapts = channel->adapts && size_class(size) < SIZE_CLASSES - 1;
    uint64_t affordable = adapts ? UINT64_C(1) << MIN(doublings, MOST_DOUBLINGS) : 1;
    uint64_t wanted = (channel->interval + size / 2) / size;
    return (uint32_t)CLAMP(wanted, affordable, LONGEST_WINDOW);
}

static void open_window(const struct channel *channel, struct window *window, size_t size)
{
    sampler.random = sampler.random * 6364136223846793005U + 1442695040888963407U;
    uint32_t every = window_length(channel, size);
    uint32_t drawn = (uint32_t)((sampler.random >> 32) * every >> 32) + 1;
    *window = (struct window){window->rest + drawn, every - drawn, every};
}

/* A child must not draw as its parent does, and a long window must not outlast its storm. */
static void review_windows(struct channel *channel, uint64_t stamp)
{
    uint64_t time = process_time();
    bool is_new = (stamp ^ sampler.stamp) >> 32;
    if (is_new)
        sampler.random = (time ^ (uint64_t)process_tid() << 32) * 0x9e3779b97f4a7c15U;
    repay(channel, time);
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        if (is_new || sampler.windows[i].every / 4 >= window_length(channel, (size_t)8 << i))
            sampler.windows[i] = (struct window){0};
}

uint32_t sampler_choose(size_t size)
{
    struct window *window = &sampler.windows[size_class(size)];
    struct channel *channel = process_channel();
    uint64_t stamp = process_stamp();
    if (channel && stamp != sampler.stamp)
        review_windows(channel, stamp);
    sampler.stamp = stamp;
    if (!channel) {
        window->left = process.tried ? LONGEST_WINDOW : 0;
        return 0;
    }
    if (!window->left)
        open_window(channel, window, size);
    if (--window->left)
        return 0;
    uint32_t every = window->every;
    open_window(channel, window, size);
    return every;
}
