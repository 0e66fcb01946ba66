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

void memory_renew(struct memory *memory, uint32_t pid)
{
    struct iovec local[MEMORY_BLOCKS], remote[MEMORY_BLOCKS];
    size_t slots[MEMORY_BLOCKS], count = 0;
    for (size_t slot = 0; memory->pid == pid && slot < MEMORY_BLOCKS; slot++) {
        if (!(memory->used >> slot & 1) || !memory->held[slot])
            continue;
        uint64_t address = (memory->held[slot] - 1) * MEMORY_BLOCK_SIZE;
        local[count] = (struct iovec){memory->blocks[slot], MEMORY_BLOCK_SIZE};
        remote[count] = (struct iovec){map_value_pointer(address), MEMORY_BLOCK_SIZE};
        slots[count++] = slot;
    }
    memory_open(memory, pid);
    memory->used = 0;
    ssize_t fetched = count ? process_vm_readv((pid_t)pid, local, count, remote, count, 0) : 0;
    for (size_t i = 0; i < count && (ssize_t)i < fetched / MEMORY_BLOCK_SIZE; i++)
        memory->held[slots[i]] = (uintptr_t)remote[i].iov_base / MEMORY_BLOCK_SIZE + 1;
}
