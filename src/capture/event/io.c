/*
 * io and io-time: the bytes that system calls read and write, and how long those calls and the ones
 * that flush take. This file lists the calls, and bpf/kernel/io.h measures them. Each row is
 * labelled with its file (capture/files).
 */
#include "capture/bpf/backend.h"
#include "capture/event/registry.h"
#include "capture/files/file_labels.h"

#include <linux/net.h>
#include <sys/syscall.h>

enum { BYTES, TIME };

/* A number that a kind of program has no call for. */
#define NONE MOST_SYSTEM_CALLS

#ifdef __x86_64__
#define COMPATIBLE(i386, arm) i386
#else
#define COMPATIBLE(i386, arm) arm
#endif

/* Each with its number in 64-bit programs, and in this machine's 32-bit ones. */
static const struct system_call {
    uint16_t native, compatible;
    enum transfer kind;
} calls[] = {
    {SYS_read, 3, TRANSFER_READ},
    {SYS_write, 4, TRANSFER_WRITE},
    {SYS_readv, 145, TRANSFER_READ},
    {SYS_writev, 146, TRANSFER_WRITE},
    {SYS_pread64, 180, TRANSFER_READ},
    {SYS_pwrite64, 181, TRANSFER_WRITE},
    {SYS_preadv, COMPATIBLE(333, 361), TRANSFER_READ},
    {SYS_pwritev, COMPATIBLE(334, 362), TRANSFER_WRITE},
    {SYS_preadv2, COMPATIBLE(378, 392), TRANSFER_READ},
    {SYS_pwritev2, COMPATIBLE(379, 393), TRANSFER_WRITE},
    {SYS_sendfile, 187, TRANSFER_SENDFILE},
    {SYS_sendfile, 239, TRANSFER_SENDFILE},
    {SYS_splice, COMPATIBLE(313, 340), TRANSFER_SPLICE},
    {SYS_vmsplice, COMPATIBLE(316, 343), TRANSFER_VMSPLICE},
    {SYS_copy_file_range, COMPATIBLE(377, 391), TRANSFER_SPLICE},

    {SYS_sendto, COMPATIBLE(369, 290), TRANSFER_SEND_TO},
    {NONE, COMPATIBLE(NONE, 289), TRANSFER_WRITE},
    {SYS_sendmsg, COMPATIBLE(370, 296), TRANSFER_SEND_MESSAGE},
    {SYS_sendmmsg, COMPATIBLE(345, 374), TRANSFER_SEND_MESSAGES},
    {SYS_recvfrom, COMPATIBLE(371, 292), TRANSFER_RECEIVE_FROM},
    {NONE, COMPATIBLE(NONE, 291), TRANSFER_RECEIVE},
    {SYS_recvmsg, COMPATIBLE(372, 297), TRANSFER_RECEIVE_MESSAGE},
    {SYS_recvmmsg, COMPATIBLE(337, 365), TRANSFER_RECEIVE_MESSAGES},
    {SYS_recvmmsg, 417, TRANSFER_RECEIVE_MESSAGES},
    {NONE, COMPATIBLE(102, NONE), TRANSFER_SOCKETCALL},

    {SYS_fsync, 118, TRANSFER_SYNC},
    {SYS_fdatasync, 148, TRANSFER_SYNC},
    {SYS_msync, 144, TRANSFER_SYNC_MAPPING},
    {SYS_sync, 36, TRANSFER_SYNC_ALL},
    {SYS_syncfs, COMPATIBLE(344, 373), TRANSFER_SYNC_FILE_SYSTEM},
    {SYS_sync_file_range, COMPATIBLE(314, 341), TRANSFER_SYNC},

    {SYS_io_submit, COMPATIBLE(248, 246), TRANSFER_SUBMIT},
    {SYS_io_getevents, COMPATIBLE(247, 245), TRANSFER_COLLECT},
    {SYS_io_pgetevents, COMPATIBLE(385, 399), TRANSFER_COLLECT},
    {SYS_io_pgetevents, 416, TRANSFER_COLLECT},
    {SYS_io_uring_setup, 425, TRANSFER_RING},
    {SYS_io_uring_enter, 426, TRANSFER_RING},
};

static const uint8_t socket_operations[] = {
    [SYS_SEND] = TRANSFER_WRITE,
    [SYS_SENDTO] = TRANSFER_SEND_TO,
    [SYS_SENDMSG] = TRANSFER_SEND_MESSAGE,
    [SYS_SENDMMSG] = TRANSFER_SEND_MESSAGES,
    [SYS_RECV] = TRANSFER_RECEIVE,
    [SYS_RECVFROM] = TRANSFER_RECEIVE_FROM,
    [SYS_RECVMSG] = TRANSFER_RECEIVE_MESSAGE,
    [SYS_RECVMMSG] = TRANSFER_RECEIVE_MESSAGES,
};

typedef VECTOR(struct transfer_message) part_vector;

struct io {
    struct file_labels labels;
    struct map parts; /* by tid: a part_vector, until the call itself comes */
};

static bool matches(const char *name)
{
    return string_equal(name, "io") || string_equal(name, "io-time");
}

