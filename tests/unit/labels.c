/* Labels stay with their samples wherever those go, and cgroups' paths name their containers. */
#include "model/labels.h"
#include "format/export.h"
#include "format/wick/wick_file.h"
#include "ingest/label/container.h"
#include "model/copy.h"
#include "model/eviction.h"
#include "model/provisional.h"
#include "query/filter.h"
#include "support/profiles.h"

static struct label text_label(struct profile *profile, const char *key, const char *text)
{
    return (struct label){.key = profile_intern_string(profile, key),
                          .text = profile_intern_string(profile, text)};
}

/* A sample's weight says which labels it and its thread must have. The first ones have none. */
static struct sample labelled_sample(struct profile *profile, uint64_t time, uint64_t weight)
{
    char name[32];
    snprintf(name, sizeof(name), "box %u", (unsigned)(weight % 7));
    struct label container = text_label(profile, LABEL_CONTAINER, name);
    struct thread thread = {1, 1, .labels = labels_intern(profile, &container, weight % 7 != 0)};
    struct label labels[] = {text_label(profile, "route", "/a"),
                             {.key = profile_intern_string(profile, "size"),
                              .unit = profile_intern_string(profile, "bytes"),
                              .number = -(int64_t)weight}};
    uint32_t stack = profile_intern_stack(profile, 0, profile_intern_marker(profile, "f", 0));
    return (struct sample){time, weight, stack, profile_intern_thread(profile, &thread),
                           .labels = labels_intern(profile, labels, weight > 20 ? 2 : 0)};
}

static void add_samples(struct profile *profile, uint64_t first, uint64_t last)
{
    for (uint64_t weight = first; weight <= last; weight++) {
        struct sample sample = labelled_sample(profile, 1000 + (weight ^ 3), weight);
        profile_add_sample(profile, 0, &sample);
    }
    profile_sort(profile);
}

static void check_labels(const struct profile *profile, size_t samples)
{
    const struct event *event = &profile->events.items[0];
    assert_int_equal(event->count, samples);
    for (size_t i = 0; i < event->count; i++) {
        struct sample sample = event_sample(event, i);
        const struct label *size = labels_find(profile, sample.labels, "size");
        const struct label *container =
            labels_find(profile, profile->threads.items[sample.thread].labels, LABEL_CONTAINER);
        assert_int_equal(size ? -size->number : 0, sample.weight > 20 ? sample.weight : 0);
        assert_int_equal(!size, !labels_find(profile, sample.labels, "route"));
        assert_true(!size || string_equal(profile_string(profile, size->unit), "bytes"));
        assert_int_equal(container ? profile_string(profile, container->text)[4] - '0' : 0,
                         sample.weight % 7);
    }
}

TEST(equal_sets_have_one_id)
{
    cleanup_profile struct profile *profile = empty_profile();
    struct label b = text_label(profile, "b", "1"), a = text_label(profile, "a", "2");
    uint32_t set = labels_intern(profile, (struct label[]){a, b}, 2);
    assert_int_equal(labels_intern(profile, (struct label[]){b, a}, 2), set);
    assert_int_not_equal(labels_intern(profile, &b, 1), set);
    assert_int_equal(labels_intern(profile, NULL, 0), 0);
}

TEST(samples_without_labels_have_no_column)
{
    cleanup_profile struct profile *profile = random_profile(1, 100), *copy = NULL;
    assert_ok(profile_snapshot(profile, &copy));
    assert_ok(profile_merge(profile, copy));
    assert_null(profile->events.items[0].labels);
    assert_null(copy->events.items[0].labels);
}

TEST(labels_survive_every_copy)
{
    cleanup_profile struct profile *profile = empty_profile(), *snapshot = NULL, *filtered = NULL;
    cleanup_profile struct profile *merged = empty_profile();
    add_samples(profile, 1, 99);
    check_labels(profile, 99);
    assert_ok(profile_snapshot(profile, &snapshot));
    check_labels(snapshot, 99);
    assert_ok(profile_filter(profile, &(struct view_options){.reverse = true}, &filtered));
    check_labels(filtered, 99);
    add_samples(merged, 200, 210);
    assert_ok(profile_merge(merged, profile));
    check_labels(merged, 110);

    profile_expire(profile, 1060);
    assert_ok(profile_compact(profile));
    check_labels(profile, 40);
    assert_int_equal(profile->labels.count, 1 + 6 + 1 + 40);
}

