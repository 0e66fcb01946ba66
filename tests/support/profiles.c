#include "support/profiles.h"

#include "format/export.h"
#include "format/import.h"

struct profile *empty_profile(void)
{
    struct profile *profile;
    size_t event;
    assert_ok(profile_create(&profile));
    assert_ok(profile_add_event(profile, "cpu", UNIT_NANOSECONDS, &event));
    profile->events.items[event].flags = EVENT_TIMED | EVENT_HAS_CPU | EVENT_CHECKS_ROOT;
    return profile;
}

static uint32_t numbered_string(struct profile *profile, const char *prefix, uint64_t number)
{
    char text[32];
    snprintf(text, sizeof(text), "%s%u", prefix, (unsigned)number);
    return profile_intern_string(profile, text);
}

void add_random_sample(struct profile *profile, uint64_t *seed, uint64_t time)
{
    struct module module = {.path = profile_intern_string(profile, "/bin/app"), .build_id_size = 2};
    uint32_t module_id = profile_intern_module(profile, &module), stack = 0;
    for (uint64_t depth = random_below(seed, 6); depth--;) {
        uint64_t address = random_below(seed, 12);
        struct frame frames[] = {
            {.name = numbered_string(profile, "f", address % 8), .line = (uint32_t)address},
            {.name = numbered_string(profile, "f", address % 5), .flags = FRAME_INLINED},
        };
        uint32_t location = profile_intern_location(profile, module_id, address, 0);
        profile_set_frames(profile, location, frames, address % 3 ? 1 : 2, NAMING_SETTLED);
        stack = profile_intern_stack(profile, stack, location);
    }
    uint32_t tid = 10 + (uint32_t)random_below(seed, 3);
    struct thread thread = {
        .pid = tid & ~1U, .tid = tid, .name = numbered_string(profile, "t ", tid)};
    struct sample sample = {.time = time, .stack = stack};
    sample.weight = 1 + random_below(seed, UINT64_C(1) << 40);
    sample.cpu = (uint16_t)random_below(seed, 2);
    sample.thread = profile_intern_thread(profile, &thread);
    profile_add_sample(profile, 0, &sample);
}

struct profile *random_profile(uint64_t seed, size_t samples)
{
    struct profile *profile = empty_profile();
    while (samples--)
        add_random_sample(profile, &seed, 1000 + random_below(&seed, 1000));
    profile_sort(profile);
    assert_ok(profile_check(profile));
    return profile;
}

char *folded_text(const struct profile *profile, struct view_options options)
{
    cleanup(view_destroy_pointer) struct view *view = NULL;
    struct output output = memory_output();
    options.by_name = true;
    assert_ok(view_create(profile, &options, &view));
    assert_ok(write_folded(view->tree, &output));
    require(!output.failure);
    return buffer_take_string(&output.buffer);
}

void assert_same_stacks(const struct profile *a, struct view_options a_options,
                        const struct profile *b, struct view_options b_options)
{
    cleanup_free char *a_text = folded_text(a, a_options), *b_text = folded_text(b, b_options);
    assert_string_equal(a_text, b_text);
}

struct error *import_bytes(const void *bytes, size_t size, struct profile **result)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    assert_ok(profile_create(result));
    TRY(input_from_memory(bytes, size, "memory", &input));
    return import_run(&(struct import){input, *result, &(struct symbol_options){0}}, NULL);
}
