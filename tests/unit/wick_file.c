#include "format/wick/wick_file.h"
#include "format/export.h"
#include "model/eviction.h"
#include "model/provisional.h"
#include "support/profiles.h"

#include <zstd.h>

enum { ROUNDS = 4, PER_ROUND = 10 };

static const struct view_options detailed = {.group = GROUP_THREAD, .annotate = true};

/* Streams a profile in several updates; with FORGET, the writer's side keeps none of it. */
static struct buffer stream_profile(struct profile *profile, bool forget)
{
    struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    for (uint64_t round = 0, seed = 5; round < ROUNDS; round++) {
        for (uint64_t i = 0; i < PER_ROUND; i++)
            add_random_sample(profile, &seed, 100 * round + i);
        assert_ok(wick_writer_update(writer, profile));
        if (forget) {
            profile_expire(profile, 100 * round + PER_ROUND / 2);
            assert_ok(profile_compact(profile));
        }
    }
    assert_ok(wick_writer_end(writer));
    return output.buffer;
}

static void assert_first_samples(const struct profile *part, const struct profile *whole)
{
    const struct event *event = &part->events.items[0], *all = &whole->events.items[0];
    require(event->count <= all->count);
    for (size_t i = 0; i < event->count; i++) {
        assert_int_equal(event->times[i], all->times[i]);
        assert_int_equal(event->weights[i], all->weights[i]);
        assert_int_equal(event->cpus[i], all->cpus[i]);
    }
    struct view_options range = detailed;
    range.to = event->count ? event->times[event->count - 1] + 1 : 0;
    if (range.to)
        assert_same_stacks(part, detailed, whole, range);
}

TEST(a_stream_is_whole_even_if_its_writer_forgets)
{
    cleanup_profile struct profile *kept = empty_profile(), *forgotten = empty_profile(),
                                   *read = NULL;
    cleanup_buffer struct buffer unused = stream_profile(kept, false);
    cleanup_buffer struct buffer stream = stream_profile(forgotten, true);
    assert_ok(import_bytes(stream.data, stream.length, &read));
    assert_false(read->truncated);
    assert_int_equal(read->events.items[0].count, ROUNDS * PER_ROUND);
    assert_first_samples(read, kept);
}

/* Gives how many samples a faulty file yields, which it must own up to. */
static size_t read_faulty(const char *bytes, size_t size, const struct profile *whole)
{
    cleanup_profile struct profile *read = NULL;
    cleanup(error_destroy_pointer) struct error *error = import_bytes(bytes, size, &read);
    if (error) {
        assert_int_equal(error->code, ERROR_INPUT);
        return 0;
    }
    assert_true(read->truncated);
    assert_first_samples(read, whole);
    return read->events.items[0].count;
}

TEST(a_file_cut_or_changed_anywhere_gives_its_valid_part)
{
    cleanup_profile struct profile *profile = empty_profile();
    cleanup_buffer struct buffer file = stream_profile(profile, false);
    size_t most = 0;
    for (size_t at = 0; at < file.length; at++) {
        size_t samples = read_faulty(file.data, at, profile);
        assert_true(samples >= most);
        most = samples;
        char byte = file.data[at];
        file.data[at] = (char)(byte ^ 1 << at % 8);
        assert_int_equal(read_faulty(file.data, file.length, profile), samples);
        file.data[at] = byte;
    }
    assert_int_equal(most, ROUNDS * PER_ROUND);
}

TEST(a_cut_file_claims_just_the_time_that_it_holds)
{
    enum { START = 5000, PERIOD = 1000 };
    cleanup_profile struct profile *profile = empty_profile();
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    struct event *event = &profile->events.items[0];
    profile->start_time = profile->end_time = START;
    for (uint64_t round = 0, seed = 5; round < ROUNDS; round++) {
        for (uint64_t i = 0; i < PER_ROUND; i++)
            add_random_sample(profile, &seed, profile->end_time += PERIOD);
        event->cpu_time = event->sampled_time = event->count * PERIOD;
        assert_ok(wick_writer_update(writer, profile));
    }
    uint64_t claimed = 0;
    for (size_t size = WICK_HEADER_SIZE; size <= output.buffer.length; size++) {
        cleanup_profile struct profile *read = NULL;
        cleanup(error_destroy_pointer) struct error *error =
            import_bytes(output.buffer.data, size, &read);
        if (error)
            continue;
        uint64_t held = read->events.items[0].count * PERIOD;
        assert_int_equal(profile_duration(read), held);
        claimed = read->events.items[0].sampled_time;
        assert_true(claimed == held || !claimed);
        assert_int_equal(read->events.items[0].cpu_time, claimed);
    }
    assert_int_equal(claimed, ROUNDS * PER_ROUND * PERIOD);
}

TEST(later_names_gauges_and_problems_replace_earlier_ones)
{
    cleanup_profile struct profile *profile = empty_profile(), *read = NULL;
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    uint32_t location = profile_intern_location(profile, 0, 0x10, 0);
    struct sample sample = {.weight = 1, .stack = profile_intern_stack(profile, 0, location)};
    profile_add_sample(profile, 0, &sample);
    profile_set_problem(profile, "names", "no names yet", "wait");
    assert_ok(wick_writer_update(writer, profile));

    struct frame frame = {.name = profile_intern_string(profile, "late")};
    profile_set_frames(profile, location, &frame, 1, NAMING_SETTLED);
    profile_set_problem(profile, "names", NULL, NULL);
    event_clear(&profile->events.items[0]);
    sample.weight = 5;
    profile_add_sample(profile, 0, &sample);
    assert_ok(wick_writer_update(writer, profile));
    assert_ok(wick_writer_end(writer));

    assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
    cleanup_free char *text = folded_text(read, (struct view_options){0});
    assert_string_equal(text, "late 5\n");
    assert_int_equal(read->problems.count, 0);
}

