/* Writes a made-up recording of a large C++ program: large_profile FILE STACKS SAMPLES */
#include "base/clock.h"
#include "engine/export.h"
#include "support/profiles.h"

enum { STACKS_PER_FUNCTION = 20, DEEPEST = 60, THREADS = 16 };

static uint32_t random_location(struct profile *profile, uint64_t *seed, uint64_t functions)
{
    unsigned number = (unsigned)random_below(seed, functions);
    char name[128];
    snprintf(name, sizeof(name), "engine::part%u::Widget<std::vector<int> >::method_%u",
             number % 97, number);
    struct frame frame = {.name = profile_intern_string(profile, name),
                          .file = profile_intern_string(profile, "widget.cc"),
                          .line = number + 1};
    return profile_intern_named(profile, 0, &frame, 1);
}

/* Each path leaves the one before it at some depth, and goes on for a few frames. */
static void add_stacks(struct profile *profile, uint64_t *seed, uint64_t count)
{
    uint32_t path[DEEPEST + 1] = {0};
    for (uint64_t depth = 0; profile->stacks.count <= count;) {
        depth -= random_below(seed, 2000) ? random_below(seed, MIN(depth, 8) + 1) : depth;
        for (uint64_t more = 1 + random_below(seed, 7); more && depth < DEEPEST; more--, depth++)
            path[depth + 1] = profile_intern_stack(
                profile, path[depth], random_location(profile, seed, count / STACKS_PER_FUNCTION));
        assert_ok(profile_check(profile));
    }
}

/* Every stack gets a sample, and then they come in any order, which is the worst for caches. */
static void add_samples(struct profile *profile, uint64_t *seed, uint64_t count)
{
    uint32_t threads[THREADS], name = profile_intern_string(profile, "server");
    for (uint32_t i = 0; i < THREADS; i++)
        threads[i] = profile_intern_thread(profile, &(struct thread){100, 100 + i, name});
    uint64_t stacks = profile->stacks.count - 1;
    for (uint64_t i = 0; i < count; i++) {
        struct sample sample = {.time = SECOND + i * MILLISECOND / THREADS, .weight = MILLISECOND};
        sample.stack = 1 + (uint32_t)(i < stacks ? i : random_below(seed, stacks));
        sample.thread = threads[i % THREADS];
        profile_add_sample(profile, 0, &sample);
    }
    profile_sort(profile);
    assert_ok(profile_check(profile));
}

int main(int count, char **words)
{
    require(count == 4);
    uint64_t seed = 1;
    cleanup_profile struct profile *profile = empty_profile();
    add_stacks(profile, &seed, strtoull(words[2], NULL, 10));
    add_samples(profile, &seed, strtoull(words[3], NULL, 10));
    cleanup_output struct output output = {0};
    assert_ok(export_open(exporter_named("wick"), words[1], &output));
    assert_ok(
        export_profile(exporter_named("wick"), profile, &(struct export_options){0}, &output));
    return 0;
}
