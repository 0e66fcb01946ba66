/*
 * The input is a lane of the preloaded library's channel: its tail, how far its head is ahead, and
 * its bytes. It is also inspected as a program that is about to be run.
 */
#include "base/os/file.h"
#include "capture/preload/loadable.h"
#include "capture/preload/reader.h"
#include "fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { LANE = LANES - 1 };

static void check_entry(const struct channel *channel, const struct read_entry *entry)
{
    const struct block_entry *block = &entry->block;
    PROMISE(block->head.type == ENTRY_BLOCK || block->head.type == ENTRY_FREE);
    if (block->head.type == ENTRY_FREE)
        return;
    uint64_t weight;
    PROMISE(!__builtin_mul_overflow(block->size, block->every, &weight) && weight &&
            !(weight >> LARGEST_SIZE_BITS));
    PROMISE(block->stack_size <= LONGEST_FETCH && block->sp + block->stack_size >= block->sp);
    PROMISE(!entry->stack ||
            (entry->stack > channel->bytes[LANE] &&
             entry->stack + block->stack_size <= channel->bytes[LANE] + LANE_SIZE));
    PROMISE(registers_of_entry(block).pc == block->pc);
}

static void read_lane(const uint8_t *data, size_t size)
{
    static struct channel channel;
    uint32_t numbers[2];
    if (size < sizeof(numbers))
        return;
    memcpy(numbers, data, sizeof(numbers));
    uint32_t start = entry_length(numbers[0]), head = start + numbers[1];
    size_t length = MIN(size - sizeof(numbers), LANE_SIZE);
    for (size_t i = 0; i < length; i++)
        channel.bytes[LANE][(start + i) % LANE_SIZE] = data[sizeof(numbers) + i];
    struct channel_reader reader = {&channel, .tails[LANE] = start};
    size_t count = 0;
    for (struct read_entry entry; channel_peek(&reader, LANE, head, &entry); count++) {
        PROMISE(count < LANE_SIZE / sizeof(struct entry));
        check_entry(&channel, &entry);
        PROMISE(!channel_release(&reader, LANE, &entry));
        channel_consume(&reader, LANE, &entry);
    }
    PROMISE(reader.tails[LANE] == entry_length(head));
    for (size_t i = 0; i < length; i++)
        channel.bytes[LANE][(start + i) % LANE_SIZE] = 0;
}

void fuzz_heap_channel(const uint8_t *data, size_t size)
{
    read_lane(data, size);
    cleanup_close int fd = memfd_create("program", MFD_CLOEXEC);
    cleanup_free struct inspection *room = malloc(sizeof(*room));
    PROMISE(room && !write_all(fd, data, size));
    if (is_loadable(AT_FDCWD, descriptor_path(fd).text, room))
        PROMISE(data[0] == 0x7f || data[0] == '#');
    names_sanitizer((const char *)data, size);
}
