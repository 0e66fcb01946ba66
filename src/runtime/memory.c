#include "runtime/memory.h"

#include "base/hash.h"
#include "base/os/proc.h"

#include <errno.h>
#include <sys/uio.h>

static bool copy_from_task(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {map_value_pointer(address), size};
    errno = 0;
    return process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* A task that has exited has no memory, though others of its process still have. */
static bool fetch_from_process(const struct memory *memory, uint64_t address, void *bytes,
                               size_t size)
{
    if (copy_from_task(memory->stand_in ?: memory->pid, address, bytes, size))
        return true;
    if (errno != ESRCH)
        return false;
    cleanup_vector u32_vector threads = {0};
    error_destroy(list_threads(memory->pid, &threads));
    vector_for_each (tid, &threads) {
        bool copied = copy_from_task(*tid, address, bytes, size);
        if (errno != ESRCH) {
            ((struct memory *)memory)->stand_in = *tid;
            return copied;
        }
    }
    return false;
}

void memory_open(struct memory *memory, uint32_t pid)
{
    memory->fetch = fetch_from_process;
    memory->pid = pid;
    memory->stand_in = 0;
    memory_forget(memory);
}

void memory_forget(struct memory *memory)
{
    memset(memory->held, 0, sizeof(memory->held));
}

/* Two blocks that one walk needs must seldom push each other out. */
static size_t slot_for(const struct memory *memory, uint64_t number)
{
    enum { WAYS = 4 };
    size_t first = hash_integer(number) % MEMORY_BLOCKS, chosen = first;
    for (size_t way = 0; way < WAYS; way++) {
        size_t slot = first ^ way;
        if (memory->held[slot] == number + 1)
            return slot;
        if (!memory->held[slot])
            chosen = slot;
    }
    return chosen;
}

static const uint8_t *find_block(struct memory *memory, uint64_t number)
{
    size_t slot = slot_for(memory, number);
    if (memory->held[slot] != number + 1) {
        bool fetched = memory->fetch(memory, number * MEMORY_BLOCK_SIZE, memory->blocks[slot],
                                     MEMORY_BLOCK_SIZE);
        memory->held[slot] = fetched ? number + 1 : 0;
    }
    memory->used |= UINT64_C(1) << slot;
    return memory->held[slot] ? memory->blocks[slot] : NULL;
}

bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *block = find_block(memory, (address + done) / MEMORY_BLOCK_SIZE);
        if (!block) {
            memset(bytes, 0, size);
            return false;
        }
        size_t offset = (address + done) % MEMORY_BLOCK_SIZE;
        size_t part = MIN(size - done, MEMORY_BLOCK_SIZE - offset);
        memcpy((uint8_t *)bytes + done, block + offset, part);
        done += part;
    }
    return true;
}

/* The blocks that COUNT SLOTS are said to hold, in one system call. Those that fail are emptied. */
static void fill_slots(struct memory *memory, const size_t *slots, size_t count)
{
    struct iovec local[MEMORY_BLOCKS], remote[MEMORY_BLOCKS];
    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = (memory->held[slots[i]] - 1) * MEMORY_BLOCK_SIZE;
        local[i] = (struct iovec){memory->blocks[slots[i]], MEMORY_BLOCK_SIZE};
        remote[i] = (struct iovec){map_value_pointer(address), MEMORY_BLOCK_SIZE};
    }
    ssize_t fetched =
        process_vm_readv((pid_t)(memory->stand_in ?: memory->pid), local, count, remote, count, 0);
    for (size_t i = (size_t)MAX(fetched, 0) / MEMORY_BLOCK_SIZE; i < count; i++)
        memory->held[slots[i]] = 0;
}

void memory_renew(struct memory *memory, uint32_t pid)
{
    size_t slots[MEMORY_BLOCKS], count = 0;
    if (memory->pid != pid || memory->fetch != fetch_from_process)
        memory_open(memory, pid);
    for (size_t slot = 0; slot < MEMORY_BLOCKS; slot++) {
        if (memory->used >> slot & 1 && memory->held[slot])
            slots[count++] = slot;
        else
            memory->held[slot] = 0;
    }
    memory->stand_in = 0;
    memory->used = 0;
    fill_slots(memory, slots, count);
}

void memory_begin_trail(struct memory *memory, const struct memory_trail *trail)
{
    size_t slots[ARRAY_SIZE(trail->blocks)], count = 0;
    memory->used = 0;
    if (!trail || memory->fetch != fetch_from_process)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(trail->blocks) && trail->blocks[i]; i++) {
        size_t slot = slot_for(memory, trail->blocks[i] - 1);
        if (memory->held[slot] != trail->blocks[i])
            slots[count++] = slot;
        memory->held[slot] = trail->blocks[i];
    }
    fill_slots(memory, slots, count);
}

void memory_end_trail(const struct memory *memory, struct memory_trail *trail)
{
    size_t count = 0;
    *trail = (struct memory_trail){0};
    for (uint64_t left = memory->used; left && count < ARRAY_SIZE(trail->blocks); left &= left - 1)
        if ((trail->blocks[count] = memory->held[__builtin_ctzll(left)]))
            count++;
}
