/*
 * io and io-time: the bytes that system calls read and write, and how long those calls and the ones
 * that flush take. This file lists the calls, and bpf/kernel/io.h measures them.
 */
#include "capture/bpf/backend.h"
#include "capture/event/registry.h"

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
    {SYS_read, 3, TRANSFER_BYTES},
    {SYS_write, 4, TRANSFER_BYTES},
    {SYS_readv, 145, TRANSFER_BYTES},
    {SYS_writev, 146, TRANSFER_BYTES},
    {SYS_pread64, 180, TRANSFER_BYTES},
    {SYS_pwrite64, 181, TRANSFER_BYTES},
    {SYS_preadv, COMPATIBLE(333, 361), TRANSFER_BYTES},
    {SYS_pwritev, COMPATIBLE(334, 362), TRANSFER_BYTES},
    {SYS_preadv2, COMPATIBLE(378, 392), TRANSFER_BYTES},
    {SYS_pwritev2, COMPATIBLE(379, 393), TRANSFER_BYTES},
    {SYS_sendfile, 187, TRANSFER_BYTES},
    {SYS_sendfile, 239, TRANSFER_BYTES},
    {SYS_splice, COMPATIBLE(313, 340), TRANSFER_BYTES},
    {SYS_vmsplice, COMPATIBLE(316, 343), TRANSFER_BYTES},
    {SYS_copy_file_range, COMPATIBLE(377, 391), TRANSFER_BYTES},

    {SYS_sendto, COMPATIBLE(369, 290), TRANSFER_BYTES},
    {SYS_sendto, COMPATIBLE(NONE, 289), TRANSFER_BYTES},
    {SYS_sendmsg, COMPATIBLE(370, 296), TRANSFER_BYTES},
    {SYS_sendmmsg, COMPATIBLE(345, 374), TRANSFER_SEND_MESSAGES},
    {SYS_recvfrom, COMPATIBLE(371, 292), TRANSFER_RECEIVE},
    {SYS_recvfrom, COMPATIBLE(NONE, 291), TRANSFER_RECEIVE},
    {SYS_recvmsg, COMPATIBLE(372, 297), TRANSFER_RECEIVE_MESSAGE},
    {SYS_recvmmsg, COMPATIBLE(337, 365), TRANSFER_RECEIVE_MESSAGES},
    {SYS_recvmmsg, 417, TRANSFER_RECEIVE_MESSAGES},
    {NONE, COMPATIBLE(102, NONE), TRANSFER_SOCKETCALL},

    {SYS_fsync, 118, TRANSFER_NO_BYTES},
    {SYS_fdatasync, 148, TRANSFER_NO_BYTES},
    {SYS_msync, 144, TRANSFER_NO_BYTES},
    {SYS_sync, 36, TRANSFER_NO_BYTES},
    {SYS_syncfs, COMPATIBLE(344, 373), TRANSFER_NO_BYTES},
    {SYS_sync_file_range, COMPATIBLE(314, 341), TRANSFER_NO_BYTES},

    {SYS_io_submit, COMPATIBLE(248, 246), TRANSFER_SUBMIT},
    {SYS_io_getevents, COMPATIBLE(247, 245), TRANSFER_COLLECT},
    {SYS_io_pgetevents, COMPATIBLE(385, 399), TRANSFER_COLLECT},
    {SYS_io_pgetevents, 416, TRANSFER_COLLECT},
    {SYS_io_uring_setup, 425, TRANSFER_RING},
    {SYS_io_uring_enter, 426, TRANSFER_RING},
};

static const uint8_t socket_operations[] = {
    [SYS_SEND] = TRANSFER_BYTES,
    [SYS_SENDTO] = TRANSFER_BYTES,
    [SYS_SENDMSG] = TRANSFER_BYTES,
    [SYS_SENDMMSG] = TRANSFER_SEND_MESSAGES,
    [SYS_RECV] = TRANSFER_RECEIVE,
    [SYS_RECVFROM] = TRANSFER_RECEIVE,
    [SYS_RECVMSG] = TRANSFER_RECEIVE_MESSAGE,
    [SYS_RECVMMSG] = TRANSFER_RECEIVE_MESSAGES,
};

static bool matches(const char *name)
{
    return string_equal(name, "io") || string_equal(name, "io-time");
}

static struct error *add(struct collector *collector, const char *name)
{
    (void)name;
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

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    const struct transfer_message *transfer = &occurrence->message->transfer;
    collector_add_row(collector, BYTES, row_of(occurrence, transfer->bytes));
    collector_add_row(collector, TIME, row_of(occurrence, transfer->nanoseconds));
    return NULL;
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

const struct event_type io_events = {
    .matches = matches,
    .shared = true,
    .needs_bpf = true,
    .add = add,
    .handle = handle,
    .update = update,
};
