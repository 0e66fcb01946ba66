/* From the bytes of the rings to ingest's records. */
#include "base/os/file.h"
#include "capture/recording.h"
#include "capture/target/system.h"

#include <sys/uio.h>

enum { ARGUMENTS_LIMIT = 4 << 20 };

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

void fetch_stack(struct capture *capture, uint32_t tid, uint64_t address, size_t size,
                 struct sample_record *sample)
{
    struct buffer *room = &capture->fetched_stack;
    if (!buffer_reserve(room, size))
        return;
    struct iovec local = {room->data, size}, remote = {map_value_pointer(address), size};
    ssize_t got = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    sample->stack = (const uint8_t *)room->data;
    sample->stack_size = (size_t)MAX(got, 0);
    sample->stack_address = address;
}

/* A running process may be moved into a cgroup, and no record says so. */
static struct error *meet_process(struct capture *capture, const struct record *record)
{
    if (capture->target.kind != TARGET_CGROUP || !record->pid || record->pid == RECORD_KERNEL_PID)
        return NULL;
    uint32_t pid = record->type == RECORD_FORK ? record->fork.parent_pid : record->pid;
    bool known = map_find(&capture->known_processes, pid) != NULL;
    TRY_ALLOC(map_set(&capture->known_processes, pid, 0) &&
              map_set(&capture->known_processes, record->pid, 0));
    if (record->type == RECORD_FORK && record->pid == record->tid)
        return known ? NULL : ingest_add_running_process(capture->ingest, pid, record->time - 1);
    bool fresh = record->type == RECORD_NAME && record->name.exec;
    return known || fresh ? NULL : ingest_add_running_process(capture->ingest, pid, capture->time);
}

static bool is_left_out(const struct capture *capture, const struct record *record)
{
    return (capture->trigger_time && record->time > capture->trigger_time) ||
           map_find(&capture->own_threads, record->tid);
}

/* A record that is NEXT, since none still to come is earlier, is spared the copy into the queue. */
static struct error *deliver(struct capture *capture, const struct record *record, bool next)
{
    if (!next)
        return ingest_push(capture->ingest, record);
    TRY(ingest_advance(capture->ingest, record->time));
    return ingest_handle(capture->ingest, record);
}

static struct error *push_sample(struct capture *capture, struct source *source,
                                 struct record *record, bool next)
{
    if (is_left_out(capture, record))
        return NULL;
    struct sample_record *sample = &record->sample;
    bool idle = !record->tid && sample->name && starts_with(sample->name, "swapper/");
    if (source->timer && !idle)
        source->sampled_time += sample->weight;
    if (source->type->handle || source->tallies[0].metered)
        sample->role = (uint32_t)source->index + 1;
    else
        sample->event = (uint32_t)source->tallies[0].event;
    if (source->type->adjust)
        TRY(source->type->adjust(capture, source, sample));
    TRY(meet_process(capture, record));
    return deliver(capture, record, next);
}

/* While the return from a function is probed, its caller's address is the kernel's trampoline. */
static void restore_return_address(struct capture *capture, const struct sample_message *message,
                                   struct user_registers *registers, struct sample_record *sample)
{
    enum { LINK_REGISTER = 30 };
    if (!message->hidden_return || !message->trampoline)
        return;
    if (registers->values[LINK_REGISTER] == message->trampoline)
        registers->values[LINK_REGISTER] = message->hidden_return;
    struct buffer *copy = &capture->fetched_stack;
    buffer_clear(copy);
    buffer_append(copy, sample->stack, sample->stack_size);
    if (copy->length <= RED_ZONE)
        return;
    char *slot = memmem(copy->data + RED_ZONE, copy->length - RED_ZONE, &message->trampoline,
                        sizeof(message->trampoline));
    if (slot) {
        memcpy(slot, &message->hidden_return, sizeof(message->hidden_return));
        sample->stack = (const uint8_t *)copy->data;
    }
}

