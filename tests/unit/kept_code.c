/* The code that a profile keeps: its bound, what a compaction drops, and its way through a file. */
#include "format/wick/wick_file.h"
#include "model/eviction.h"
#include "support/profiles.h"

#include <elf.h>

enum { SIZE = KEPT_FUNCTION_BYTES / 2, FITTING = KEPT_CODE_BYTES / SIZE - 1, BUILD = 77 };

/* The NUMBERth function of one module, and a sample in it at that time. */
static void add_function(struct profile *profile, uint64_t number)
{
    cleanup(function_code_destroy_pointer) struct function_code *code = function_code_create(SIZE);
    require(code);
    code->machine = EM_X86_64;
    code->build = BUILD;
    code->start = number * SIZE;
    code->address = code->start + 0x400000;
    memset(code->bytes, (int)number, SIZE);
    assert_true(function_code_add_target(code, 5, "first", 5) &&
                function_code_add_target(code, 900, "second", 6) &&
                code_store_add(&profile->code, code));
    uint32_t module = profile_intern_module(profile, &(struct module){.identity = BUILD});
    uint32_t location = profile_intern_location(profile, module, code->start + 1, 0);
    profile_add_sample(profile, 0,
                       &(struct sample){.time = number,
                                        .weight = 1,
                                        .stack = profile_intern_stack(profile, 0, location)});
}

TEST(a_profile_keeps_no_more_than_its_bound_and_makes_room_when_samples_expire)
{
    cleanup_profile struct profile *profile = empty_profile();
    for (uint64_t number = 0; number < 2 * (uint64_t)FITTING; number++)
        add_function(profile, number);
    assert_int_equal(profile->code.functions.count, FITTING);
    profile_expire(profile, FITTING - 2);
    assert_ok(profile_compact(profile));
    assert_int_equal(profile->code.functions.count, 2);
    assert_null(code_store_find(&profile->code, BUILD, 1));
    assert_non_null(code_store_find(&profile->code, BUILD, (uint64_t)FITTING * SIZE - 1));
    assert_null(code_store_find(&profile->code, BUILD, (uint64_t)FITTING * SIZE));
    assert_null(code_store_find(&profile->code, BUILD + 1, (uint64_t)FITTING * SIZE - 1));
}

TEST(a_stream_has_each_function_once_however_often_its_tables_are_reset)
{
    cleanup_profile struct profile *profile = empty_profile(), *read = NULL;
    cleanup_output struct output output = memory_output();
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    assert_ok(wick_writer_create(&output, &writer));
    assert_true(code_store_add_source(&profile->code, (struct source_hash){BUILD, 1, 2}));
    for (uint64_t number = 0; number < 2 * (uint64_t)FITTING; number++) {
        add_function(profile, number);
        assert_ok(wick_writer_update(writer, profile));
        profile_expire(profile, number - MIN(number, 2));
        assert_ok(profile_compact(profile));
    }
    assert_ok(wick_writer_end(writer));
    assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
    assert_int_equal(read->code.functions.count, FITTING);
    const struct function_code *code = code_store_find(&read->code, BUILD, 3 * (uint64_t)SIZE);
    require(code);
    assert_true(code->address == 3 * SIZE + 0x400000 && code->bytes[SIZE - 1] == 3);
    assert_string_equal(function_code_target(code, 900), "second");
    assert_int_equal(read->code.sources.count, 1);
    assert_int_equal(read->code.sources.items[0].contents, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_keeps_no_more_than_its_bound_and_makes_room_when_samples_expire),
        cmocka_unit_test(a_stream_has_each_function_once_however_often_its_tables_are_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
