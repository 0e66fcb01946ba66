/* The public API, through include/wick.h alone. */
#include "support/unit.h"
#include "wick.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define SUCCEEDS(call) expect(__LINE__, call, 0, "")
#define FAILS(call, code, text) expect(__LINE__, call, code, text)

static void expect(int line, wick_error *error, int code, const char *text)
{
    if (!error && code)
        unit_fail(__FILE__, line, "an error was expected");
    if (error && (wick_error_code(error) != code || !strstr(wick_error_message(error), text)))
        unit_fail(__FILE__, line, wick_error_message(error));
    wick_error_destroy(error);
}

static wick_profile *load_text(const char *text)
{
    cleanup_fclose FILE *file = tmpfile();
    require(file && fputs(text, file) >= 0 && fflush(file) == 0);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
    wick_profile *profile;
    SUCCEEDS(wick_profile_load(path, NULL, &profile));
    return profile;
}

/* Checks the nodes, or the functions, as "DEPTH NAME SELF/TOTAL", and destroys the tree. */
static void assert_entries(wick_tree *tree, bool functions, const char *expected)
{
    cleanup_free char *text = NULL;
    size_t length, count = (functions ? wick_tree_function_count : wick_tree_node_count)(tree);
    FILE *stream = open_memstream(&text, &length);
    struct wick_entry entry = {sizeof(entry)};
    for (size_t i = 0; i < count; i++) {
        SUCCEEDS((functions ? wick_tree_function : wick_tree_node)(tree, i, &entry));
        fprintf(stream, "%s%u %s %g/%g", i ? ", " : "", entry.depth, entry.name, entry.self,
                entry.total);
        if (entry.old_total > 0)
            fprintf(stream, " was %g/%g", entry.old_self, entry.old_total);
        fputs(entry.flags & WICK_ENTRY_SIGNIFICANT ? "!" : "", stream);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    FAILS((functions ? wick_tree_function : wick_tree_node)(tree, count, &entry), WICK_BAD_ARGUMENT,
          "must be below");
    wick_tree_destroy(tree);
}

static wick_tree *tree_of(const wick_profile *profile, struct wick_view_options view)
{
    wick_tree *tree;
    view.size = sizeof(view);
    SUCCEEDS(wick_profile_tree(profile, &view, &tree));
    return tree;
}

#define VIEW(profile, ...) tree_of(profile, (struct wick_view_options){__VA_ARGS__})

TEST(trees_are_walked_and_filtered)
{
    wick_profile *profile = load_text("m;b 2.5\nm;a;a 4\nm 1\n");
    assert_entries(VIEW(profile, 0), false,
                   "0 all 0/7.5, 1 m 1/7.5, 2 a 0/4, 3 a 4/4, 2 b 2.5/2.5");
    assert_entries(VIEW(profile, 0), true, "0 a 4/4, 0 b 2.5/2.5, 0 m 1/7.5");
    assert_entries(VIEW(profile, .focus = "^b"), false, "0 all 0/2.5, 1 m 0/2.5, 2 b 2.5/2.5");
    assert_entries(VIEW(profile, .ignore = "a|b"), false, "0 all 0/1, 1 m 1/1");
    assert_entries(VIEW(profile, .hide = "a|b"), false, "0 all 0/7.5, 1 m 7.5/7.5");
    assert_entries(VIEW(profile, .focus = "absent"), false, "0 all 0/0");
    wick_tree *outlives = VIEW(profile, .focus = "b", .flags = WICK_VIEW_REVERSE);
    wick_profile_destroy(profile);
    assert_entries(outlives, false, "0 all 0/2.5, 1 b 0/2.5, 2 m 2.5/2.5");
}

TEST(tasks_and_times_select_samples)
{
    wick_profile *profile = load_text("one 1/1 10.0: 5 cpu-clock:\n\t1 f (/a)\n\n"
                                      "two 2/2 11.0: 7 cpu-clock:\n\t2 g (/a)\n\n"
                                      "two 2/3 12.0: 9 cpu-clock:\n\t2 h (/a)\n\n");
    assert_entries(VIEW(profile, .pid = 2), true, "0 h 9/9, 0 g 7/7");
    assert_entries(VIEW(profile, .tid = 2), false, "0 all 0/7, 1 two 0/7, 2 g 7/7");
    assert_entries(VIEW(profile, .only_comm = "one", .flags = WICK_VIEW_SAMPLES), true, "0 f 1/1");
    assert_entries(
        VIEW(profile, .from_ns = 500000000, .to_ns = 1500000000, .group = WICK_GROUP_ALL), false,
        "0 all 0/7, 1 g 7/7");
    struct wick_event event = {sizeof(event)};
    assert_int_equal(wick_profile_event_count(profile), 1);
    SUCCEEDS(wick_profile_event(profile, 0, &event));
    assert_string_equal(event.unit, "nanoseconds");
    assert_true(event.weight == 21 && event.samples == 3);
    wick_profile_destroy(profile);
}

TEST(a_heap_gives_its_peak_and_that_of_a_range)
{
    wick_profile *profile;
    SUCCEEDS(wick_profile_load("fixtures/wick/version-2.wick", NULL, &profile));
    struct wick_event event = {sizeof(event)};
    SUCCEEDS(wick_profile_event(profile, 0, &event));
    assert_true(event.weight == 40 << 20);
    wick_tree *tree = VIEW(profile, .from_ns = 150000000, .focus = "grown");
    assert_in_range(wick_tree_peak_ns(tree), 200000000, 210000000);
    struct wick_entry root = {sizeof(root)};
    SUCCEEDS(wick_tree_node(tree, 0, &root));
    assert_true(root.total == 20 << 20);
    wick_tree_destroy(tree);
    wick_profile_destroy(profile);
}

TEST(a_diff_keeps_what_vanished_and_marks_what_is_more_than_noise)
{
    wick_profile *before = load_text("a 1000\ngone 1\nsame 999\n");
    wick_profile *after = load_text("a 3000\nsame 1000\n"), *columns = load_text("a 1 2\nb 4 3\n");
    wick_tree *tree;
    SUCCEEDS(wick_diff_tree(before, after, NULL, &tree));
    assert_entries(tree, false,
                   "0 all 0/4000 was 0/2000!, 1 a 3000/3000 was 1000/1000!, 1 gone 0/0 was 1/1, "
                   "1 same 1000/1000 was 999/999");
    struct wick_view_options view = {sizeof(view), .flags = WICK_VIEW_NORMALIZE, .ignore = "same"};
    SUCCEEDS(wick_diff_tree(before, after, &view, &tree));
    assert_entries(tree, false,
                   "0 all 0/3000 was 0/3000, 1 a 3000/3000 was 2997/2997, 1 gone 0/0 was 3/3");
    assert_entries(VIEW(columns, .focus = "b"), true, "0 b 3/3 was 4/4");
    FAILS(wick_diff_tree(columns, after, NULL, &tree), WICK_BAD_ARGUMENT, "is a diff already");
    FAILS(wick_diff_export(before, after, NULL, "/dev/null", "pprof"), WICK_BAD_ARGUMENT, "pprof");
    wick_profile_destroy(before);
    wick_profile_destroy(after);
    wick_profile_destroy(columns);
}

TEST(structs_of_other_versions_work_or_are_refused)
{
    wick_profile *profile = load_text("a 1\n");
    wick_tree *tree;
    struct {
        struct wick_view_options known;
        uint64_t later;
    } options = {{sizeof(options)}};
    SUCCEEDS(wick_profile_tree(profile, &options.known, &tree));
    struct {
        struct wick_entry known;
        uint64_t later;
    } entry = {{sizeof(entry)}, 7};
    SUCCEEDS(wick_tree_node(tree, 0, &entry.known));
    assert_true(entry.known.size == sizeof(entry) && entry.later == 0);
    assert_int_equal(entry.known.flags, WICK_ENTRY_NOT_CODE);
    FAILS(wick_tree_node(tree, 0, &(struct wick_entry){0}), WICK_BAD_ARGUMENT, "sizeof");
    wick_tree_destroy(tree);
    options.later = 1;
    FAILS(wick_profile_tree(profile, &options.known, &tree), WICK_UNSUPPORTED, "newer libwick");
    options.known.size = SIZE_MAX;
    FAILS(wick_profile_tree(profile, &options.known, &tree), WICK_BAD_ARGUMENT, "sizeof");
    wick_profile_destroy(profile);
}

/* Programs built against the first release have these for ever. */
TEST(released_members_stay_where_they_are)
{
    assert_int_equal(offsetof(struct wick_record_options, notice_context), 48);
    assert_int_equal(offsetof(struct wick_load_options, notice_context), 48);
    assert_int_equal(offsetof(struct wick_view_options, title), 80);
    assert_int_equal(offsetof(struct wick_event, lost), 48);
    assert_int_equal(offsetof(struct wick_problem, fix), 16);
    assert_int_equal(offsetof(struct wick_entry, flags), 60);
}

TEST(mistakes_come_back_as_errors)
{
    wick_profile *profile = load_text("a 1\n"), *untouched = NULL;
    wick_tree *tree;
    wick_error *error = wick_profile_load("/absent", NULL, &untouched);
    assert_int_equal(wick_error_errno(error), ENOENT);
    FAILS(error, WICK_SYSTEM_ERROR, "/absent");
    FAILS(wick_profile_load("/proc/self/exe", NULL, &untouched), WICK_BAD_INPUT, "/proc/self/exe");
    FAILS(wick_profile_load(NULL, NULL, &untouched), WICK_BAD_ARGUMENT, "`path` is NULL");
    assert_null(untouched);
    const struct {
        struct wick_view_options view;
        const char *text;
    } views[] = {{{.focus = "("}, "("},
                 {{.group = 10}, "wick_group"},
                 {{.flags = 4096}, "0x1000"},
                 {{.from_ns = 2, .to_ns = 1}, "later"}};
    for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
        struct wick_view_options view = views[i].view;
        view.size = sizeof(view);
        FAILS(wick_profile_tree(profile, &view, &tree), WICK_BAD_ARGUMENT, views[i].text);
    }
    struct wick_view_options other = {sizeof(other), .event = "other"};
    FAILS(wick_profile_tree(profile, &other, &tree), WICK_BAD_INPUT, "no event 'other'");
    struct wick_view_options containers = {sizeof(containers), .group = WICK_GROUP_CONTAINER};
    FAILS(wick_profile_tree(profile, &containers, &tree), WICK_BAD_INPUT, "no containers");
    FAILS(wick_profile_export(profile, NULL, "a.png", NULL), WICK_BAD_ARGUMENT, ".svg");
    FAILS(wick_profile_export(profile, NULL, "/dev/full", "svg"), WICK_SYSTEM_ERROR, "space");
    wick_profile_destroy(profile);

    wick_recording *recording;
    FAILS(wick_record_command((const char *[]){"/absent", NULL}, NULL, &recording), WICK_NOT_FOUND,
          "/absent");
    FAILS(wick_record_command((const char *[]){"/", NULL}, NULL, &recording), WICK_NOT_EXECUTABLE,
          "directory");
    FAILS(wick_record_command((const char *[]){NULL}, NULL, &recording), WICK_BAD_ARGUMENT,
          "empty");
    FAILS(wick_record_pid(0, NULL, &recording), WICK_BAD_ARGUMENT, "no pid");
    struct wick_record_options options = {sizeof(options), (const char *[]){"cpus", NULL}};
    FAILS(wick_record_self(&options, &recording), WICK_BAD_ARGUMENT, "did you mean cpu?");
}

