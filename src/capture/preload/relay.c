#include "capture/preload/relay.h"

#include "capture/preload/bare.h"

#include <errno.h>

/* After one thread has stood still, the next is waited for here, which spares it a second wake-up.
 */
#define ATTENTION_SPAN (2 * MILLISECOND)
#define LONGEST_ROUND (10 * MILLISECOND)

enum { MOST_CPU_NUMBER = 8191 };

/* One call of relay_entries. */
struct round {
    struct relay *relay;
    struct dispatch *dispatch;
    uint64_t known, now;
    bool has_polled, awaits_records, awaits_ingest;
};

void relay_deinit(struct relay *relay)
{
    buffer_deinit(&relay->fetched_stack);
}

/* Reads what the entry lacks from its thread, and lets that run on. */
static struct error *read_standing_thread(struct round *round, size_t lane,
                                          const struct read_entry *entry,
                                          const struct followed_process *process,
                                          struct record *record)
{
    struct relay *relay = round->relay;
    struct sample_record *sample = &record->sample;
    const struct block_entry *block = &entry->block;
    if (!entry->stack)
        fetch_stack(record->tid, block->sp, block->stack_size, &relay->fetched_stack, sample);
    if (process->polled_since)
        TRY(ingest_poll_runtime(relay->collector->recording->ingest, record));
    else
        relay->reader.channel->need_not_stand[record->pid % PROCESS_SLOTS] = record->pid;
    round->has_polled |= process->polled_since || !entry->stack;
    if (channel_release(&relay->reader, lane, entry))
        return NULL;
    /* It gave up waiting, so what was read is of some later call. */
    sample->snapshot = (struct runtime_snapshot){0};
    sample->stack_size = entry->stack ? sample->stack_size : 0;
    return NULL;
}

static struct error *relay_block(struct round *round, const struct block_entry *block,
                                 struct record *record)
{
    struct relay *relay = round->relay;
    uint64_t weight = block->size * block->every;
    relay->bytes += (double)weight;
    relay->variance += (double)weight * (double)(weight - block->size);
    struct message message = {
        MESSAGE_ALLOCATION, relay->collector->index,
        .allocation = {.weight = weight,
                       .size = block->size,
                       .alignment = block->alignment,
                       .address = block->head.address,
                       .series = (uint32_t)hash_pair(record->tid, block->stratum_id) | 1}};
    return dispatch_message(round->dispatch, record, &message, false);
}

/* Whether the kernel's records of this thread may have yet to be read, or to be handled. */
static bool must_wait(struct round *round, const struct entry *head,
                      const struct followed_process *process)
{
    const struct recording *recording = round->relay->collector->recording;
    if (recording->finished)
        return false;
    bool is_recent = head->time >= round->known && head->time <= round->now;
    if (is_recent && (!process || head->flags & ENTRY_FIRST))
        return round->awaits_records = true;
    if (process && head->flags & ENTRY_STANDS && process->polled_since > recording->time)
        return round->awaits_ingest = true;
    return false;
}

static struct error *relay_entry(struct round *round, size_t lane, const struct read_entry *entry,
                                 const struct followed_process *process, bool may_stand)
{
    const struct recording *recording = round->relay->collector->recording;
    const struct block_entry *block = &entry->block;
    const struct entry *head = &block->head;
    /* A process in a time namespace has a clock of its own. */
    struct record record = {
        RECORD_SAMPLE, CLAMP(head->time, recording->profile->start_time, round->now), head->pid,
        head->tid, head->cpu <= MOST_CPU_NUMBER ? head->cpu : CPU_UNKNOWN};
    if (head->type == ENTRY_FREE)
        return dispatch_note(round->dispatch, &record,
                             (struct message){MESSAGE_FREED, round->relay->collector->index,
                                              .block = {head->address}});
    struct user_registers registers = registers_of_entry(block);
    record.sample = (struct sample_record){.registers = &registers,
                                           .stack = entry->stack,
                                           .stack_size = entry->stack ? block->stack_size : 0,
                                           .stack_address = block->sp};
    if (head->flags & ENTRY_STANDS && may_stand) {
        /* Its call is still going on, and ingest may have passed the time when that began. */
        if (round->relay->reader.channel->lanes[lane].standing == entry->end + 1)
            record.time = MAX(record.time, recording->time + 1);
        TRY(read_standing_thread(round, lane, entry, process, &record));
    }
    return relay_block(round, block, &record);
}

static struct error *relay_lane(struct round *round, size_t lane)
{
    struct relay *relay = round->relay;
    uint32_t head = relay->reader.channel->lanes[lane].head;
    if (head == relay->reader.tails[lane])
        return NULL;
    round->now = recording_now(relay->collector->recording);
    for (struct read_entry entry; channel_peek(&relay->reader, lane, head, &entry);) {
        bool has_exited;
        const struct followed_process *process =
            followed_find(relay->followed, entry.block.head.pid, entry.block.head.tid, &has_exited);
        if (must_wait(round, &entry.block.head, process))
            break;
        if (process) {
            /* A thread that stands holds its lane, so nothing can follow its entry. */
            bool may_stand = !has_exited && entry.end == entry_length(head);
            TRY(relay_entry(round, lane, &entry, process, may_stand));
        } else {
            relay->strangers++;
            channel_release(&relay->reader, lane, &entry);
        }
        channel_consume(&relay->reader, lane, &entry);
    }
    return NULL;
}

static struct error *relay_lanes(struct round *round)
{
    round->has_polled = false;
    for (size_t lane = 0; lane < LANES; lane++)
        TRY(relay_lane(round, lane));
    return NULL;
}

static struct error *attend(struct round *round)
{
    struct channel *channel = round->relay->reader.channel;
    channel->attentive = true;
    for (uint64_t end = clock_now() + LONGEST_ROUND; !round->awaits_records && clock_now() < end;) {
        uint32_t heard = channel->bells[1];
        TRY(relay_lanes(round));
        if (!round->has_polled &&
            futex_wait(&channel->bells[1], heard, ATTENTION_SPAN) == -ETIMEDOUT)
            break;
    }
    channel->attentive = false;
    return relay_lanes(round);
}

struct error *relay_entries(struct relay *relay, struct dispatch *dispatch, uint64_t known,
                            bool *more)
{
    struct round round = {relay, dispatch, known};
    relay->reader.channel->stalled = false;
    TRY(relay_lanes(&round));
    if ((round.has_polled || round.awaits_ingest) && !relay->collector->recording->finished)
        TRY(attend(&round));
    *more = round.awaits_records || round.awaits_ingest;
    return NULL;
}
