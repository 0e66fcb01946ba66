#include "capture/bpf/packets.h"

#include "capture/kernel_frames.h"

static void convert_registers(const __u64 *saved, struct user_registers *registers)
{
#ifdef __x86_64__
    /* By DWARF number: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, and r8 to r15. */
    static const uint8_t positions[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};
    *registers = (struct user_registers){.valid = UINT16_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(positions); i++)
        registers->values[i] = saved[positions[i]];
#else
    memcpy(registers->values, saved, sizeof(registers->values));
    registers->valid = UINT32_MAX;
#endif
    registers->pc = saved[SAVED_PC];
}

/* While the return from a function is probed, its caller's address is the kernel's trampoline. */
static void restore_return_address(struct buffer *copy, const struct sample_packet *packet,
                                   struct user_registers *registers, struct sample_record *sample)
{
    enum { LINK_REGISTER = 30 };
    if (!packet->hidden_return || !packet->trampoline)
        return;
    if (registers->values[LINK_REGISTER] == packet->trampoline)
        registers->values[LINK_REGISTER] = packet->hidden_return;
    buffer_clear(copy);
    buffer_append(copy, sample->stack, sample->stack_size);
    if (copy->length <= RED_ZONE)
        return;
    char *slot = memmem(copy->data + RED_ZONE, copy->length - RED_ZONE, &packet->trampoline,
                        sizeof(packet->trampoline));
    if (slot) {
        memcpy(slot, &packet->hidden_return, sizeof(packet->hidden_return));
        sample->stack = (const uint8_t *)copy->data;
    }
}

/* Gives how many there are. */
static size_t convert_gaps(const struct sample_packet *packet, struct stack_gap *gaps)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_GAPS; i++) {
        uint64_t page = packet->gaps.items[i] % COPY_STEP;
        if (page && page * COPY_STEP < packet->stack_size + packet->stack_address % COPY_STEP)
            gaps[count++] = (struct stack_gap){page * COPY_STEP - packet->stack_address % COPY_STEP,
                                               packet->gaps.items[i] - page};
    }
    return count;
}

static void set_user_stack(struct packet_reader *reader, const struct sample_packet *packet,
                           struct user_registers *registers, struct sample_record *sample)
{
    const uint8_t *bytes = (const uint8_t *)packet;
    convert_registers(packet->registers, registers);
    sample->registers = registers;
    sample->stack_cut = packet->flags & SAMPLE_CUT;
    sample->cut_by_backlog = packet->flags & SAMPLE_CROWDED;
    if (packet->flags & SAMPLE_UNCOPIED) {
        fetch_stack(packet->head.tid, packet->stack_address, packet->stack_size, &reader->stack,
                    sample);
        return;
    }
    sample->user_chain = (const uint64_t *)(bytes + packet->chain_offset);
    sample->user_depth = packet->chain_depth;
    sample->stack = bytes + packet->stack_offset;
    sample->stack_size = packet->stack_size;
    sample->stack_address = packet->stack_address;
    restore_return_address(&reader->stack, packet, registers, sample);
}

void packet_reader_deinit(struct packet_reader *reader)
{
    buffer_deinit(&reader->stack);
    vector_for_each (snapshot, &reader->snapshots)
        buffer_deinit(&snapshot->bytes);
    vector_deinit(&reader->snapshots);
}

/* A timer may send the same thread's whole snapshot between two parts of a probe's. */
static struct error *read_snapshot(struct packet_reader *reader,
                                   const struct snapshot_packet *packet)
{
    if (packet->head.cpu >= reader->snapshots.count)
        TRY_ALLOC(vector_resize(&reader->snapshots, packet->head.cpu + 1U));
    struct last_snapshot *last = &reader->snapshots.items[packet->head.cpu];
    bool fits = !packet->position ||
                (last->tid == packet->head.tid && packet->position <= last->bytes.length);
    last->tid = fits ? packet->head.tid : 0;
    last->bytes.length = fits ? packet->position : 0;
    buffer_append(&last->bytes, packet + 1, packet->head.size - sizeof(*packet));
    return buffer_check(&last->bytes);
}

