#include "capture/preload/library/send.h"

#include "capture/preload/library/blocks.h"

#include <errno.h>
#include <sched.h>

#pragma weak sched_getcpu

enum {
    PAGE = 4096,
    DEEPEST_STACK = 64 << 20,
    FOREIGN_STACK_FETCH = 64 << 10,
    KEPT_FOR_FREES = LANE_SIZE / 8, /* a lost free would be a false leak */
};
/* What a sample costs the program and wick together, in nanoseconds. */
enum { COST_OF_SENDING = 3500, BYTES_PER_NANOSECOND = 4, COST_OF_STANDING = 50000 };

#define PATIENCE_IF_STOPPED SECOND
#define PATIENCE_IF_BUSY (10 * SECOND)
#define SPINNING_TIME (60 * MICROSECOND)

/* The thread's own stack can be read from `readable` up, and does not reach down to `floor`. */
static PER_THREAD struct {
    uintptr_t readable, floor;
} own_stack;

/* The kernel reads the new mask before it finds that the first argument is wrong. */
static bool is_readable(uintptr_t address)
{
    return bare_call(SYS_rt_sigprocmask, -1, address, 0, sizeof(uint64_t)) != -EFAULT;
}

/* 0 if SP is on another stack, such as a fibre's, whose memory may end anywhere. */
static uintptr_t stack_top(uintptr_t sp)
{
    /* C libraries put a thread's variables just above its stack, except for the first thread's. */
    uintptr_t top = process.main_stack_top;
    if (top - sp > DEEPEST_STACK && !is_first_thread)
        top = (uintptr_t)&own_stack;
    if (top - sp > DEEPEST_STACK || sp < own_stack.floor)
        return 0;
    /*
     * Below a stack that has no guard page may lie a fibre's, and memory between them that has been
     * unmapped since. So what this thread would copy itself is checked every time.
     */
    bool is_safe = top == process.main_stack_top || top - sp > LONGEST_COPY;
    uintptr_t known =
        is_safe && top - own_stack.readable <= DEEPEST_STACK ? own_stack.readable : top;
    for (uintptr_t page = (sp | (PAGE - 1)) + 1; page < known; page += PAGE) {
        if (!is_readable(page)) {
            own_stack.floor = page;
            return 0;
        }
    }
    if (is_safe)
        own_stack.readable = MIN(known, sp & -(uintptr_t)PAGE);
    return top;
}

static void copy_words(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] = ((const uint64_t *)from)[i];
#endif
}

static void ring_bell(struct channel *channel)
{
    _Atomic uint32_t *bell = &channel->bells[channel->attentive % 2];
    ++*bell;
    futex_wake(bell);
}

struct patience {
    uint64_t busy, stopped; /* how long it has slept: in all, and since wick's last heartbeat */
    uint32_t heartbeat;
};

/* Sleeps up to NAP while *WORD is VALUE. False when it is time to give up. */
static bool wait_for_wick(struct channel *channel, struct patience *patience,
                          const _Atomic uint32_t *word, uint32_t value, uint64_t nap)
{
    if (patience->heartbeat != channel->heartbeat)
        *patience = (struct patience){patience->busy, 0, channel->heartbeat};
    if (patience->stopped > PATIENCE_IF_STOPPED || patience->busy > PATIENCE_IF_BUSY)
        channel->stalled = true;
    if (channel->stalled || channel->closed)
        return false;
    uint64_t before = process_time();
    futex_wait(word, value, nap);
    /* Time in which this process was stopped too does not count. */
    uint64_t slept = process_time() - before;
    patience->busy += MIN(slept, 2 * nap);
    patience->stopped += MIN(slept, 2 * nap);
    return true;
}

struct slot {
    struct lane *lane;
    struct entry *entry;
    uint32_t end;
};

static bool try_lane(struct channel *channel, size_t index, uint32_t length, uint32_t spare,
                     struct slot *slot)
{
    struct lane *lane = &channel->lanes[index];
    uint32_t nobody = 0;
    if (lane->head - lane->tail + length + spare > LANE_SIZE ||
        !atomic_compare_exchange_strong(&lane->owner, &nobody, process_tid()))
        return false;
    uint32_t head = entry_length(lane->head), offset = head % LANE_SIZE;
    uint32_t padding = offset + length > LANE_SIZE ? LANE_SIZE - offset : 0;
    if (head - lane->tail + padding + length + spare > LANE_SIZE) {
        lane->owner = 0;
        return false;
    }
    uint8_t *bytes = channel->bytes[index];
    if (padding)
        *(struct entry *)(bytes + offset) = (struct entry){padding, ENTRY_PADDING};
    *slot = (struct slot){lane, (struct entry *)(bytes + (offset + padding) % LANE_SIZE),
                          head + padding + length};
    return true;
}

