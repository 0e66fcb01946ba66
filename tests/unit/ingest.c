#include "base/clock.h"
#include "ingest/label/title.h"
#include "ingest/space.h"
#include "model/eviction.h"
#include "support/own_stack.h"
#include "support/unit.h"

#include <inttypes.h>
#include <malloc.h>

#define WORDS(literal) literal, sizeof(literal)
#define KERNEL_ADDRESS UINT64_C(0xffffffff81000100)

struct rig {
    struct profile *profile;
    struct ingest *ingest;
    struct buffer text;
    uint64_t time;
};

static void rig_init(struct rig *rig, struct ingest_options options)
{
    size_t event;
    *rig = (struct rig){0};
    options.machine = own_machine();
    assert_ok(profile_create(&rig->profile));
    assert_ok(profile_add_event(rig->profile, "cpu", UNIT_SAMPLES, &event));
    rig->profile->events.items[event].flags = EVENT_TIMED;
    assert_ok(ingest_create(rig->profile, &options, &rig->ingest));
}

static void rig_deinit(struct rig *rig)
{
    ingest_destroy(rig->ingest);
    profile_destroy(rig->profile);
    buffer_deinit(&rig->text);
}

#define RIG(name, ...)                                                                             \
    cleanup(rig_deinit) struct rig name;                                                           \
    rig_init(&(name), (struct ingest_options){__VA_ARGS__})

static void handle(struct rig *rig, uint32_t pid, struct record record)
{
    record.time = rig->time += MILLISECOND;
    record.pid = pid;
    record.tid = record.tid ? record.tid : pid;
    assert_ok(ingest_handle(rig->ingest, &record));
}

static void map(struct rig *rig, uint32_t pid, const char *path, uint64_t start, uint64_t length)
{
    handle(rig, pid, (struct record){RECORD_MAP, .map = {start, length, 0, path}});
}

static void fork_from(struct rig *rig, uint32_t parent, uint32_t pid)
{
    handle(rig, pid, (struct record){RECORD_FORK, .fork = {parent, parent}});
}

static void exec(struct rig *rig, uint32_t pid, const char *name)
{
    handle(rig, pid, (struct record){RECORD_NAME, .name = {name, true}});
}

static const struct thread *last_thread(const struct rig *rig)
{
    const struct event *event = rig->profile->events.items;
    return &rig->profile->threads.items[event->threads[event->count - 1]];
}

/* The last sample's stack, leaf first, as "MODULE+OFFSET" or a name. */
static const char *last_stack(struct rig *rig)
{
    const struct profile *profile = rig->profile;
    const struct event *event = profile->events.items;
    buffer_clear(&rig->text);
    for (uint32_t id = event->stacks[event->count - 1]; id; id = profile->stacks.items[id].parent) {
        const struct location *at = &profile->locations.items[profile->stacks.items[id].location];
        buffer_append_string(&rig->text, rig->text.length ? " " : "");
        if (at->has_address)
            buffer_printf(&rig->text, "%s+%" PRIx64, profile_module_name(profile, at->module),
                          at->address);
        else
            buffer_append_string(
                &rig->text, profile_string(profile, profile->frames.items[at->first_frame].name));
    }
    return buffer_string(&rig->text);
}

static const char *sample_at(struct rig *rig, uint32_t pid, uint64_t address)
{
    handle(rig, pid,
           (struct record){RECORD_SAMPLE,
                           .sample = {.weight = 1, .user_chain = &address, .user_depth = 1}});
    return last_stack(rig);
}

static const char *sample_in_kernel(struct rig *rig, uint32_t pid, uint64_t pc)
{
    static const uint64_t chain[] = {KERNEL_ADDRESS};
    struct user_registers registers = {.valid = UINT32_MAX, .pc = pc};
    handle(rig, pid,
           (struct record){RECORD_SAMPLE, .sample = {.weight = 1,
                                                     .kernel_chain = chain,
                                                     .kernel_depth = 1,
                                                     .registers = &registers}});
    return last_stack(rig);
}

