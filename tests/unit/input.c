#include "format/import.h"
#include "model/eviction.h"
#include "support/unit.h"

#include <zstd.h>

static void append_zstd(struct buffer *buffer, const char *text)
{
    size_t room = ZSTD_compressBound(strlen(text));
    require(buffer_reserve(buffer, room));
    buffer->length += ZSTD_compress(buffer->data + buffer->length, room, text, strlen(text), 1);
}

static void assert_decodes(const void *bytes, size_t size, const char *expected, bool cut)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    const char *text;
    assert_ok(input_from_memory(bytes, size, "test", &input));
    assert_ok(input_peek_all(input, &text, &size));
    assert_int_equal(size, strlen(expected));
    assert_memory_equal(text, expected, size);
    assert_int_equal(input_was_cut(input), cut);
}

TEST(zstd_frames_join_and_damage_is_told)
{
    cleanup_buffer struct buffer bytes = {0};
    buffer_append(&bytes, "\x50\x2a\x4d\x18\x02\0\0\0hi", 10);
    append_zstd(&bytes, "main;a 1\n");
    size_t first = bytes.length;
    append_zstd(&bytes, "main;b 2\n");
    assert_decodes(bytes.data, bytes.length, "main;a 1\nmain;b 2\n", false);
    for (size_t extra = 1; extra < 8; extra++)
        assert_decodes(bytes.data, first + extra, "main;a 1\n", true);
    buffer_append(&bytes, "\0\0\0\0", 4);
    assert_decodes(bytes.data, bytes.length, "main;a 1\nmain;b 2\n", false);
    buffer_append_string(&bytes, "main;c 3\n");
    assert_decodes(bytes.data, bytes.length, "main;a 1\nmain;b 2\n", true);
}

TEST(utf16_surrogates)
{
    assert_decodes("\xff\xfe\x3d\xd8\x25\xdd!\0", 8, "\xf0\x9f\x94\xa5!", false);
    assert_decodes("\xfe\xff\xd8\x3d\0!\xdd\x25", 8, "\xef\xbf\xbd!\xef\xbf\xbd", false);
    assert_decodes("\xff\xfex\0y\0z\0!", 9, "xyz", true);
}

static struct error *refuse_to_wait(void *context)
{
    (void)context;
    return error_create(ERROR_CANCELLED, "it waited");
}

static struct input *open_pipe(const struct input_options *options, int *writer)
{
    int ends[2];
    require(pipe(ends) == 0);
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
    struct input *input;
    assert_ok(input_open(path, options, &input));
    close(ends[0]);
    *writer = ends[1];
    return input;
}

TEST(a_compressed_stream_is_delivered_as_it_arrives)
{
    cleanup_close int writer = -1;
    cleanup(input_destroy_pointer) struct input *input =
        open_pipe(&(struct input_options){.waiting = refuse_to_wait}, &writer);
    for (int round = 0; round < 3; round++) {
        cleanup_buffer struct buffer bytes = {0};
        append_zstd(&bytes, "main;a 1\n");
        require(write(writer, bytes.data, bytes.length) == (ssize_t)bytes.length);
        const char *text;
        size_t size;
        assert_ok(input_peek(input, 1, &text, &size));
        assert_int_equal(size, 9);
        input_consume(input, size);
        assert_error(input_peek(input, 1, &text, &size), "it waited");
    }
    assert_int_equal(input_offset(input), 27);
}

/* Feeds a pipe one line at a time, and renumbers the profile's rows before each. */
struct trickle {
    struct profile *profile;
    const char *text;
    int writer;
    uint32_t litter;
};

static struct error *compact_and_feed(void *context)
{
    struct trickle *trickle = context;
    TRY(profile_compact(trickle->profile));
    char name[32];
    snprintf(name, sizeof(name), "litter %u", trickle->litter++);
    profile_intern_stack(trickle->profile, 0,
                         profile_intern_marker(trickle->profile, name, FRAME_MARKER));
    profile_intern_thread(trickle->profile, &(struct thread){.tid = trickle->litter});
    size_t length = strcspn(trickle->text, "\n") + 1;
    if (!*trickle->text) {
        close_pointer(&trickle->writer);
        return NULL;
    }
    require(write(trickle->writer, trickle->text, length) == (ssize_t)length);
    trickle->text += length;
    return NULL;
}

static void assert_trickles(const struct importer *importer, const char *text, const char *expected)
{
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(profile_create(&profile));
    struct trickle trickle = {profile, text};
    cleanup(input_destroy_pointer) struct input *input =
        open_pipe(&(struct input_options){NULL, compact_and_feed, &trickle}, &trickle.writer);
    assert_ok(importer->read(&(struct import){input, profile}));
    cleanup_buffer struct buffer found = {0};
    const struct event *event = &profile->events.items[0];
    for (size_t i = 0; i < event->count; i++) {
        for (uint32_t id = event->stacks[i]; id; id = profile->stacks.items[id].parent) {
            uint32_t first =
                profile->locations.items[profile->stacks.items[id].location].first_frame;
            buffer_printf(&found, "%s<",
                          profile_string(profile, profile->frames.items[first].name));
        }
        buffer_printf(&found, "%s ",
                      profile_string(profile, profile->threads.items[event->threads[i]].name));
    }
    assert_string_equal(buffer_string(&found), expected);
}

TEST(importers_survive_compaction_between_any_two_lines)
{
    assert_trickles(&folded_importer, "m;a 1\nm;b 1\nm;a 1\n", "a<m< b<m< a<m< ");
    assert_trickles(&perf_script_importer,
                    "t 1 1.0: c:\n\t1 a (/x)\n\t2 m (/x)\n\nt 1 2.0: c:\n\t3 b (inlined)\n"
                    "\t3 a (/x)\n  a.c:1\n\t2 m (/x)\n\nt 1 3.0: c:\n\t1 a (/x)\n\t2 m (/x)\n",
                    "a<m<t b<a<m<t a<m<t ");
    assert_trickles(&bcc_importer, "  a\n  m\n  - t (1)\n  1\n  b\n  m\n  - t (1)\n  1\n",
                    "a<m<t b<m<t ");
    assert_trickles(&bpftrace_importer, "@[\n a+1\n m+1\n, t]: 1\n@[\n b+1\n m+1\n, t]: 1\n",
                    "a<m<t b<m<t ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zstd_frames_join_and_damage_is_told),
        cmocka_unit_test(utf16_surrogates),
        cmocka_unit_test(a_compressed_stream_is_delivered_as_it_arrives),
        cmocka_unit_test(importers_survive_compaction_between_any_two_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