/* The first lanes are preferred, so that the others take up no memory unless they are needed. */
static bool reserve(struct channel *channel, uint32_t length, uint32_t spare, struct slot *slot)
{
    struct patience patience = {0};
    do {
        for (size_t index = 0; index < LANES; index++)
            if (try_lane(channel, index, length, spare, slot))
                return true;
        if (!channel->stalled)
            ring_bell(channel);
    } while (wait_for_wick(channel, &patience, &channel->closed, false, MILLISECOND));
    return false;
}

static void stand_still(struct channel *channel, struct lane *lane, uint32_t token)
{
    ring_bell(channel);
    /*
     * The answer often comes sooner than a sleeping CPU wakes. Yielding would give the CPU away for
     * a whole time slice on a busy machine.
     */
    for (uint64_t start = process_time();
         lane->standing == token && process_time() - start < SPINNING_TIME;)
        continue;
    struct patience patience = {0};
    while (lane->standing == token &&
           wait_for_wick(channel, &patience, &lane->standing, token, 50 * MILLISECOND))
        continue;
    lane->standing = 0;
}

static void publish(struct channel *channel, const struct slot *slot, bool stands)
{
    struct lane *lane = slot->lane;
    uint32_t tail = lane->tail, before = lane->head - tail;
    if (stands)
        lane->standing = slot->end + 1;
    lane->head = slot->end;
    if (stands)
        stand_still(channel, lane, slot->end + 1);
    lane->owner = 0;
    /* wick also looks by itself, and there are more lanes to go on in. */
    if (!stands && (lane - channel->lanes) % 2 && before < LANE_SIZE / 2 &&
        slot->end - tail >= LANE_SIZE / 2)
        ring_bell(channel);
}

static uint8_t flags_for(const struct channel *channel, uintptr_t sp, uintptr_t top)
{
    uint32_t pid = *process.pid;
    process.stands = channel->need_not_stand[pid % PROCESS_SLOTS] != pid;
    bool fetch = !top || top - sp > LONGEST_COPY;
    return (uint8_t)((process.stands || fetch ? ENTRY_STANDS : 0) | (fetch ? ENTRY_FETCH : 0) |
                     (process.answered ? 0 : ENTRY_FIRST));
}

void send_block(const struct sampled_call *call)
{
    struct channel *channel = process_channel();
    if (!channel)
        return;
    uintptr_t sp = (uintptr_t)(call->registers + ENTRY_REGISTERS), top = stack_top(sp);
    uint32_t stack_size = top ? (uint32_t)MIN(top - sp, LONGEST_FETCH) : FOREIGN_STACK_FETCH;
    uint8_t flags = flags_for(channel, sp, top);
    uint32_t copied = flags & ENTRY_FETCH ? 0 : stack_size;
    uint32_t length = entry_length((uint32_t)sizeof(struct block_entry) + copied);
    struct slot slot;
    bool has_room = reserve(channel, length, KEPT_FOR_FREES, &slot);
    uint64_t time = process_time();
    sampler_charge(channel, &call->choice, call->size,
                   (flags & ENTRY_STANDS ? COST_OF_STANDING : COST_OF_SENDING) +
                       stack_size / BYTES_PER_NANOSECOND,
                   time);
    if (!has_room) {
        channel->lost_blocks++;
        channel->lost_bytes += call->size * call->choice.every;
        return;
    }
    bool followed = channel->wants_frees && block_remember(call->address);
    struct block_entry *entry = (struct block_entry *)slot.entry;
    uint16_t cpu = sched_getcpu ? (uint16_t)sched_getcpu() : UINT16_MAX;
    entry->head = (struct entry){length,       ENTRY_BLOCK,   flags, cpu,
                                 *process.pid, process_tid(), time,  followed ? call->address : 0};
    entry->size = call->size;
    entry->alignment = (uint32_t)call->alignment;
    entry->stratum_id = call->choice.stratum_id;
    entry->every = call->choice.every;
    entry->stack_size = stack_size;
    entry->pc = call->function;
    entry->sp = sp;
    copy_words(entry->registers, call->registers, sizeof(entry->registers));
    copy_words(entry + 1, as_pointer(sp), copied);
    publish(channel, &slot, flags & ENTRY_STANDS);
    process.answered = true;
}

void send_free(uintptr_t address, uint64_t time)
{
    struct channel *channel = process_channel();
    struct slot slot;
    if (!channel)
        return;
    if (!reserve(channel, sizeof(struct entry), 0, &slot)) {
        channel->lost_frees++;
        return;
    }
    *slot.entry = (struct entry){sizeof(struct entry), ENTRY_FREE,    0,    UINT16_MAX,
                                 *process.pid,         process_tid(), time, address};
    publish(channel, &slot, false);
}