TEST(mappings_agree_with_a_table_of_pages)
{
    enum { PAGES = 40, FILES = 3 };
    struct mapped_file files[FILES] = {{.references = 1}, {.references = 1}, {.references = 1}};
    struct mapping pages[PAGES] = {0};
    struct address_space *space = NULL;
    uint64_t seed = 3, last_version = 0;
    for (int round = 0; round < 3000; round++) {
        uint64_t start = random_below(&seed, PAGES), which = random_below(&seed, FILES + 1);
        struct mapping added = {start, start + 1 + random_below(&seed, PAGES - start) / 3,
                                start + random_below(&seed, 2),
                                which < FILES ? &files[which] : NULL};
        struct address_space *shared = round % 7 ? NULL : address_space_retain(space);
        uint64_t version = space ? space->version : 0;
        require(address_space_map(&space, &added, &last_version));
        for (uint64_t page = 0; page < PAGES; page++) {
            struct mapping *expected = &pages[page], before = *expected;
            if (page >= added.start && page < added.end)
                *expected =
                    (struct mapping){page, page + 1, added.offset + page - start, added.file};
            const struct mapping *found = address_space_find(space, page);
            assert_int_equal(found != NULL, expected->end != 0);
            if (!found)
                continue;
            assert_ptr_equal(found->file, expected->file);
            if (found->file)
                assert_int_equal(found->offset + page - found->start, expected->offset);
            if (before.end &&
                (before.file != found->file || (before.file && before.offset != expected->offset)))
                assert_int_not_equal(space->version, version);
            if (shared && before.end)
                assert_ptr_equal(address_space_find(shared, page)->file, before.file);
        }
        address_space_release(shared);
    }
    address_space_release(space);
    for (size_t i = 0; i < FILES; i++)
        assert_int_equal(files[i].references, 1);
}

TEST(records_are_handled_in_order_of_time_then_of_arrival)
{
    RIG(rig, 0);
    uint64_t seed = 5, chain = 0x1000;
    for (uint64_t i = 0; i < 500; i++) {
        struct record record = {RECORD_SAMPLE, random_below(&seed, 50), 1, 1,
                                .sample = {.weight = i, .user_chain = &chain, .user_depth = 1}};
        assert_ok(ingest_push(rig.ingest, &record));
    }
    const struct event *event = rig.profile->events.items;
    assert_ok(ingest_advance(rig.ingest, 20));
    assert_int_equal(event->times[event->count - 1], 20);
    assert_true(event->count < 500);
    assert_ok(ingest_advance(rig.ingest, 50));
    assert_int_equal(event->count, 500);
    for (size_t i = 1; i < event->count; i++)
        assert_true(event->times[i - 1] * 1000 + event->weights[i - 1] <
                    event->times[i] * 1000 + event->weights[i]);
}

TEST(more_addresses_than_are_cached_each_keep_their_own_location)
{
    enum { START = 0x100000, COUNT = 80000 };
    RIG(rig, 0);
    map(&rig, 1, "/absent/app", START, COUNT);
    for (uint64_t i = 0; i < 2 * COUNT; i++) {
        char expected[32];
        snprintf(expected, sizeof(expected), "app+%" PRIx64, i % COUNT);
        assert_string_equal(sample_at(&rig, 1, START + i % COUNT), expected);
    }
}

TEST(fork_inherits_exec_forgets_and_a_reused_pid_starts_anew)
{
    RIG(rig, 0);
    exec(&rig, 1, "make");
    map(&rig, 1, "/absent/make", 0x1000, 0x1000);
    fork_from(&rig, 1, 2);
    assert_string_equal(sample_at(&rig, 2, 0x1010), "make+10");
    map(&rig, 2, "/absent/plugin.so", 0x1000, 0x800);
    assert_string_equal(sample_at(&rig, 2, 0x1010), "plugin.so+10");
    assert_string_equal(sample_at(&rig, 2, 0x1810), "make+810");
    assert_string_equal(sample_at(&rig, 1, 0x1010), "make+10");
    exec(&rig, 2, "cc");
    assert_string_equal(sample_at(&rig, 2, 0x1010), "[unknown]");
    struct thread first = *last_thread(&rig);
    assert_int_equal(first.generation, 1);
    handle(&rig, 2, (struct record){RECORD_EXIT});
    fork_from(&rig, 1, 2);
    assert_string_equal(sample_at(&rig, 2, 0x1010), "make+10");
    assert_string_equal(profile_string(rig.profile, last_thread(&rig)->name), "make");
    assert_true(last_thread(&rig)->start_time > first.start_time);
}

