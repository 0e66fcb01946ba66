#include "base/os/file.h"
#include "model/eviction.h"
#include "support/unit.h"
#include "symbol/jit/jitdump.h"
#include "symbol/state.h"

#include <sys/auxv.h>
#include <sys/mman.h>

static const char kernel_symbols[] = "ffffffff81000000 T _text\n"
                                     "ffffffff81000000 T startup\n"
                                     "ffffffff81000100 t __do_sys_getpid\r\n"
                                     "ffffffff81000100 T __x64_sys_getpid\n"
                                     "ffffffff81000110 t $x\n"
                                     "not a symbol\n"
                                     "ffffffff81000200 T _etext\n"
                                     "ffffffffc0002000 t bpf_prog_1_tick\t[bpf]\n"
                                     "ffffffffc0001000 t ext4_read\t[ext4]\n"
                                     "ffffffffc0001800 d ext4_table\t[ext4]";

TEST(kallsyms_names_only_code)
{
    struct kallsyms table = {0};
    assert_ok(kallsyms_parse(&table, kernel_symbols, strlen(kernel_symbols)));
    assert_string_equal(kallsyms_find(&table, 0xffffffff810000ff), "startup");
    assert_string_equal(kallsyms_find(&table, 0xffffffff81000120), "__x64_sys_getpid");
    assert_string_equal(kallsyms_find(&table, 0xffffffffc0001010), "ext4_read");
    assert_string_equal(kallsyms_find(&table, 0xffffffffc0002010), "bpf_prog_1_tick");
    const uint64_t outside[] = {1, 0xffffffff81000200, 0xffffffffc0001900, 0xffffffffc0100000};
    for (size_t i = 0; i < ARRAY_SIZE(outside); i++)
        assert_null(kallsyms_find(&table, outside[i]));
    assert_false(table.hidden);
    assert_ok(kallsyms_parse(&table, "0000000000000000 T _text\n", 25));
    assert_true(table.hidden);
    kallsyms_deinit(&table);
}

static const char *name_at(struct profile *profile, uint32_t module, uint64_t address)
{
    const struct location *row =
        &profile->locations.items[profile_find_location(profile, module, address, 0)];
    require(row->frame_count);
    return profile_string(profile, profile->frames.items[row->first_frame].name);
}

TEST(another_boots_kallsyms_names_the_image_but_no_module)
{
    cleanup_close int fd = memfd_create("kallsyms", 0);
    require(write_all(fd, kernel_symbols, strlen(kernel_symbols)) == 0);
    cleanup_free char *path = string_printf("/proc/self/fd/%d", fd);
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(profile_create(&profile));
    uint32_t kernel = profile_intern_module(
        profile, &(struct module){.path = profile_intern_string(profile, "[kernel]"),
                                  .kind = FRAME_KERNEL,
                                  .identity = 0xffffffff85000000});
    const uint64_t addresses[] = {0xffffffff85000104, 0xffffffffc0001010, 0xffffffffc0500008};
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
        profile_intern_location(profile, kernel, addresses[i], 0);
    struct symbol_options options = {.kallsyms = path};
    cleanup(symbolizer_destroy_pointer) struct symbolizer *symbolizer = NULL;
    assert_ok(symbolizer_create(profile, &options, false, NULL, &symbolizer));
    assert_ok(symbolizer_add_kernel_symbol(symbolizer, 0xffffffffc0500000, 16, "bpf_prog_old"));
    assert_ok(symbolizer_add_kernel_symbol(symbolizer, 0xffffffffc0500000, 16, "bpf_prog_new"));
    assert_ok(symbolizer_finish(symbolizer));
    assert_string_equal(name_at(profile, kernel, addresses[0]), "__x64_sys_getpid");
    assert_string_equal(name_at(profile, kernel, addresses[1]), "[kernel]+0xffffffffc0001010");
    assert_string_equal(name_at(profile, kernel, addresses[2]), "bpf_prog_new");
}

static const char *jit_name(const struct jit_map *map, uint64_t address, uint64_t time)
{
    const struct jit_code *code = jit_map_find(map, address, time).code;
    return code ? jit_code_name(map, code) : "none";
}

TEST(a_perf_map_is_taken_line_by_line)
{
    static const char text[] = "1000 20 old\n0x1000 0x10 LazyCompile:*f a.js:1 \r\n\nnonsense\n"
                               "100000 1000000 large\n2000 10 unfini";
    struct jit_map map = {0};
    assert_int_equal(jit_map_add_lines(&map, text, strlen(text), JIT_TIME_UNKNOWN),
                     strlen(text) - 14);
    jit_map_add_lines(&map, "1008 8 new\n", 11, (struct jit_time){50, 50, 50});
    assert_string_equal(jit_name(&map, 0x1008, 49), "LazyCompile:*f a.js:1");
    assert_string_equal(jit_name(&map, 0x1008, 50), "new");
    assert_string_equal(jit_name(&map, 0x101f, 50), "old");
    assert_string_equal(jit_name(&map, 0x1020, 50), "none");
    assert_string_equal(jit_name(&map, 0x2000, 50), "none");
    assert_string_equal(jit_name(&map, 0x900000, 50), "large");
    jit_map_deinit(&map);
}