TEST(a_cut_file_has_a_problem)
{
    wick_profile *profile = load_text("a 1/1 1.0: 1 cpu-clock:\n\t1 f (/a)\n\n"
                                      "a 1/1 2.0: 1 cpu-clock:\n\t1 f (/a)\n\t2 ma");
    struct wick_problem problem = {sizeof(problem)};
    SUCCEEDS(wick_profile_problem(profile, 0, &problem));
    assert_non_null(strstr(problem.what, "ends early"));
    FAILS(wick_profile_problem(profile, wick_profile_problem_count(profile), &problem),
          WICK_BAD_ARGUMENT, "no problem");
    wick_profile_destroy(profile);
}

TEST(remedies_are_in_the_words_of_the_header)
{
    wick_profile *profile = load_text("a;b 1\n");
    wick_tree *tree;
    struct wick_view_options view = {sizeof(view), .event = "other"};
    FAILS(wick_profile_tree(profile, &view, &tree), WICK_BAD_INPUT, "; set `event` to one of");
    view = (struct wick_view_options){sizeof(view), .from_ns = 1};
    FAILS(wick_profile_tree(profile, &view, &tree), WICK_BAD_INPUT, "; leave `from_ns` and");
    FAILS(wick_profile_export(profile, NULL, "a.png", NULL), WICK_BAD_ARGUMENT, "give a `format`");
    wick_profile_destroy(profile);

    wick_recording *recording;
    struct wick_record_options options = {sizeof(options), (const char *[]){"off-cpu", NULL},
                                          .backend = WICK_BACKEND_PERF};
    SUCCEEDS(wick_record_command((const char *[]){"true", NULL}, &options, &recording));
    SUCCEEDS(wick_recording_wait(recording, &profile));
    size_t found = 0;
    for (size_t i = 0; i < wick_profile_problem_count(profile); i++) {
        struct wick_problem problem = {sizeof(problem)};
        SUCCEEDS(wick_profile_problem(profile, i, &problem));
        found += strstr(problem.what, "approximate") && strstr(problem.fix, "WICK_BACKEND_BPF");
    }
    assert_int_equal(found, 1);
    wick_recording_destroy(recording);
    wick_profile_destroy(profile);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    require(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static uint64_t end_and_count(wick_recording *recording, bool stop, int status)
{
    wick_profile *profile;
    assert_int_equal(wick_recording_exit_status(recording), -1);
    SUCCEEDS((stop ? wick_recording_stop : wick_recording_wait)(recording, &profile));
    assert_int_equal(wick_recording_exit_status(recording), status);
    FAILS(wick_recording_stop(recording, &profile), WICK_BAD_ARGUMENT, "already");
    wick_recording_destroy(recording);
    struct wick_event event = {sizeof(event)};
    SUCCEEDS(wick_profile_event(profile, 0, &event));
    wick_profile_destroy(profile);
    return event.samples;
}

#define COUNT_UP "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"

TEST(recordings_end_in_every_way_and_leave_nothing_behind)
{
    size_t descriptors = count_descriptors();
    wick_recording *recording, *abandoned;
    const char *const sleeper[] = {"sleep", "600", NULL};
    SUCCEEDS(wick_record_command(sleeper, NULL, &abandoned));
    SUCCEEDS(wick_record_command((const char *[]){"sh", "-c", COUNT_UP "; exit 7", NULL}, NULL,
                                 &recording));
    assert_true(end_and_count(recording, false, 7) > 0);
    wick_recording_destroy(abandoned);

    SUCCEEDS(wick_record_command(sleeper, NULL, &recording));
    end_and_count(recording, true, 128 + SIGTERM);
    struct wick_record_options options = {sizeof(options), .duration_ns = 1000000};
    SUCCEEDS(wick_record_self(&options, &recording));
    end_and_count(recording, false, -1);

    wick_profile *profile;
    SUCCEEDS(wick_record_self(NULL, &recording));
    FAILS(wick_recording_wait(recording, &profile), WICK_BAD_ARGUMENT, "never ends");
    end_and_count(recording, true, -1);
    assert_int_equal(count_descriptors(), descriptors);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

TEST(a_status_that_the_kernel_threw_away_is_not_success)
{
    wick_recording *recording;
    signal(SIGCHLD, SIG_IGN);
    SUCCEEDS(wick_record_command((const char *[]){"false", NULL}, NULL, &recording));
    end_and_count(recording, false, -1);
    signal(SIGCHLD, SIG_DFL);
}

TEST(a_region_holds_none_of_the_librarys_own_writes)
{
    if (geteuid() != 0)
        skip();
    struct wick_record_options options = {sizeof(options), (const char *[]){"io", NULL}};
    wick_recording *recording;
    wick_profile *profile;
    cleanup_close int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    SUCCEEDS(wick_record_self(&options, &recording));
    assert_int_equal(write(sink, "hello", 5), 5);
    SUCCEEDS(wick_recording_stop(recording, &profile));
    struct wick_event event = {sizeof(event)};
    SUCCEEDS(wick_profile_event(profile, 0, &event));
    assert_int_equal((uint64_t)event.weight, 5);
    wick_profile_destroy(profile);
    wick_recording_destroy(recording);
}

TEST(a_pid_is_recorded_until_it_exits)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        execlp("sh", "sh", "-c", "kill -STOP $$; " COUNT_UP, NULL);
        _exit(127);
    }
    require(waitpid(pid, &status, WUNTRACED) == pid);
    wick_recording *recording;
    wick_error *error = wick_record_pid(pid, NULL, &recording);
    kill(pid, SIGCONT);
    SUCCEEDS(error);
    assert_true(end_and_count(recording, false, -1) > 0);
    assert_true(waitpid(pid, &status, 0) == pid && status == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_are_walked_and_filtered),
        cmocka_unit_test(tasks_and_times_select_samples),
        cmocka_unit_test(a_heap_gives_its_peak_and_that_of_a_range),
        cmocka_unit_test(a_diff_keeps_what_vanished_and_marks_what_is_more_than_noise),
        cmocka_unit_test(structs_of_other_versions_work_or_are_refused),
        cmocka_unit_test(released_members_stay_where_they_are),
        cmocka_unit_test(mistakes_come_back_as_errors),
        cmocka_unit_test(a_cut_file_has_a_problem),
        cmocka_unit_test(remedies_are_in_the_words_of_the_header),
        cmocka_unit_test(recordings_end_in_every_way_and_leave_nothing_behind),
        cmocka_unit_test(a_status_that_the_kernel_threw_away_is_not_success),
        cmocka_unit_test(a_region_holds_none_of_the_librarys_own_writes),
        cmocka_unit_test(a_pid_is_recorded_until_it_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
