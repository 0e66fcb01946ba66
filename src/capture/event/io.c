/* io: the bytes that system calls read and write; and io-time: how long those calls take. */
#include "capture/event/registry.h"

#include <sys/syscall.h>

enum { BYTES, TIME };

static bool matches(const char *name)
{
    return string_equal(name, "io") || string_equal(name, "io-time");
}

static struct error *add(struct collector *collector, const char *name)
{
    static const uint16_t calls[] = {
        SYS_read,    SYS_pread64,  SYS_readv,  SYS_preadv,   SYS_preadv2,  SYS_recvfrom,
        SYS_write,   SYS_pwrite64, SYS_writev, SYS_pwritev,  SYS_pwritev2, SYS_sendto,
        SYS_recvmsg, SYS_sendmsg,  SYS_splice, SYS_vmsplice, SYS_sendfile, SYS_copy_file_range,
    };
    (void)name;
    struct settings *settings = &collector->plan->settings;
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        settings->transfers[calls[i]] = TRANSFER_BYTES;
    settings->transfers[SYS_recvmmsg] = settings->transfers[SYS_sendmmsg] = TRANSFER_MESSAGES;
    settings->io_collector = collector->index + 1U;
    TRY(collector_add_event(collector, BYTES, "io", UNIT_BYTES, EVENT_HAS_CPU | EVENT_EXACT));
    TRY(collector_add_event(collector, TIME, "io-time", UNIT_NANOSECONDS, EVENT_HAS_CPU));
    collector->accounts[BYTES].counted_in_kernel = collector->accounts[TIME].counted_in_kernel =
        true;
    collector->cost = COST_OF_A_KERNEL_PROBE;
    TRY(collector_use_program(collector, "on_call"));
    return collector_use_program(collector, "on_return");
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    const struct transfer_message *transfer = &occurrence->message->transfer;
    collector_add_row(collector, BYTES, row_of(occurrence, transfer->bytes));
    collector_add_row(collector, TIME, row_of(occurrence, transfer->nanoseconds));
    return NULL;
}

const struct event_type io_events = {
    .matches = matches, .shared = true, .needs_bpf = true, .add = add, .handle = handle};