static struct error *set_snapshot(struct packet_reader *reader, const struct sample_packet *packet,
                                  struct record *record)
{
    if (packet->flags & SAMPLE_UNCOPIED)
        return ingest_poll_runtime(reader->dispatch->recording->ingest, record);
    if (packet->flags & SAMPLE_URGENT)
        TRY(ingest_poll_runtime(reader->dispatch->recording->ingest, record));
    if (!(packet->flags & SAMPLE_SNAPSHOT) || record->cpu >= reader->snapshots.count)
        return NULL;
    const struct last_snapshot *last = &reader->snapshots.items[record->cpu];
    if (last->tid == record->tid)
        record->sample.snapshot = (struct runtime_snapshot){last->bytes.data, last->bytes.length};
    return NULL;
}

static struct error *read_sample(struct packet_reader *reader, const struct sample_packet *packet,
                                 struct record *record, bool in_order)
{
    struct user_registers registers;
    struct stack_gap gaps[MOST_GAPS];
    char name[COMM_SIZE + 1] = "";
    memcpy(name, packet->name, COMM_SIZE);
    record->type = RECORD_SAMPLE;
    record->cgroup = packet->cgroup;
    struct sample_record *sample = &record->sample;
    *sample = (struct sample_record){.name = name,
                                     .kernel_chain = (const uint64_t *)(packet + 1),
                                     .kernel_depth = packet->kernel_depth};
    if (packet->flags & SAMPLE_IN_HANDLER)
        TRY(drop_handler_frames(reader->dispatch->recording, sample));
    if (packet->flags & SAMPLE_FOREIGN) {
        reader->foreign_samples++;
        sample->user_chain = (const uint64_t *)&packet->registers[SAVED_PC];
        sample->user_depth = 1;
        sample->stack_cut = true;
    } else if (packet->flags & SAMPLE_USER) {
        set_user_stack(reader, packet, &registers, sample);
        sample->gaps = gaps;
        sample->gap_count = convert_gaps(packet, gaps);
        TRY(set_snapshot(reader, packet, record));
    }
    return dispatch_message(reader->dispatch, record, &packet->head.message, in_order);
}

static struct error *read_packet(struct packet_reader *reader, const struct packet *packet,
                                 bool in_order)
{
    struct record record = {RECORD_NOTE, packet->time, packet->pid, packet->tid, packet->cpu};
    if (packet->form == PACKET_SAMPLE)
        return read_sample(reader, (const struct sample_packet *)packet, &record, in_order);
    if (packet->form == PACKET_NOTE)
        return dispatch_message(reader->dispatch, &record, &packet->message, in_order);
    if (packet->form == PACKET_SNAPSHOT)
        return read_snapshot(reader, (const struct snapshot_packet *)packet);
    if (packet->form == PACKET_DESCRIPTION) {
        struct collector *collector =
            &reader->dispatch->collectors->items[packet->message.collector];
        return collector->type->describe(collector, packet->time, packet + 1,
                                         packet->size - sizeof(*packet));
    }
    if (packet->form == PACKET_RUNTIME) {
        record.type = RECORD_RUNTIME;
        record.runtime.bytes = packet + 1;
        record.runtime.size = packet->size - sizeof(*packet);
        return ingest_push(reader->dispatch->recording->ingest, &record);
    }
    record.type = RECORD_ARGUMENTS;
    record.arguments.text = (const char *)(packet + 1);
    record.arguments.size = packet->size - sizeof(*packet);
    return dispatch_task_record(reader->dispatch, &record);
}

/* The CPUs share one ring, so all but a few of its packets are in order of time already. */
struct error *read_packets(struct packet_reader *reader, struct batch *batch, uint64_t due)
{
    if (batch->lent)
        return read_packet(reader, batch->lent, batch->lent->time <= due);
    /* Each packet's time becomes the earliest from it onwards. */
    uint64_t *earliest = (void *)batch->times.data;
    size_t count = batch->times.length / sizeof(*earliest), offset = 0;
    for (size_t i = count; i > 1; i--)
        earliest[i - 2] = MIN(earliest[i - 2], earliest[i - 1]);
    for (size_t i = 0; i < count; i++) {
        const struct packet *packet = (const void *)(batch->packets.data + offset);
        offset += (packet->size + 7) & ~7U;
        prefetch_next_packet(packet, packet->size, SMALL_PACKET);
        TRY(read_packet(reader, packet, packet->time <= MIN(earliest[i], due)));
    }
    return NULL;
}