static void assert_folds_to(const struct buffer *stream, struct view_options options,
                            const char *expected)
{
    cleanup_profile struct profile *read = NULL;
    assert_ok(import_bytes(stream->data, stream->length, &read));
    cleanup_free char *text = folded_text(read, options);
    assert_string_equal(text, expected);
}

TEST(a_cut_leaves_a_gauge_in_a_state_that_it_had)
{
    cleanup_profile struct profile *profile = empty_profile();
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    uint32_t held = profile_intern_marker(profile, "held", FRAME_MARKER);
    struct sample sample = {.weight = 7, .stack = profile_intern_stack(profile, 0, held)};
    size_t first_end = 0;
    for (int round = 0; round < ROUNDS; round++) {
        event_clear(&profile->events.items[0]);
        profile_add_sample(profile, 0, &sample);
        assert_ok(wick_writer_update(writer, profile));
        first_end = first_end ?: output.buffer.length;
    }
    for (struct buffer cut = output.buffer; cut.length >= first_end; cut.length--)
        assert_folds_to(&cut, (struct view_options){0}, "held 7\n");

    event_clear(&profile->events.items[0]);
    assert_ok(wick_writer_update(writer, profile));
    assert_folds_to(&output.buffer, (struct view_options){0}, "");
}

TEST(provisional_samples_count_once_and_only_until_they_are_replaced)
{
    cleanup_profile struct profile *profile = empty_profile();
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    uint32_t asleep = profile_intern_marker(profile, "asleep", FRAME_WAIT);
    struct sample wait = {3000000000, 2000000000, profile_intern_stack(profile, 0, asleep)};
    provisional_add(profile, 0, &wait);
    assert_ok(profile_compact(profile));
    assert_ok(wick_writer_update(writer, profile));
    assert_ok(wick_writer_update(writer, profile));
    assert_folds_to(&output.buffer, (struct view_options){0}, "asleep 2000000000\n");
    assert_folds_to(&output.buffer, (struct view_options){.to = 500000000}, "asleep 500000000\n");

    size_t before_waking = output.buffer.length;
    uint32_t woken = profile_intern_marker(profile, "woken", FRAME_WAIT);
    wait.stack = profile_intern_stack(profile, 0, woken);
    provisional_clear(profile, 0);
    profile_add_sample(profile, 0, &wait);
    assert_ok(wick_writer_update(writer, profile));
    assert_folds_to(&output.buffer, (struct view_options){0}, "woken 2000000000\n");
    while (output.buffer.length-- > before_waking) {
        cleanup_profile struct profile *read = NULL;
        assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
        cleanup_free char *text = folded_text(read, (struct view_options){0});
        if (!string_equal(text, "woken 2000000000\n"))
            assert_string_equal(text, "asleep 2000000000\n");
    }
    output.buffer.length = before_waking + 1;
    assert_folds_to(&output.buffer, (struct view_options){0}, "asleep 2000000000\n");
}

TEST(provisional_samples_do_not_count_in_a_file_that_has_its_end)
{
    cleanup_profile struct profile *profile = empty_profile();
    cleanup_output struct output output = memory_output();
    uint32_t running = profile_intern_marker(profile, "running", FRAME_MARKER);
    struct sample sample = {3000, 1000, profile_intern_stack(profile, 0, running)};
    profile_add_sample(profile, 0, &sample);
    provisional_add(profile, 0, &sample);
    assert_ok(write_wick_file(profile, &output));
    assert_folds_to(&output.buffer, (struct view_options){0}, "running 1000\n");
    output.buffer.length--;
    assert_folds_to(&output.buffer, (struct view_options){0}, "running 2000\n");
}

static void append_block(struct buffer *file, uint64_t sequence, uint32_t type, const char *payload)
{
    char stored[128];
    size_t size = ZSTD_compress(stored, sizeof(stored), payload, strlen(payload), 1);
    size_t start = file->length;
    buffer_append_little_endian(file, type, 4);
    buffer_append_little_endian(file, size, 4);
    buffer_append_little_endian(file, strlen(payload), 4);
    buffer_append_little_endian(file,
                                wick_block_checksum(sequence, file->data + start, stored, size), 8);
    buffer_append(file, stored, size);
}

TEST(unknown_blocks_are_skipped_and_newer_versions_refused)
{
    cleanup_profile struct profile *profile = empty_profile(), *read = NULL, *newer = NULL;
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    assert_ok(wick_writer_update(writer, profile));
    append_block(&output.buffer, 2, 999, "from the future");
    append_block(&output.buffer, 3, BLOCK_END, "");
    assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
    assert_false(read->truncated);

    output.buffer.data[WICK_MAGIC_SIZE] = WICK_FILE_VERSION + 1;
    output.buffer.data[WICK_MAGIC_SIZE + 4] = ~(WICK_FILE_VERSION + 1);
    assert_error(import_bytes(output.buffer.data, output.buffer.length, &newer),
                 "use a newer wick");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_is_whole_even_if_its_writer_forgets),
        cmocka_unit_test(a_file_cut_or_changed_anywhere_gives_its_valid_part),
        cmocka_unit_test(a_cut_file_claims_just_the_time_that_it_holds),
        cmocka_unit_test(later_names_gauges_and_problems_replace_earlier_ones),
        cmocka_unit_test(a_cut_leaves_a_gauge_in_a_state_that_it_had),
        cmocka_unit_test(provisional_samples_count_once_and_only_until_they_are_replaced),
        cmocka_unit_test(provisional_samples_do_not_count_in_a_file_that_has_its_end),
        cmocka_unit_test(unknown_blocks_are_skipped_and_newer_versions_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