static struct error *dispatch_sample(struct capture *capture, const struct sample_message *message,
                                     struct record *record, bool next)
{
    const uint8_t *bytes = (const uint8_t *)message;
    struct user_registers registers;
    char name[TASK_NAME_SIZE + 1] = "";
    memcpy(name, message->head.name, TASK_NAME_SIZE);
    record->type = RECORD_SAMPLE;
    struct sample_record *sample = &record->sample;
    *sample = (struct sample_record){.weight = message->weight,
                                     .name = name,
                                     .kernel_chain = (const uint64_t *)(message + 1),
                                     .kernel_depth = message->kernel_depth};
    memcpy(sample->detail, message->head.detail, sizeof(sample->detail));
    if (message->flags & SAMPLE_FOREIGN) {
        capture->foreign_samples++;
        sample->user_chain = (const uint64_t *)&message->registers[SAVED_PC];
        sample->user_depth = 1;
        sample->stack_cut = true;
    } else if (message->flags & SAMPLE_USER) {
        convert_registers(message->registers, &registers);
        sample->registers = &registers;
        sample->stack_cut = message->flags & SAMPLE_CUT;
        sample->cut_by_backlog = sample->stack_cut && message->stack_size < STACK_COPY_LIMIT;
        if (message->flags & SAMPLE_UNCOPIED) {
            fetch_stack(capture, record->tid, message->stack_address, message->stack_size, sample);
        } else {
            sample->user_chain = (const uint64_t *)(bytes + message->chain_offset);
            sample->user_depth = message->chain_depth;
            sample->stack = bytes + message->stack_offset;
            sample->stack_size = message->stack_size;
            sample->stack_address = message->stack_address;
            restore_return_address(capture, message, &registers, sample);
        }
    }
    struct source *source = &capture->sources[message->head.source];
    for (uint64_t left = periods_of_sample(capture, source, record); left; left--)
        TRY(push_sample(capture, source, record, next));
    return NULL;
}

static struct error *dispatch_message(struct capture *capture, const struct message *message,
                                      bool next)
{
    struct record record = {
        .time = message->time, .pid = message->pid, .tid = message->tid, .cpu = message->cpu};
    if (message->type == MESSAGE_SAMPLE)
        return dispatch_sample(capture, (const struct sample_message *)message, &record, next);
    if (is_left_out(capture, &record))
        return NULL;
    if (message->type == MESSAGE_ARGUMENTS) {
        record.type = RECORD_ARGUMENTS;
        record.arguments.text = (const char *)(message + 1);
        record.arguments.size = message->size - sizeof(*message);
    } else {
        record.type = RECORD_NOTE;
        record.note.role = message->source + 1U;
        memcpy(record.note.detail, message->detail, sizeof(message->detail));
        if (message->type == MESSAGE_REPEAT) {
            record.note.role |= ROLE_REPEAT;
            record.note.detail[DETAIL_REPEAT_WEIGHT] = message->weight;
        } else {
            memcpy(record.note.text, message->name, sizeof(record.note.text) - 1);
        }
    }
    return deliver(capture, &record, next);
}

/* Without eBPF, the command line can only be looked up, if the process is still there. */
static struct error *look_up_arguments(struct capture *capture, const struct record *exec)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/cmdline", exec->pid);
    cleanup_buffer struct buffer text = {0};
    error_destroy(read_file(path, ARGUMENTS_LIMIT, &text));
    struct task_status status;
    if (!text.length || !read_task_status(exec->pid, &status) ||
        !string_equal(status.name, exec->name.text))
        return NULL;
    struct record record = *exec;
    record.type = RECORD_ARGUMENTS;
    record.arguments.text = text.data;
    record.arguments.size = text.length;
    return ingest_push(capture->ingest, &record);
}

static struct error *push_task_record(struct capture *capture, const struct record *record)
{
    bool named = record->type == RECORD_NAME;
    detachment_observe(capture, record);
    hasten_timers(capture, record->cpu);
    if (named && capture->target.kind == TARGET_SELF && is_own_thread_name(record->name.text))
        TRY_ALLOC(map_set(&capture->own_threads, record->tid, 0));
    if (record->type == RECORD_FORK && record->pid == record->tid)
        TRY(meet_process(capture, record));
    TRY(ingest_push(capture->ingest, record));
    if (named && record->name.exec)
        TRY(meet_process(capture, record));
    return named && record->name.exec && !capture->programs ? look_up_arguments(capture, record)
                                                            : NULL;
}

/* The source of a record, or NULL for one that is about the tasks. */
static struct source *source_of(struct capture *capture, const void *bytes, size_t size)
{
    return map_get_pointer(&capture->source_by_id,
                           perf_record_id(&capture->task_layout, bytes, size));
}