TEST(a_name_is_in_doubt_only_while_another_may_have_been_there)
{
    struct jit_map map = {0};
    jit_map_add_lines(&map, "10 8 a\n20 8 b\n30 8 c\n", 21, (struct jit_time){0, 0, 10});
    jit_map_add_lines(&map, "10 8 d\n20 8 b\n40 8 e\n40 8 f\n", 28, (struct jit_time){50, 50, 60});
    static const struct {
        uint64_t address, time;
        const char *name;
        bool is_ambiguous;
    } cases[] = {{0x10, 49, "a", false}, {0x10, 55, "d", true},  {0x10, 60, "d", false},
                 {0x20, 55, "b", false}, {0x30, 55, "c", false}, {0x40, 0, "f", true},
                 {0x40, 55, "f", true},  {0x40, 60, "f", false}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_string_equal(jit_name(&map, cases[i].address, cases[i].time), cases[i].name);
        assert_int_equal(jit_map_find(&map, cases[i].address, cases[i].time).is_ambiguous,
                         cases[i].is_ambiguous);
    }
    jit_map_deinit(&map);
}

TEST(each_line_of_a_map_that_is_still_being_written_counts_once)
{
    cleanup_free char *path = strdup("/tmp/wick-test-XXXXXX");
    cleanup_close int fd = mkstemp(path);
    require(write_all(fd, "10 8 a\n20 8 b\n30 8 unfini", 25) == 0);
    struct jit_names *names = NULL;
    assert_ok(jit_names_create(1, 0, true, &(struct symbol_options){0}, NULL, &names));
    struct error *error = jit_names_use_file(names, path);
    unlink(path);
    assert_ok(error);
    assert_int_equal(jit_names_count(names), 2);
    jit_names_destroy(names);
}

static void append_words(struct buffer *dump, const uint64_t *words, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*words); i++)
        buffer_append_little_endian(dump, words[i], sizeof(*words));
}

TEST(a_jitdump_reads_the_same_however_it_is_cut)
{
    const uint64_t header[] = {0x14a695444, 40, 0, 0, 0};
    const uint64_t load[] = {UINT64_C(72) << 32, 10, 0, 0x1000, 0x1000, 8, 0, 'f', UINT64_MAX};
    const uint64_t move[] = {UINT64_C(64) << 32 | 1, 20, 0, 0x3000, 0x1000, 0x3000, 8, 0};
    cleanup_buffer struct buffer dump = {0};
    append_words(&dump, header, sizeof(header));
    append_words(&dump, load, sizeof(load));
    append_words(&dump, move, sizeof(move));
    for (size_t cut = 0; cut <= dump.length; cut++) {
        struct jit_map map = {0};
        struct jitdump_state progress = {0};
        struct jit_clock clock = {0};
        uint64_t taken = jitdump_read(&progress, &clock, dump.data, cut, &map);
        taken += jitdump_read(&progress, &clock, dump.data + taken, dump.length - taken, &map);
        assert_int_equal(taken, dump.length);
        assert_string_equal(jit_name(&map, 0x1007, 15), "f");
        assert_string_equal(jit_name(&map, 0x3007, 25), "f");
        jit_map_deinit(&map);
    }
}

static struct object *open_self(void)
{
    struct object *object = NULL;
    assert_ok(object_open(&(struct object_request){.path = "/proc/self/exe"}, &object));
    return object;
}

TEST(compaction_forgets_dead_modules_and_keeps_work_in_flight)
{
    cleanup(object_destroy_pointer) struct object *self = open_self();
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(symbolizer_destroy_pointer) struct symbolizer *symbolizer = NULL;
    size_t event;
    assert_ok(profile_create(&profile));
    assert_ok(profile_add_event(profile, "cpu", UNIT_SAMPLES, &event));
    profile->events.items[event].flags = EVENT_TIMED;
    assert_ok(symbolizer_create(profile, &(struct symbol_options){0}, true, NULL, &symbolizer));
    uint64_t address = self->entry + ((uintptr_t)open_self - getauxval(AT_ENTRY));
    for (uint64_t round = 1; round <= 40; round++) {
        uint32_t module = profile_intern_module(
            profile, &(struct module){.path = profile_intern_string(profile, "self"),
                                      .virtual_addresses = true,
                                      .identity = round});
        assert_ok(symbolizer_add_file(symbolizer, module, self));
        uint32_t location = profile_intern_location(profile, module, address, 0);
        struct sample sample = {round, 1, profile_intern_stack(profile, 0, location)};
        profile_add_sample(profile, event, &sample);
        assert_ok(symbolizer_update(symbolizer));
        assert_string_equal(name_at(profile, module, address), "open_self");
        profile_expire(profile, round);
        assert_ok(profile_compact(profile));
    }
    assert_ok(symbolizer_finish(symbolizer));
    assert_int_equal(symbolizer->modules.count, 1);
    const struct frame *frame =
        &profile->frames.items[vector_last(&profile->locations)->first_frame];
    assert_string_equal(path_base(profile_string(profile, frame->file)), "symbols.c");
}

TEST(the_vdso_names_its_clock)
{
    struct code_file file = {0};
    assert_ok(object_open_vdso(&file.object));
    assert_ok(code_file_load(&file));
    const struct elf_section *text = elf_find_section(file.object, ".text");
    require(text);
    size_t clock_bytes = 0;
    for (uint64_t address = text->address; address < text->address + text->size; address++) {
        cleanup_buffer struct buffer name = {0};
        code_file_append_name(&file, address, &name);
        clock_bytes += strstr(buffer_string(&name), "clock_gettime") != NULL;
    }
    assert_true(clock_bytes > 16);
    code_file_deinit(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kallsyms_names_only_code),
        cmocka_unit_test(another_boots_kallsyms_names_the_image_but_no_module),
        cmocka_unit_test(a_perf_map_is_taken_line_by_line),
        cmocka_unit_test(a_name_is_in_doubt_only_while_another_may_have_been_there),
        cmocka_unit_test(each_line_of_a_map_that_is_still_being_written_counts_once),
        cmocka_unit_test(a_jitdump_reads_the_same_however_it_is_cut),
        cmocka_unit_test(compaction_forgets_dead_modules_and_keeps_work_in_flight),
        cmocka_unit_test(the_vdso_names_its_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