static struct error *add(struct collector *collector, const char *name)
{
    (void)name;
    struct io *io = collector->state = calloc(1, sizeof(*io));
    TRY_ALLOC(io);
    file_labels_init(&io->labels, collector->recording->profile);
    struct settings *settings = &collector->plan->settings;
    for (const struct system_call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
        if (call->native != NONE)
            settings->transfers[CALLS_NATIVE][call->native] = (uint8_t)call->kind;
        if (call->compatible != NONE)
            settings->transfers[CALLS_32_BIT][call->compatible] = (uint8_t)call->kind;
    }
    memcpy(settings->transfers[CALLS_SOCKETCALL], socket_operations, sizeof(socket_operations));
    settings->io_collector = collector->index + 1U;
    TRY(collector_add_event(collector, BYTES, "io", UNIT_BYTES, EVENT_HAS_CPU | EVENT_EXACT));
    TRY(collector_add_event(collector, TIME, "io-time", UNIT_NANOSECONDS, EVENT_HAS_CPU));
    collector->accounts[BYTES].counted_in_kernel = collector->accounts[TIME].counted_in_kernel =
        true;
    collector->cost = COST_OF_A_KERNEL_PROBE;
    TRY(collector_use_program(collector, "on_call"));
    TRY(collector_use_program(collector, "on_return"));
    return collector_use_program(collector, "after_return");
}

static struct error *describe(struct collector *collector, uint64_t time, const void *bytes,
                              size_t size)
{
    (void)size;
    struct io *io = collector->state;
    return file_table_add(&io->labels.files, time, bytes);
}

static struct error *add_rows(struct collector *collector, const struct occurrence *occurrence,
                              const struct transfer_message *transfer)
{
    struct io *io = collector->state;
    struct sample row = row_of(occurrence, transfer->bytes);
    TRY(file_labels_of(&io->labels, transfer, row.thread, row.time, &row.labels));
    collector_add_row(collector, BYTES, row);
    row.weight = transfer->nanoseconds;
    collector_add_row(collector, TIME, row);
    return NULL;
}

/* Takes SHARE out of WHOLE from what is LEFT. */
static uint64_t take_share(__u64 *left, uint64_t share, uint64_t whole)
{
    __extension__ uint64_t taken = whole ? (uint64_t)((unsigned __int128)*left * share / whole) : 0;
    *left -= taken;
    return taken;
}

/* Divides a call's weight among its parts by their bytes, or evenly if they have none. */
static struct error *add_parts(struct collector *collector, const struct occurrence *occurrence,
                               const struct transfer_message *parts, size_t count)
{
    struct transfer_message call = occurrence->message->transfer;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += parts[i].bytes;
    uint64_t whole = bytes ?: count;
    for (size_t i = 0; i < count; i++) {
        struct transfer_message part = parts[i];
        uint64_t share = bytes ? part.bytes : 1;
        part.bytes = take_share(&call.bytes, share, whole);
        part.nanoseconds = take_share(&call.nanoseconds, share, whole);
        part.bytes_are_sampled = call.bytes_are_sampled;
        part.time_is_sampled = call.time_is_sampled;
        whole -= share;
        TRY(add_rows(collector, occurrence, &part));
    }
    return NULL;
}

static struct error *keep_part(struct io *io, uint32_t tid, const struct transfer_message *part)
{
    part_vector *parts = map_get_pointer(&io->parts, tid);
    if (!parts) {
        cleanup_free part_vector *fresh = calloc(1, sizeof(*fresh));
        TRY_ALLOC(fresh && map_set_pointer(&io->parts, tid, fresh));
        parts = TAKE(fresh);
    }
    TRY_ALLOC(vector_push(parts, *part));
    return NULL;
}

static void destroy_parts(part_vector *parts)
{
    vector_deinit(parts);
    free(parts);
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    struct io *io = collector->state;
    const struct transfer_message *transfer = &occurrence->message->transfer;
    if (occurrence->message->type == MESSAGE_TRANSFER_PART)
        return keep_part(io, occurrence->tid, transfer);
    part_vector *parts = transfer->parts ? map_get_pointer(&io->parts, occurrence->tid) : NULL;
    if (!parts)
        return add_rows(collector, occurrence, transfer);
    /* Any before the last are of a call that was lost. */
    size_t count = MIN(transfer->parts, parts->count);
    struct error *error =
        add_parts(collector, occurrence, parts->items + parts->count - count, count);
    map_remove(&io->parts, occurrence->tid);
    destroy_parts(parts);
    return error;
}

static struct error *update(struct collector *collector, bool present)
{
    (void)present;
    struct recording *recording = collector->recording;
    struct losses losses = programs_losses(programs_of(collector->backend));
    const char *fix = "the event tracepoint:io_uring:io_uring_complete counts the requests";
    set_problem(recording, "io_uring", "io", losses.uses_io_uring ? fix : NULL,
                "the target uses io_uring: io lacks the bytes that went through it, and io-time "
                "has only the time in its system calls");
    /* While the target runs, a few are always on their way. */
    enum { PART_IN_FLIGHT = 10 };
    uint64_t missing =
        losses.submitted_requests - MIN(losses.submitted_requests, losses.collected_requests);
    fix = "the event tracepoint:syscalls:sys_enter_io_submit shows where they were made";
    set_problem(recording, "io_submit", "io",
                missing > (recording->finished ? 0 : losses.submitted_requests / PART_IN_FLIGHT)
                    ? fix
                    : NULL,
                "io lacks the bytes of %s of the %s requests made with io_submit, since "
                "io_getevents had not given their results",
                format_count(missing).text, format_count(losses.submitted_requests).text);
    return NULL;
}

static void destroy(struct collector *collector)
{
    struct io *io = collector->state;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&io->parts, &position));)
        destroy_parts(map_value_pointer(slot->value));
    map_deinit(&io->parts);
    file_labels_deinit(&io->labels);
    free(io);
}

const struct event_type io_events = {
    .matches = matches,
    .shared = true,
    .needs_bpf = true,
    .add = add,
    .describe = describe,
    .handle = handle,
    .update = update,
    .destroy = destroy,
};
