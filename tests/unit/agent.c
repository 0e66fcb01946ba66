/* The agent's series stay few, its parts small, and its spool within its size. */
#include "agent/send/reply.h"
#include "agent/send/spool.h"
#include "agent/split.h"
#include "base/clock.h"
#include "model/labels.h"
#include "support/profiles.h"

static void add_task(struct profile *profile, const char *program, const char *key,
                     const char *value)
{
    struct label label = {.key = profile_intern_string(profile, key),
                          .text = profile_intern_string(profile, value)};
    struct thread thread = {.name = profile_intern_string(profile, "a thread"),
                            .process_name = profile_intern_string(profile, program),
                            .labels = labels_intern(profile, &label, key != NULL)};
    profile_add_sample(profile, 0,
                       &(struct sample){1, 1, .thread = profile_intern_thread(profile, &thread)});
}

static const char *service_of(const struct service_names *names, const struct profile *profile,
                              size_t sample)
{
    uint32_t thread = profile->events.items[0].threads[sample];
    return string_table_text(&names->names, names->by_thread.items[thread]);
}

TEST(a_service_is_the_container_else_the_unit_else_the_program)
{
    static const char *const cases[][4] = {
        {"nginx", LABEL_CONTAINER, "docker-4f2a9c81d07e", "docker-4f2a9c81d07e"},
        {"nginx", LABEL_SYSTEMD_UNIT, "getty@tty1.service", "getty@tty1.service"},
        {"bash", LABEL_SYSTEMD_UNIT, "session-412.scope", "session.scope"},
        {"make", LABEL_SYSTEMD_UNIT, "run-u73.service", "run.service"},
        {"sshd", LABEL_SYSTEMD_UNIT, "sshd@7-10.0.0.1:22-10.0.0.2:5.service", "sshd@.service"},
        {"nginx", LABEL_CGROUP, "/plain", "nginx"},
        {"kworker/3:1", NULL, NULL, "kworker"},
        {"cut \xc3", NULL, NULL, "cut \xef\xbf\xbd"},
    };
    cleanup_profile struct profile *profile = empty_profile();
    cleanup(services_deinit) struct services services = {0};
    cleanup(service_names_deinit) struct service_names names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        add_task(profile, cases[i][0], cases[i][1], cases[i][2]);
    assert_ok(services_assign(&services, profile, 0, &names));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(service_of(&names, profile, i), cases[i][3]);
}

TEST(churn_makes_few_series_and_leaves_room_for_a_service_that_lasts)
{
    cleanup(services_deinit) struct services services = {0};
    cleanup(string_table_deinit) struct string_table sent = {0};
    for (unsigned minute = 0; minute < 40; minute++) {
        cleanup_profile struct profile *profile = empty_profile();
        cleanup(service_names_deinit) struct service_names names = {0};
        add_task(profile, minute < 10 ? "early" : "late", NULL, NULL);
        for (unsigned job = 0; job < 200; job++)
            add_task(profile, format_count(minute * 200 + job).text, NULL, NULL);
        assert_ok(services_assign(&services, profile, SECOND * 60 * minute, &names));
        assert_string_equal(service_of(&names, profile, 0), minute < 10    ? "early"
                                                            : minute == 10 ? OTHER_SERVICE
                                                                           : "late");
        for (size_t i = 0; i <= 200; i++)
            string_table_intern(&sent, service_of(&names, profile, i),
                                strlen(service_of(&names, profile, i)));
        /* After half an hour, the first names make room for new ones. */
        assert_in_range(string_table_count(&sent), minute < 31 ? 50 : 90, minute < 31 ? 53 : 103);
    }
}

struct parts_seen {
    size_t count;
    uint64_t weight;
};

static struct error *check_part(void *context, struct part *part)
{
    struct parts_seen *seen = context;
    seen->count++;
    assert_in_range(part->samples.count, 1, PART_STACKS);
    vector_for_each (sample, &part->samples)
        seen->weight += sample->weight;
    return NULL;
}

