/* io: the bytes that system calls read and write; and io-time: how long those calls take. */
#include "capture/recording.h"

#include <sys/syscall.h>

enum { BYTES, TIME };

static bool matches(const char *name)
{
    return string_equal(name, "io") || string_equal(name, "io-time");
}

static struct error *add(struct capture *capture, struct source *source, const char *name)
{
    static const uint16_t calls[] = {
        SYS_read,    SYS_pread64,  SYS_readv,  SYS_preadv,   SYS_preadv2,  SYS_recvfrom,
        SYS_write,   SYS_pwrite64, SYS_writev, SYS_pwritev,  SYS_pwritev2, SYS_sendto,
        SYS_recvmsg, SYS_sendmsg,  SYS_splice, SYS_vmsplice, SYS_sendfile, SYS_copy_file_range,
    };
    (void)name;
    struct settings *settings = &capture->settings;
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        settings->transfers[calls[i]] = TRANSFER_BYTES;
    settings->transfers[SYS_recvmmsg] = settings->transfers[SYS_sendmmsg] = TRANSFER_MESSAGES;
    settings->io_source = (uint32_t)source->index + 1;
    TRY(source_add_event(capture, source, BYTES, "io", UNIT_BYTES, EVENT_HAS_CPU | EVENT_EXACT));
    TRY(source_add_event(capture, source, TIME, "io-time", UNIT_NANOSECONDS, EVENT_HAS_CPU));
    source->tallies[BYTES].metered = source->tallies[TIME].metered = true;
    source->cost = COST_OF_A_KERNEL_PROBE;
    TRY(source_use_program(capture, "on_call"));
    return source_use_program(capture, "on_return");
}

static struct error *handle(struct capture *capture, struct source *source,
                            const struct record *record, uint32_t stack, uint32_t thread)
{
    source_add_row(capture, source, BYTES, row_of(record, record->sample.weight, stack, thread));
    source_add_row(capture, source, TIME, row_of(record, record->sample.detail[0], stack, thread));
    return NULL;
}

const struct event_type io_events = {
    .matches = matches, .shared = true, .needs_bpf = true, .add = add, .handle = handle};
