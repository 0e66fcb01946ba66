/*
 * The input is an image of CPython's memory, after a byte that chooses the version. It is polled,
 * and also taken for what the eBPF code sends.
 */
#include "runtime/python/python.h"
#include "fuzz.h"
#include "runtime/python/file.h"

#include <elf.h>

enum { BASE = 0x10000, INTERPRETER = 0x1000, STACK = BASE + 0x800 };

struct image {
    struct memory memory;
    const uint8_t *bytes;
    size_t size;
};

static bool fetch(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct image *image = (const struct image *)memory;
    return read_image(image->bytes, image->size, address - BASE, bytes, size);
}

static void splice(struct runtime_process *process, struct runtime_snapshot snapshot,
                   enum unwind_end end)
{
    static const struct unwind_frame frames[] = {
        {1, STACK + 0x400}, {INTERPRETER, STACK}, {2, STACK - 0x100}, {INTERPRETER, STACK - 0x200}};
    const struct unwind_result native = {frames, ARRAY_SIZE(frames), .end = end};
    struct script_stack stack = {0};
    PROMISE(succeeded(python_runtime.find_frames(
        process, &(struct runtime_sample){0, &native, snapshot}, &stack)));
    const struct profile *profile = process->profile;
    uint32_t callers = 0;
    vector_for_each (frame, &stack.frames) {
        PROMISE(frame->native_callers >= callers && frame->native_callers <= native.count);
        callers = frame->native_callers;
        const struct frame *named =
            &profile->frames.items[profile->locations.items[frame->location].first_frame];
        PROMISE(frame->location && named->flags & FRAME_SCRIPT);
        if (getenv("WICK_FUZZ_VERBOSE"))
            fprintf(stderr, "accepted as %s in %s, line %u\n", profile_string(profile, named->name),
                    process->file->version, named->line);
    }
    vector_deinit(&stack.frames);
}

void fuzz_python(const uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    static struct image image;
    image = (struct image){.memory.fetch = fetch, .bytes = data + 1, .size = size - 1};
    cleanup(object_destroy_pointer) struct object *object =
        wrap_in_elf(EM_X86_64, BASE, image.bytes, image.size);
    cleanup_profile struct profile *profile = NULL;
    PROMISE(succeeded(profile_create(&profile)));
    struct python_file file = {{&python_runtime, .supported = true},
                               object,
                               .layout = python_versions[data[0] % python_version_count].layout,
                               .runtime = BASE,
                               .interpreter = {INTERPRETER, 1}};
    snprintf(file.common.version, sizeof(file.common.version), "3.%u%s", file.layout.minor,
             file.layout.free_threaded ? "t" : "");
    struct runtime_process *process =
        runtime_process_create((struct runtime_process){&file.common, .profile = profile});
    cleanup_free void *aligned = copy_as_text(image.bytes, image.size);
    cleanup_buffer struct buffer polled = {0};
    PROMISE(process && succeeded(python_runtime.learn(process, 0, aligned, image.size)));
    PROMISE(succeeded(python_runtime.poll(process, &image.memory, 0, STACK, &polled)));
    PROMISE(polled.length <= (PYTHON_MOST_FRAMES + 1) * sizeof(struct python_frame));
    for (unsigned way = 0; way < 4; way++) {
        enum unwind_end end = way & 1 ? UNWIND_PAST_COPY : UNWIND_ROOT;
        splice(process, (struct runtime_snapshot){polled.data, polled.length, way & 2}, end);
        splice(process, (struct runtime_snapshot){aligned, image.size, way & 2}, end);
    }
    runtime_process_destroy(process);
}