TEST(many_shallow_stacks_are_split_too)
{
    cleanup_profile struct profile *profile = empty_profile();
    for (uint32_t i = 0; i < 40000; i++) {
        uint32_t stack = profile_intern_stack(
            profile, 0, profile_intern_marker(profile, format_count(i / 200).text, FRAME_USER));
        stack = profile_intern_stack(
            profile, stack, profile_intern_marker(profile, format_count(i % 200).text, FRAME_USER));
        profile_add_sample(profile, 0, &(struct sample){i, i + 1, stack});
    }
    struct parts_seen seen = {0};
    assert_ok(split_interval(
        &(struct split){profile, .most_bytes = PART_BYTES, .take = check_part, .context = &seen}));
    assert_int_equal(seen.count, 3);
    assert_int_equal(seen.weight, profile->events.items[0].total);
}

TEST(no_two_events_share_a_type)
{
    static const char *const cases[][3] = {
        {"cpu", "process_cpu", "cpu"},
        {"cpu-clock", "cpu_clock", "cpu_clock"},
        {"lock", "mutex", "delay"},
        {"leaks", "memory", "inuse_space"},
        {"uprobe:a-b", "uprobe_a_b", "uprobe_a_b"},
        {"uprobe:a.b", "uprobe_a_b_6", "uprobe_a_b_6"},
    };
    cleanup_profile struct profile *profile = empty_profile();
    for (size_t i = 1, index; i < ARRAY_SIZE(cases); i++)
        assert_ok(profile_add_event(profile, cases[i][0], UNIT_NANOSECONDS, &index));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct profile_type type = profile_type_of(profile, i);
        assert_string_equal(type.name, cases[i][1]);
        assert_string_equal(type.sample_type, cases[i][2]);
    }
}

static void add_request(struct spool *spool, uint64_t date)
{
    cleanup_buffer struct buffer body = {0};
    buffer_append_string(&body, "body");
    assert_ok(spool_add(spool, &otlp_protocol, date, &body));
    assert_true(spool->bytes <= spool->limit);
}

TEST(a_spool_drops_whole_intervals_but_none_in_flight_nor_the_newest)
{
    char folder[] = "/tmp/wick-spool-XXXXXX";
    struct spool spool;
    require(mkdtemp(folder));
    assert_ok(spool_init(&spool, folder, 0, 16384));
    add_request(&spool, 1);
    spool.requests.items[0].in_flight = 1;
    for (int i = 0; i < 3; i++)
        add_request(&spool, 2);
    add_request(&spool, 3);
    assert_int_equal(spool.requests.count, 2);
    assert_int_equal(spool.dropped_requests, 3);
    assert_int_equal(spool.dropped_intervals, 1);

    /* What has no room on the disk can still be sent. */
    for (int i = 0; i < 4; i++)
        add_request(&spool, 3);
    assert_int_equal(spool.requests.count, 6);
    while (spool.requests.count) {
        char text[8] = "";
        cleanup_close int fd = spool_open(&spool, spool.requests.items);
        assert_int_equal(pread(fd, text, sizeof(text), 0), 4);
        spool_remove(&spool, spool.requests.items);
    }
    assert_int_equal(spool.bytes + spool.held_bytes, 0);
    spool_deinit(&spool);
    assert_int_equal(rmdir(folder), 0);
}

TEST(a_reply_may_be_cut_or_damaged_anywhere)
{
    static const char whole[] = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 429\r\nretry-after:  7 \r\n"
                                "Content-Type: application/x-protobuf\r\n\r\n\x12\x04wait";
    uint64_t seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        size_t size = round ? 1 + random_below(&seed, sizeof(whole) - 1) : sizeof(whole) - 1;
        cleanup_free char *text = malloc(size);
        require(text);
        memcpy(text, whole, size);
        if (round % 2)
            text[random_below(&seed, size)] = (char)random_below(&seed, 256);
        struct reply reply = {0};
        reply_read(&reply, &otlp_protocol, text, size);
        assert_true(round % 2 || reply.verdict == VERDICT_UNAVAILABLE);
        if (!round) {
            assert_int_equal(reply.retry_after, 7 * SECOND);
            assert_string_equal(buffer_string(&reply.words), "wait");
        }
        buffer_deinit(&reply.words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_is_the_container_else_the_unit_else_the_program),
        cmocka_unit_test(churn_makes_few_series_and_leaves_room_for_a_service_that_lasts),
        cmocka_unit_test(many_shallow_stacks_are_split_too),
        cmocka_unit_test(no_two_events_share_a_type),
        cmocka_unit_test(a_spool_drops_whole_intervals_but_none_in_flight_nor_the_newest),
        cmocka_unit_test(a_reply_may_be_cut_or_damaged_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