TEST(a_task_in_exec_or_exit_has_kernel_frames_only)
{
    RIG(rig, 0);
    map(&rig, 1, "/absent/sh", 0x100001000, 0x1000);
    assert_string_equal(sample_in_kernel(&rig, 1, 0x100001010),
                        "[kernel]+ffffffff81000100 sh+10 [truncated]");
    exec(&rig, 1, "true");
    assert_string_equal(sample_in_kernel(&rig, 1, 0x100001010), "[kernel]+ffffffff81000100");
    map(&rig, 1, "/absent/true", 0x100001000, 0x1000);
    assert_string_equal(sample_in_kernel(&rig, 1, 0x100001010), "[kernel]+ffffffff81000100");
    assert_string_equal(sample_at(&rig, 1, 0x100001020), "true+20");
    handle(&rig, 1, (struct record){RECORD_EXIT});
    assert_string_equal(sample_in_kernel(&rig, 1, 0x100001010), "[kernel]+ffffffff81000100");
}

TEST(memory_without_a_file_is_the_jit_module_of_its_process)
{
    static const char *const paths[] = {"//anon", "", "/memfd:jit (deleted)", "/dev/zero (deleted)",
                                        "[anon:v8]"};
    RIG(rig, 0);
    for (uint32_t i = 0; i < ARRAY_SIZE(paths); i++) {
        map(&rig, 100000000 + i, paths[i], 0x5000, 0x1000);
        assert_string_equal(sample_at(&rig, 100000000 + i, 0x5010), "[jit]+5010");
        assert_int_equal(vector_last(&rig.profile->modules)->pid, 100000000 + i);
        assert_int_equal(vector_last(&rig.profile->modules)->kind, FRAME_JIT);
    }
    map(&rig, 1, "/absent/jitted-1-20.so", 0x5000, 0x100);
    assert_string_equal(sample_at(&rig, 1, 0x5010), "jitted-1-20.so+10");
    assert_int_equal(vector_last(&rig.profile->modules)->kind, FRAME_JIT);
}

TEST(a_parent_is_its_row_as_at_the_fork_whatever_was_compacted_since)
{
    RIG(rig, .keep_command_lines = true);
    map(&rig, 9, "/absent/other", 0x1000, 0x1000);
    sample_at(&rig, 9, 0x1000);
    exec(&rig, 1, "make");
    map(&rig, 1, "/absent/make", 0x1000, 0x1000);
    fork_from(&rig, 1, 2);
    exec(&rig, 1, "later");
    handle(&rig, 2, (struct record){RECORD_ARGUMENTS, .arguments = {WORDS("cc\0-c\0a b/x.c")}});
    for (int round = 0; round < 3; round++) {
        assert_string_equal(sample_at(&rig, 2, 0x1010), "make+10");
        const struct thread *thread = last_thread(&rig);
        assert_string_equal(
            profile_string(rig.profile, rig.profile->threads.items[thread->parent].name), "make");
        assert_string_equal(profile_string(rig.profile, thread->title), "cc x.c");
        assert_string_equal(profile_string(rig.profile, thread->command_line), "cc -c 'a b/x.c'");
        profile_expire(rig.profile, UINT64_MAX);
        assert_ok(profile_compact(rig.profile));
    }
}

static void churn(struct rig *rig, uint32_t first, uint32_t count)
{
    for (uint32_t pid = first; pid < first + count; pid++) {
        char path[32];
        snprintf(path, sizeof(path), "/absent/%" PRIu32, pid);
        fork_from(rig, 1, pid);
        exec(rig, pid, path);
        map(rig, pid, path, 0x1000, 0x1000);
        sample_at(rig, pid, 0x1000);
        handle(rig, pid, (struct record){RECORD_EXIT});
        if (pid % 1000 == 0) {
            assert_ok(ingest_update(rig->ingest));
            profile_expire(rig->profile, UINT64_MAX);
            assert_ok(profile_compact(rig->profile));
        }
    }
}

TEST(dead_processes_and_their_files_are_freed)
{
    RIG(rig, 0);
    exec(&rig, 1, "sh");
    churn(&rig, 1001, 2000);
    size_t before = mallinfo2().uordblks;
    churn(&rig, 3001, 8000);
    assert_in_range(mallinfo2().uordblks, 0, before + 100000);
    assert_true(rig.profile->threads.count < 5);
}

