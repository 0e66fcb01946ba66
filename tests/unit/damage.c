/* A file of each format, cut at each byte and with each byte changed. */
#include "base/os/file.h"
#include "support/profiles.h"

#include <lzma.h>
#include <math.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

/* Where a format can end without anything to show that more was to come. */
enum ending { ENDS_MARKED, ENDS_AT_A_LINE, ENDS_AT_A_RECORD };

struct subject {
    const char *name;
    enum ending ending;
    bool checksummed;
    struct buffer bytes;
    char *whole; /* see read_samples */
};

static void subject_deinit(struct subject *subject)
{
    buffer_deinit(&subject->bytes);
    free(subject->whole);
}

/* A line for each sample, of its weight and frames; or NULL after a clear error. */
static char *read_samples(const struct subject *subject, size_t size, bool *warned)
{
    cleanup_profile struct profile *profile = NULL;
    cleanup(error_destroy_pointer) struct error *error =
        import_bytes(subject->bytes.data, size, &profile);
    if (error) {
        if (error->code != ERROR_INPUT)
            fail_msg("%s: %s", subject->name, error->message);
        return NULL;
    }
    *warned = profile->truncated || profile->problems.count;
    cleanup_buffer struct buffer text = {0};
    buffer_append_byte(&text, '\n');
    vector_for_each (event, &profile->events) {
        for (size_t i = 0; i < event->count; i++) {
            buffer_printf(&text, "%.9g", (double)event->weights[i] / pow(10, event->scale));
            for (uint32_t id = event->stacks[i]; id; id = profile->stacks.items[id].parent) {
                const struct location *location =
                    &profile->locations.items[profile->stacks.items[id].location];
                uint32_t name = profile->frames.items[location->first_frame].name;
                buffer_printf(&text, " %s", profile_string(profile, name));
            }
            buffer_append_byte(&text, '\n');
        }
    }
    return buffer_take_string(&text);
}

static size_t count_strangers(const char *part, const char *whole)
{
    size_t count = 0;
    for (const char *end; (end = strchr(part + 1, '\n')); part = end)
        count += !memmem(whole, strlen(whole), part, (size_t)(end - part) + 1);
    return count;
}

static bool could_be_whole(const struct subject *subject, size_t size)
{
    if (subject->ending != ENDS_AT_A_LINE)
        return subject->ending == ENDS_AT_A_RECORD;
    while (size > 1 && strchr(" \t", subject->bytes.data[size - 1]))
        size--;
    return strchr(")\n", subject->bytes.data[size - 1]);
}

static void check_cut(const struct subject *subject, size_t size)
{
    bool warned = false;
    cleanup_free char *part = read_samples(subject, size, &warned);
    if (!part || string_equal(part, subject->whole))
        return;
    if (!warned && !could_be_whole(subject, size))
        fail_msg("%s cut at %zu: nothing is said", subject->name, size);
    /* The sample that the cut goes through may be kept in part. One line can't show a format. */
    bool has_line = subject->checksummed || memchr(subject->bytes.data, '\n', size);
    if (has_line && count_strangers(part, subject->whole) > !subject->checksummed)
        fail_msg("%s cut at %zu gives false samples:%s", subject->name, size, part);
}

/* Gives whether a checksum should have kept false samples out, and did not. */
static bool check_change(struct subject *subject, size_t at)
{
    char byte = subject->bytes.data[at];
    subject->bytes.data[at] = (char)(byte ^ (at % 3 ? 1 << at % 8 : 0xff));
    bool warned = false;
    cleanup_free char *part = read_samples(subject, subject->bytes.length, &warned);
    subject->bytes.data[at] = byte;
    if (!part || !subject->checksummed || string_equal(part, subject->whole))
        return false;
    if (!warned)
        fail_msg("%s changed at %zu: nothing is said", subject->name, at);
    return count_strangers(part, subject->whole);
}