TEST(a_stream_has_them_across_a_compaction_and_a_cut)
{
    cleanup_profile struct profile *profile = empty_profile(), *read = NULL;
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    struct output output = memory_output();
    assert_ok(wick_writer_create(&output, &writer));
    for (uint64_t first = 4; first < 100; first += 16) {
        add_samples(profile, first, first + 15);
        struct sample waiting = labelled_sample(profile, 5000, 500 + first);
        provisional_clear(profile, 0);
        provisional_add(profile, 0, &waiting);
        if (first == 52) {
            profile_expire(profile, 1040);
            assert_ok(profile_compact(profile));
        }
        assert_ok(wick_writer_update(writer, profile));
    }
    assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
    check_labels(read, 96 + 1);
    buffer_deinit(&output.buffer);
}

static struct error *count_call(void *count)
{
    ++*(int *)count;
    return NULL;
}

TEST(a_watcher_hears_of_compactions_until_it_is_released)
{
    cleanup_profile struct profile *profile = empty_profile();
    int calls = 0;
    assert_ok(profile_watch(profile, count_call, &calls));
    assert_ok(profile_compact(profile));
    assert_ok(profile_compact(profile));
    profile_release(profile, &calls);
    assert_ok(profile_compact(profile));
    assert_int_equal(calls, 2);
}

#define ID "4f2a9c81d07e0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define OUTER "ffffffffffff0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define POD "6b7c1e52-93aa-4d0f-8c11-02f5a7d9e3b4"
#define POD_SLICE "kubepods-burstable-pod6b7c1e52_93aa_4d0f_8c11_02f5a7d9e3b4.slice"
#define PODS "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE
#define USER "/user.slice/user-1000.slice/user@1000.service"

TEST(paths_name_their_containers_and_units)
{
    /* The path; its container, unit and pod. */
    static const char *const cases[][4] = {
        {"/docker/" ID, "docker-4f2a9c81d07e"},
        {"/system.slice/docker-" ID ".scope", "docker-4f2a9c81d07e"},
        {"/system.slice/docker-" ID ".scope/system.slice/cron.service", "docker-4f2a9c81d07e"},
        {USER "/user.slice/docker-" ID ".scope", "docker-4f2a9c81d07e"},
        {"/docker/" OUTER "/docker/" ID, "docker-4f2a9c81d07e"},
        {"/machine.slice/libpod-" ID ".scope/container", "podman-4f2a9c81d07e"},
        {"/libpod_parent/libpod-" ID, "podman-4f2a9c81d07e"},
        {"/system.slice/web.service/libpod-payload-" ID, "podman-4f2a9c81d07e"},
        {"/machine.slice/libpod-conmon-" ID ".scope", "", "libpod-conmon-" ID ".scope"},
        {"/default/" ID, "containerd-4f2a9c81d07e"},
        {"/default/redis", "containerd-redis"},
        {"/system.slice/nerdctl-" ID ".scope", "containerd-4f2a9c81d07e"},
        {"/kubepods/burstable/pod" POD "/" ID, "kubernetes-4f2a9c81d07e", "", POD},
        {"/kubepods/pod" POD "/crio-" ID, "crio-4f2a9c81d07e", "", POD},
        {"/kubepods/pod" POD "/crio-conmon-" ID, "", "", POD},
        {PODS "/cri-containerd-" ID ".scope", "containerd-4f2a9c81d07e", "", POD},
        {PODS "/crio-" ID ".scope/container", "crio-4f2a9c81d07e", "", POD},
        {PODS "/docker-" ID ".scope", "docker-4f2a9c81d07e", "", POD},
        {"/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID,
         "containerd-4f2a9c81d07e", "", POD},
        {"/../../ecs/task/" ID, "container-4f2a9c81d07e"},
        {"/system.slice/docker.service", "", "docker.service"},
        {"/system.slice/systemd-udevd.service/udev", "", "systemd-udevd.service"},
        {"/system.slice/_cpu.service", "", "cpu.service"},
        {USER "/app.slice/sync.service", "", "sync.service"},
        {USER "/init.scope", "", "user@1000.service"},
        {"/init.scope", "", "init.scope"},
        {"/docker/buildx", ""},
        {"/jobs/default/redis", ""},
        {"/user.slice", ""},
        {"/", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct cgroup_owner owner;
        cgroup_owner_of(cases[i][0], &owner);
        assert_string_equal(owner.container, cases[i][1]);
        assert_string_equal(owner.unit, cases[i][2] ?: "");
        assert_string_equal(owner.pod, cases[i][3] ?: "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_sets_have_one_id),
        cmocka_unit_test(samples_without_labels_have_no_column),
        cmocka_unit_test(labels_survive_every_copy),
        cmocka_unit_test(a_stream_has_them_across_a_compaction_and_a_cut),
        cmocka_unit_test(a_watcher_hears_of_compactions_until_it_is_released),
        cmocka_unit_test(paths_name_their_containers_and_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
