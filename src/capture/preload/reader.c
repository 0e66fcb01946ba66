#include "capture/preload/reader.h"

#include "capture/preload/bare.h"

static bool read_block(const uint8_t *bytes, struct read_entry *entry)
{
    struct block_entry *block = &entry->block;
    size_t head_size = sizeof(block->head);
    if (block->head.length < sizeof(*block))
        return false;
    memcpy((char *)block + head_size, bytes + head_size, sizeof(*block) - head_size);
    atomic_signal_fence(memory_order_seq_cst);
    bool is_fetched = block->head.flags & ENTRY_FETCH;
    entry->stack = is_fetched ? NULL : bytes + sizeof(*block);
    return block->size && block->every &&
           block->size < (UINT64_C(1) << LARGEST_SIZE_BITS) / block->every &&
           block->stack_size <=
               (is_fetched ? LONGEST_FETCH : block->head.length - sizeof(*block)) &&
           block->sp <= UINT64_MAX - LONGEST_FETCH;
}

/* At least one byte is AVAILABLE at TAIL. */
static bool read_entry(const uint8_t *lane, uint32_t tail, uint32_t available,
                       struct read_entry *entry)
{
    uint32_t offset = tail % LANE_SIZE;
    *entry = (struct read_entry){0};
    memcpy(&entry->block.head, lane + offset, sizeof(entry->block.head));
    /* Or the compiler could read the lane again, in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    const struct entry *head = &entry->block.head;
    if (available > LANE_SIZE || !head->length || head->length % sizeof(*head) ||
        head->length > MIN(available, LANE_SIZE - offset))
        return false;
    entry->end = tail + head->length;
    return head->type == ENTRY_BLOCK ? read_block(lane + offset, entry)
                                     : head->type == ENTRY_FREE || head->type == ENTRY_PADDING;
}

bool channel_peek(struct channel_reader *reader, size_t lane, uint32_t head,
                  struct read_entry *entry)
{
    uint32_t *tail = &reader->tails[lane];
    head = entry_length(head);
    while (*tail != head) {
        if (!read_entry(reader->channel->bytes[lane], *tail, head - *tail, entry)) {
            reader->damaged++;
            entry->end = head;
        } else if (entry->block.head.type != ENTRY_PADDING) {
            return true;
        }
        channel_consume(reader, lane, entry);
    }
    return false;
}

bool channel_release(struct channel_reader *reader, size_t lane, const struct read_entry *entry)
{
    _Atomic uint32_t *standing = &reader->channel->lanes[lane].standing;
    uint32_t token = entry->end + 1;
    if (!atomic_compare_exchange_strong(standing, &token, 0))
        return false;
    futex_wake(standing);
    return true;
}

void channel_consume(struct channel_reader *reader, size_t lane, const struct read_entry *entry)
{
    reader->tails[lane] = entry->end;
    atomic_store_explicit(&reader->channel->lanes[lane].tail, entry->end, memory_order_release);
}

struct user_registers registers_of_entry(const struct block_entry *block)
{
    /* By DWARF number. The last is the stack pointer. */
#ifdef __x86_64__
    static const uint8_t numbers[] = {3, 6, 12, 13, 14, 15, 7};
#else
    static const uint8_t numbers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#endif
    struct user_registers registers = {.pc = block->pc};
    for (size_t i = 0; i <= ENTRY_REGISTERS; i++) {
        registers.values[numbers[i]] = i < ENTRY_REGISTERS ? block->registers[i] : block->sp;
        registers.valid |= UINT32_C(1) << numbers[i];
    }
    return registers;
}