/* perf_event gives 0 and no name for the idle task, and for any outside wick's pid namespace. */
static struct error *push_unnumbered(struct capture *capture, struct source *source,
                                     struct record *record)
{
    struct sample_record *sample = &record->sample;
    char idle[32];
    snprintf(idle, sizeof(idle), "swapper/%u", record->cpu);
    sample->name = capture->settings.pid_namespace ? "[outside]" : idle;
    if (sample->registers) {
        capture->foreign_samples++;
        sample->user_chain = &sample->registers->pc;
        sample->user_depth = 1;
        sample->stack_cut = true;
        sample->registers = NULL;
    }
    struct error *error = push_sample(capture, source, record, false);
    sample->name = NULL;
    return error;
}

static struct error *dispatch_record(struct capture *capture,
                                     const struct perf_event_header *header)
{
    struct source *source = source_of(capture, header, header->size);
    struct perf_record *decoded = capture->decoded;
    bool sample = header->type == PERF_RECORD_SAMPLE;
    if ((sample && (!source || capture->programs)) ||
        !perf_record_decode(sample ? &source->layout : &capture->task_layout, header, header->size,
                            decoded))
        return NULL;
    if (sample && !decoded->record.tid)
        return push_unnumbered(capture, source, &decoded->record);
    if (sample)
        return push_sample(capture, source, &decoded->record, false);
    if (decoded->kind == PERF_KIND_LOST)
        *(source && !capture->programs ? &source->lost : &capture->lost_task_records) +=
            decoded->details.lost;
    else if (decoded->kind == PERF_KIND_THROTTLE && source)
        source->throttled++;
    else if (decoded->kind == PERF_KIND_RECORD)
        TRY(push_task_record(capture, &decoded->record));
    if (is_left_out(capture, &decoded->record))
        return NULL;
    for (source = capture->sources; source < capture->sources + capture->source_count; source++)
        if (source->type->observe)
            TRY(source->type->observe(capture, source, decoded));
    return NULL;
}

/* Both kinds of item are whole, aligned, and written by the kernel. */
static const struct message *next_message(const struct batch *batch, size_t *offset)
{
    if (*offset >= batch->messages.length)
        return NULL;
    const struct message *message = (const void *)(batch->messages.data + *offset);
    *offset += (message->size + 7) & ~7U;
    return message;
}

static const struct perf_event_header *next_record(const struct batch *batch, size_t *offset)
{
    if (*offset >= batch->records.length)
        return NULL;
    const struct perf_event_header *header = (const void *)(batch->records.data + *offset);
    *offset += header->size;
    return header;
}

/* A batch is in no order, so the trigger must be known before any of it is queued. */
static void find_trigger(struct capture *capture)
{
    uint64_t first = UINT64_MAX;
    const struct message *message;
    for (size_t offset = 0; (message = next_message(&capture->batch, &offset));)
        if (message->type == MESSAGE_SAMPLE && capture->sources[message->source].trigger)
            first = MIN(first, message->time);
    const struct perf_event_header *header;
    for (size_t offset = 0; (header = next_record(&capture->batch, &offset));) {
        const struct source *source = source_of(capture, header, header->size);
        if (header->type == PERF_RECORD_SAMPLE && source && source->trigger)
            first = MIN(first, perf_record_time(&source->layout, header, header->size));
    }
    if (first != UINT64_MAX)
        capture->trigger_time = first;
}

/* The CPUs share one ring, so all but a few of its messages are in order of time already. */
static struct error *dispatch_messages(struct capture *capture, uint64_t due)
{
    /* Each message's time becomes the earliest from it onwards. */
    uint64_t *earliest = (void *)capture->batch.times.data;
    size_t count = capture->batch.times.length / sizeof(*earliest), offset = 0;
    for (size_t i = count; i > 1; i--)
        earliest[i - 2] = MIN(earliest[i - 2], earliest[i - 1]);
    for (size_t i = 0; i < count; i++) {
        const struct message *message = next_message(&capture->batch, &offset);
        prefetch_next_message(message, message->size);
        TRY(dispatch_message(capture, message, message->time <= MIN(earliest[i], due)));
    }
    return NULL;
}

struct error *dispatch_batch(struct capture *capture, uint64_t due)
{
    TRY(drain_take(capture->drain, &capture->batch));
    if (capture->options->trigger && !capture->trigger_time)
        find_trigger(capture);
    /* What is known of the tasks goes first. */
    const struct perf_event_header *header;
    for (int samples = 0; samples < 2; samples++)
        for (size_t offset = 0; (header = next_record(&capture->batch, &offset));)
            if ((header->type == PERF_RECORD_SAMPLE) == samples)
                TRY(dispatch_record(capture, header));
    return dispatch_messages(capture, due);
}
