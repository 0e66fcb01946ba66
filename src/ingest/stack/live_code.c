#include "ingest/stack/live_code.h"

#include <sys/uio.h>

/* Only generated code is read: a jump may lead anywhere, and a file's page may block its reader. */
static size_t read_generated(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct live_code_slot *slot = context;
    const struct mapping *mapping = address_space_find(slot->space, address);
    if (!mapping || mapping->file)
        return 0;
    struct iovec local = {bytes, size}, remote = {map_value_pointer(address), size};
    ssize_t count = process_vm_readv((pid_t)slot->pid, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

enum step_outcome live_code_step(struct live_code *live, const struct process *process,
                                 uint64_t time, struct walk *walk)
{
    struct live_code_slot *slot = &live->slots[process->pid % ARRAY_SIZE(live->slots)];
    if (!slot->code || slot->pid != process->pid || slot->generation != process->generation ||
        slot->start_time != process->start_time) {
        generated_code_destroy(slot->code);
        *slot = (struct live_code_slot){process->pid, process->generation, process->start_time};
        slot->code = generated_code_create(walk->architecture, read_generated, slot);
    }
    slot->space = process->space;
    return slot->code ? step_by_generated_bytes(slot->code, time, walk) : STEP_DECLINED;
}

void live_code_deinit(struct live_code *live)
{
    for (size_t i = 0; i < ARRAY_SIZE(live->slots); i++)
        generated_code_destroy(TAKE(live->slots[i].code));
}