static void check_everywhere(struct subject *subject)
{
    bool warned;
    subject->whole = read_samples(subject, subject->bytes.length, &warned);
    require(subject->whole && subject->whole[1]);
    size_t unchecked = 0;
    for (size_t at = 0; at < subject->bytes.length; at++) {
        check_cut(subject, at);
        unchecked += check_change(subject, at);
    }
    /* A change that hides the end of a stream, and so its checksum, looks just like a cut. */
    assert_true(unchecked <= subject->bytes.length / 20);
}

static void check_fixture(const char *name, enum ending ending)
{
    cleanup(subject_deinit) struct subject subject = {name, ending};
    cleanup_free char *path = string_printf("fixtures/%s", name);
    assert_ok(read_file(path, 1 << 20, &subject.bytes));
    check_everywhere(&subject);
}

TEST(text)
{
    check_fixture("text/cases/period-weights.in", ENDS_AT_A_LINE);
    check_fixture("text/cases/no-callchain.in", ENDS_AT_A_LINE);
    check_fixture("text/cases/folded-fractional.in", ENDS_AT_A_LINE);
    check_fixture("text/cases/bcc-multiline.in", ENDS_AT_A_LINE);
    check_fixture("text/bpftrace.txt", ENDS_AT_A_LINE);
    check_fixture("text/dtrace.txt", ENDS_AT_A_LINE);
}

TEST(documents)
{
    check_fixture("speedscope/both-kinds.json", ENDS_MARKED);
    check_fixture("cpuprofile/flat.cpuprofile", ENDS_MARKED);
    check_fixture("trace/samples.json", ENDS_MARKED);
    check_fixture("firefox/tables-in-threads.json", ENDS_MARKED);
    check_fixture("pprof/inlined.pb", ENDS_MARKED);
}

TEST(flight_recording)
{
    check_fixture("jfr/two-chunks.jfr", ENDS_AT_A_RECORD);
}

TEST(perf_data)
{
    check_fixture("perf-data/two-events.data", ENDS_MARKED);
    check_fixture("perf-data/big-endian-group.stream", ENDS_AT_A_RECORD);
}

static size_t pack_gzip(const struct buffer *text, uint8_t *packed, size_t room)
{
    z_stream stream = {.next_in = (const uint8_t *)text->data,
                       .avail_in = (uInt)text->length,
                       .next_out = packed,
                       .avail_out = (uInt)room};
    require(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
    return stream.total_out;
}

static size_t pack_xz(const struct buffer *text, uint8_t *packed, size_t room)
{
    size_t size = 0;
    require(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, (const uint8_t *)text->data,
                                    text->length, packed, &size, room) == LZMA_OK);
    return size;
}

static size_t pack_zstd(const struct buffer *text, uint8_t *packed, size_t room)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, packed, room, text->data, text->length);
    ZSTD_freeCCtx(context);
    require(!ZSTD_isError(size));
    return size;
}

TEST(compressed_text)
{
    static const struct {
        const char *name;
        size_t (*pack)(const struct buffer *text, uint8_t *packed, size_t room);
    } packers[] = {{"gzip", pack_gzip}, {"xz", pack_xz}, {"zstd", pack_zstd}};
    cleanup_buffer struct buffer text = {0};
    for (int i = 0; i < 30; i++)
        buffer_printf(&text, "main;work%d;leaf %d\n", i % 7, 1000 + 37 * i);
    for (size_t i = 0; i < ARRAY_SIZE(packers); i++) {
        cleanup(subject_deinit) struct subject subject = {packers[i].name, ENDS_MARKED, true};
        uint8_t packed[1024];
        buffer_append(&subject.bytes, packed, packers[i].pack(&text, packed, sizeof(packed)));
        check_everywhere(&subject);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text),
        cmocka_unit_test(documents),
        cmocka_unit_test(flight_recording),
        cmocka_unit_test(perf_data),
        cmocka_unit_test(compressed_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
