/*
 * The input is an image of a JVM's memory, after a byte that chooses the release and the processor.
 * It starts with the variables that describe HotSpot's tables, and then a thread's registers.
 */
#include "runtime/hotspot/hotspot.h"
#include "base/clock.h"
#include "fuzz.h"

#include <elf.h>

enum { BASE = 0x10000, REGISTERS = 11 * 8, PC_COUNT = 4, MOST_FRAMES = 64 };

static struct {
    const uint8_t *bytes;
    size_t size;
    struct runtime_process *process;
    uint64_t time;
} image;

static bool fetch(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    return read_image(image.bytes, image.size, address - BASE, bytes, size);
}

static enum step_outcome step(const struct unwind_step *self, struct walk *walk)
{
    (void)self;
    return hotspot_runtime.step(image.process, image.time, walk);
}

static const struct code *find_code(void *context, uint64_t address)
{
    static const struct unwind_step java = {step};
    static const struct code generated = {CODE_GENERATED, .step = &java}, none = {CODE_UNMAPPED};
    (void)context;
    return address - BASE < image.size ? &generated : &none;
}

static void check_frames(const struct script_stack *stack, size_t native_count, bool prints)
{
    const struct profile *profile = image.process->profile;
    const struct hotspot_file *file = (const struct hotspot_file *)image.process->file;
    cleanup_buffer struct buffer said = {0};
    uint32_t callers = 0;
    vector_for_each (frame, &stack->frames) {
        PROMISE(frame->native_callers >= callers && frame->location);
        PROMISE(frame->native_callers + frame->is_native <= native_count);
        callers = frame->native_callers;
        const struct location *location = &profile->locations.items[frame->location];
        const struct frame *named = &profile->frames.items[location->first_frame];
        PROMISE(frame->is_native == !(named->flags & FRAME_SCRIPT));
        for (size_t i = 0; !frame->is_native && i < location->frame_count; i++)
            buffer_printf(&said, "%s:%u ", profile_string(profile, named[i].name), named[i].line);
    }
    if (prints && getenv("WICK_FUZZ_VERBOSE"))
        fprintf(stderr, "accepted as %sin %u on %u\n", buffer_string(&said), file->release,
                file->architecture->machine);
}

static void take_sample(const struct architecture *architecture, size_t index)
{
    struct unwind_request request = {architecture, .stack = {image.bytes, image.size, BASE},
                                     .max_depth = MOST_FRAMES, .find_code = find_code,
                                     .jit = JIT_SAVES_FP};
    fetch(NULL, BASE + REGISTERS, request.registers.values, 8 * REGISTER_PC);
    fetch(NULL, BASE + REGISTERS + 8 * (REGISTER_PC + index),
          &request.registers.values[REGISTER_PC], 8);
    request.registers.valid = (UINT64_C(1) << REGISTER_COUNT) - 1;
    cleanup(unwind_history_deinit) struct unwind_history history = {0};
    struct unwind_result native;
    struct script_stack stack = {0};
    PROMISE(unwind(&request, &history, &native));
    PROMISE(succeeded(hotspot_runtime.find_frames(
        image.process, &(struct runtime_sample){image.time, &native}, &stack)));
    check_frames(&stack, native.count, index == 0);
    vector_deinit(&stack.frames);
}

void fuzz_hotspot(const uint8_t *data, size_t size)
{
    static const unsigned releases[] = {11, 17, 21, 25};
    if (size < 2)
        return;
    cleanup_profile struct profile *profile = NULL;
    PROMISE(succeeded(profile_create(&profile)));
    const struct hotspot_file file = {
        {&hotspot_runtime, .supported = true},
        releases[data[0] % 4],
        architecture_find(data[0] & 4 ? EM_AARCH64 : EM_X86_64),
        {BASE, BASE + 8, BASE + 16, BASE + 24, BASE + 32, BASE + 40, BASE + 48},
        {BASE + 56, BASE + 64, BASE + 72, .value = BASE + 80}};
    image.bytes = data + 1;
    image.size = size - 1;
    image.time = clock_now();
    image.process =
        runtime_process_create((struct runtime_process){&file.common, .profile = profile});
    struct memory *memory = calloc(1, sizeof(*memory));
    PROMISE(image.process && memory);
    memory->fetch = fetch;
    ((struct hotspot_process *)image.process)->jvm.memory = memory;
    /* Samples so far apart have all that was kept compared with the image again. */
    for (size_t i = 0; i < PC_COUNT; i++, image.time += 2 * SECOND)
        take_sample(file.architecture, i);
    runtime_process_destroy(image.process);
}