TEST(a_cut_stack_is_explained_when_it_is_frequent)
{
    RIG(rig, .live = true);
    static struct taken_sample taken;
    sample_self(&taken);
    assert_ok(ingest_add_running_process(rig.ingest, taken.record.pid, 0));
    profile_set_attribute(rig.profile, ATTRIBUTE_BACKEND, "perf");
    struct record cut = taken.record;
    cut.sample.stack_size = 256;
    for (int i = 0; i < 5; i++)
        handle(&rig, cut.pid, cut);
    assert_true(ends_with(last_stack(&rig), TRUNCATED_NAME));
    assert_ok(ingest_update(rig.ingest));
    require(rig.profile->problems.count == 1);
    const struct problem *problem = rig.profile->problems.items;

    assert_non_null(strstr(profile_string(rig.profile, problem->what),
                           "100.0% of the stacks are cut in unit-ingest"));
    assert_non_null(strstr(profile_string(rig.profile, problem->fix), "as root"));
    for (int i = 0; i < 600; i++)
        handle(&rig, cut.pid, taken.record);
    assert_null(strstr(last_stack(&rig), TRUNCATED_NAME));
    assert_ok(ingest_update(rig.ingest));
    assert_int_equal(rig.profile->problems.count, 0);
}

TEST(a_32_bit_process_is_not_unwound_and_that_is_said)
{
    RIG(rig, 0);
    uint8_t stack[64] = {0};
    struct user_registers registers = {.valid = UINT32_MAX, .pc = 0x8049010};
    exec(&rig, 1, "old");
    map(&rig, 1, "/absent/old", 0x8049000, 0x1000);
    handle(&rig, 1,
           (struct record){RECORD_SAMPLE, .sample = {.registers = &registers,
                                                     .stack = stack,
                                                     .stack_size = sizeof(stack),
                                                     .stack_address = 0xff800000}});
    assert_string_equal(last_stack(&rig), "old+10 [truncated]");
    assert_ok(ingest_update(rig.ingest));
    require(rig.profile->problems.count == 1);
    assert_non_null(
        strstr(profile_string(rig.profile, rig.profile->problems.items->what), "64-bit"));
}

TEST(labels_take_a_file_and_nothing_else)
{
    static const struct {
        const char *words;
        size_t size;
        const char *label;
    } cases[] = {
        {WORDS("/usr/lib/cc1plus\0-quiet\0-include\0pre.c\0src/slow.cc\0-dumpbase\0x.cc\0-o\0/tmp/"
               "a.s"),
         "cc1plus slow.cc"},
        {WORDS("cc1plus\0-MD\0slow.cc.d\0-MF\0slow.cc.o.d\0src/slow.cc"), "cc1plus slow.cc"},
        {WORDS("cc1\0-quiet\0-MMD\0slow.d\0slow.c"), "cc1 slow.c"},
        {WORDS("gcc\0-c\0-MD\0slow.c"), "gcc slow.c"},
        {WORDS("/usr/bin/ld\0-plugin\0/lib/lto.so\0-o\0bin/app\0/lib/crt1.o\0a.o"), "ld app"},
        {WORDS("as\0--64\0-o\0slow.o\0/tmp/ccA1b2.s"), "as slow.o"},
        {WORDS("rustc\0--crate-name\0app\0--edition=2021\0src/main.rs"), "rustc main.rs"},
        {WORDS("ar\0rcs\0libx.a\0a.o"), "ar libx.a"},
        {WORDS("sh\0-c\0TOKEN=abc cc -c src/x.c"), "sh"},
        {WORDS("sh\0-c\0cc -c src/x.c"), "sh"},
        {WORDS("curl\0-o\0hunter2\0https://me:pw@host/a.c\0--key=b.c"), "curl"},
        {WORDS("login\0--password\0tiger.c"), "login"},
        {WORDS("sshd: me@pts/0"), ""},
        {"cc\0a.c", 6, "cc"}, /* perhaps the start of something else */
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup_buffer struct buffer label = {0};
        process_title_append(&label, cases[i].words, cases[i].size);
        assert_string_equal(buffer_string(&label), cases[i].label);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_agree_with_a_table_of_pages),
        cmocka_unit_test(records_are_handled_in_order_of_time_then_of_arrival),
        cmocka_unit_test(more_addresses_than_are_cached_each_keep_their_own_location),
        cmocka_unit_test(fork_inherits_exec_forgets_and_a_reused_pid_starts_anew),
        cmocka_unit_test(a_task_in_exec_or_exit_has_kernel_frames_only),
        cmocka_unit_test(memory_without_a_file_is_the_jit_module_of_its_process),
        cmocka_unit_test(a_parent_is_its_row_as_at_the_fork_whatever_was_compacted_since),
        cmocka_unit_test(dead_processes_and_their_files_are_freed),
        cmocka_unit_test(a_cut_stack_is_explained_when_it_is_frequent),
        cmocka_unit_test(a_32_bit_process_is_not_unwound_and_that_is_said),
        cmocka_unit_test(labels_take_a_file_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
