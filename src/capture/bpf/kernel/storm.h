/*
 * Events that may come faster than their stacks can be sent. At a calm rate each has its stack. In
 * a storm most name the site that they come from instead, and stacks are taken by weight. Only when
 * the ring fills even so are the events themselves thinned, again by weight.
 */
#pragma once

#include "capture/bpf/kernel/send.h"

enum {
    BURST = 10000,     /* events that one CPU may have at any rate, before it is a storm */
    REFRESH_ODDS = 64, /* in a storm, one of so many events of the mean weight has a stack */
    RECENT = 32,
    SITE_WORDS = 64,
    KNOWN_SITE_BITS = 12,
};

/* The keys of sites whose stacks wick has been sent. */
__u64 known_sites[1 << KNOWN_SITE_BITS];

/* The top of a user stack, which is too large for a program's own. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64[SITE_WORDS]);
} site_words SEC(".maps");

/* Takes VALUE into a running mean, and gives the mean as it was before. */
static __always_inline __u64 update_mean(__u64 *sum, __u64 value)
{
    __u64 mean = *sum / RECENT;
    *sum += value - mean;
    return mean;
}

/* 0, or how far apart samples must lie: each further 1/32 of the ring doubles it. */
static __always_inline __u64 crowded_step(__u64 mean)
{
    enum { CROWDED = 20 };
    __u64 filled = ring_backlog() / (settings.ring_size / 32);
    return filled < CROWDED ? 0 : (mean + 1) << (filled - CROWDED + 1);
}

/*
 * The weight to send for an occurrence of WEIGHT, or 0. Small occurrences add up until they reach a
 * threshold, and the one that crosses it is sent with all that weight, so each is chosen in
 * proportion to its own. The threshold is drawn at random, lest it keep step with a loop. It lies
 * about INTERVAL ahead, or further while the ring is crowded.
 */
__noinline __u64 thin(__u32 collector, __u32 which, __u64 weight, __u64 interval)
{
    struct event_counts *counts = counts_of(collector, which);
    if (!counts)
        return 0;
    __sync_fetch_and_add(&counts->hits, 1);
    __sync_fetch_and_add(&counts->offered, weight);
    __u64 step = crowded_step(update_mean(&counts->recent_offers, weight));
    if (step < interval)
        step = interval;
    /* Taken whole, since a user probe may be preempted by another. */
    __u64 carried = __sync_lock_test_and_set(&counts->carried, 0);
    if (weight > step / 2) {
        __u64 left_by_crowd = carried > 2 * step ? carried : 0;
        weight += left_by_crowd;
        carried -= left_by_crowd;
    } else {
        __u64 threshold = step / 2 + (step * counts->threshold >> 8);
        counts->thinned += step > interval;
        carried += weight;
        weight = carried < threshold ? 0 : threshold;
        carried -= weight;
        if (weight)
            counts->threshold = bpf_get_prandom_u32() & 255;
    }
    __sync_fetch_and_add(&counts->carried, carried);
    return weight;
}

/* Counts every hit of a probe, and gives the count. */
static __always_inline __u64 count_trap(__u32 collector)
{
    struct event_counts *counts = counts_of(collector, 0);
    return counts ? __sync_add_and_fetch(&counts->traps, 1) : 0;
}

enum pace { CALM, STORM, STORM_WANTS_STACK };

__noinline int pace_of(__u32 collector, __u64 weight, __u64 now)
{
    struct event_counts *counts = counts_of(collector, 0);
    if (!counts)
        return CALM;
    __u64 mean = update_mean(&counts->recent_weights, weight);
    __u64 limit = now + BURST * settings.storm_interval;
    __u64 until = counts->busy_until > now ? counts->busy_until : now;
    if (until < limit + RECENT * settings.storm_interval)
        counts->busy_until = until + settings.storm_interval;
    if (until < limit && ring_backlog() < settings.ring_size / 16 * 3)
        return CALM;
    __u64 draw = mean * REFRESH_ODDS * (bpf_get_prandom_u32() & 0xffff) >> 16;
    return weight > draw ? STORM_WANTS_STACK : STORM;
}

static __always_inline __u64 mix(__u64 key, __u64 value)
{
    return (key + value) * 0x9e3779b97f4a7c15ULL;
}

/* A hash of the current task's nearest callers: the first, and those in the program itself. */
__noinline __u64 hash_callers(__u64 sp, __u64 code_start, __u64 code_size)
{
    __u32 first = 0;
    __u64 *words = bpf_map_lookup_elem(&site_words, &first);
    if (!words)
        return 0;
    bpf_probe_read_user(words, SITE_WORDS * sizeof(*words), (void *)sp);
    __u64 hash = 0;
#ifdef __TARGET_ARCH_x86
    hash = words[0];
#endif
#pragma unroll
    for (__u64 i = 0; i < SITE_WORDS; i++) {
        /* All ones for an address in the code, with no branch for the verifier to explore. */
        __u64 offset = words[i] - code_start, inside = (offset - code_size) & ~offset;
        OPAQUE(inside);
        hash += (offset & (__u64)((__s64)inside >> 63)) * (mix(i * i * i, i + 1) >> 33 | 1);
        /* Or the terms are all kept on the stack, of which old kernels allow little. */
        OPAQUE(hash);
    }
    return hash;
}

/* A hash of where the current task stands. Events that differ in KIND have different sites. */
static __always_inline __u64 site_key(struct task_struct *task, __u64 kind, __u64 now)
{
    __u64 sp = saved_register(task, SAVED_SP), code = task->mm->start_code;
    __u64 key = mix(mix(kind, 0), now >> SITE_LIFETIME_BITS << 32 | task->pid);
    key = mix(mix(key, saved_register(task, SAVED_PC)), sp);
#ifndef __TARGET_ARCH_x86
    key = mix(key, saved_register(task, SAVED_LINK));
#endif
    key = mix(key, hash_script_callers(enter_runtime()));
    key = mix(key, walk_javascript(enter_javascript(), true));
    return mix(key, hash_callers(sp, code, task->mm->end_code - code)) | 1;
}

/* Sends an event of the current task, with or without its stack. False if it was lost. */
static __always_inline bool send_event(void *context, struct task_struct *task,
                                       struct request *request, __u64 kind, __u64 now)
{
    struct message *message = &request->packet.message;
    int pace = pace_of(message->collector, request->weight ?: 1, now);
    if (pace == CALM)
        return send_sample(context, task, request);
    __u64 site = site_key(task, kind * MOST_COLLECTORS + message->collector, now);
    __u64 *known = &known_sites[site >> (64 - KNOWN_SITE_BITS)];
    message->site = site;
    if (pace == STORM && *known == site) {
        request->packet.time = now;
        return send_note(&request->packet, task, request->weight);
    }
    bool sent = send_sample(context, task, request);
    if (sent)
        *known = site;
    return sent;
}
