#include "runtime/v8/output.h"

#define GAP_NAME "[unknown JavaScript frames]"

enum { DEEPEST_INLINING = 64 };

static struct frame frame_of(struct profile *profile, const struct v8_function *function,
                             uint32_t line, uint8_t flags)
{
    if (!function)
        return (struct frame){profile_intern_string(profile, GAP_NAME), .kind = FRAME_JIT,
                              .flags = flags | FRAME_UNNAMED};
    return (struct frame){profile_intern_string(profile, function->name),
                          profile_intern_string(profile, function->path), line, FRAME_JIT, flags};
}

static uint32_t intern(struct profile *profile, const struct frame *frames, size_t count)
{
    const struct module module = {profile_intern_string(profile, V8_MODULE), FRAME_JIT};
    return profile_intern_named(profile, profile_intern_module(profile, &module), frames, count);
}

static uint32_t known_location(const struct v8_output *output, uint64_t key)
{
    const uint64_t *known = map_find(&output->process->locations, key);
    return known ? (uint32_t)*known : 0;
}

static void add(struct v8_output *output, uint32_t location, bool is_native)
{
    struct script_frame frame = {output->index, location, is_native};
    output->failed |= !vector_push(&output->stack->frames, frame);
    output->in_gap &= is_native;
}

void v8_add_function(struct v8_output *output, const struct v8_function *function, bool is_native)
{
    struct profile *profile = output->process->common.profile;
    uint64_t key = hash_pair(function ? function->stamp : 0, UINT64_MAX - is_native);
    uint32_t location = known_location(output, key);
    if (!location) {
        struct frame frame = frame_of(profile, function, 0, is_native ? 0 : FRAME_SCRIPT);
        location = intern(profile, &frame, 1);
        output->failed |= !map_set(&output->process->locations, key, location);
    }
    add(output, location, is_native);
}

void v8_add_gap(struct v8_output *output)
{
    if (!output->in_gap)
        v8_add_function(output, NULL, false);
    output->in_gap = output->stack->has_gap = output->stack->in_runtime = true;
}

/* 0 if the calls that lead to POSITION are not all known. */
static uint32_t locate(struct profile *profile, const struct v8_code *code,
                       struct v8_position position)
{
    struct frame frames[DEEPEST_INLINING];
    size_t first = ARRAY_SIZE(frames);
    while (position.inlined) {
        if (first == 1 || position.inlined > code->calls.count)
            return 0;
        const struct v8_inlined_call *call = &code->calls.items[position.inlined - 1];
        if (!call->function)
            return 0;
        frames[--first] =
            frame_of(profile, call->function, position.line, FRAME_SCRIPT | FRAME_INLINED);
        position = call->caller;
    }
    frames[--first] = frame_of(profile, code->function, position.line, FRAME_SCRIPT);
    return intern(profile, frames + first, ARRAY_SIZE(frames) - first);
}

void v8_add_code(struct v8_output *output, const struct v8_cached_code *cached, uint64_t offset)
{
    const struct v8_code *code = &cached->code;
    struct v8_position position = v8_position_at(code, offset);
    uint64_t key = hash_pair(cached->serial, (uint64_t)position.inlined << 32 | position.line);
    uint32_t location = known_location(output, key);
    output->stack->in_runtime = true;
    if (!location && (location = locate(output->process->common.profile, code, position)))
        output->failed |= !map_set(&output->process->locations, key, location);
    if (location) {
        add(output, location, false);
    } else {
        v8_add_function(output, code->function, false);
        v8_add_gap(output);
    }
}

void v8_add_regular_expression(struct v8_output *output)
{
    struct profile *profile = output->process->common.profile;
    add(output, profile_intern_marker(profile, "[regular expression]", FRAME_JIT), true);
}
