/*
 * The input is an image of V8's memory, after a byte that chooses between the old and the new kind
 * of code object. It starts with a stack, whose frames are named with and without a snapshot. It is
 * also taken for what the eBPF code sends.
 */
#include "runtime/v8/v8.h"
#include "fuzz.h"
#include "runtime/v8/process.h"
#include "runtime/v8/steps.h"

#include <elf.h>

#define BASE UINT64_C(0x100000000)

enum { STACK_SIZE = 0x200, FIRST_FP = 0x40, MOST_FRAMES = 8, END_OF_BUILTINS = 0x10000 };
/* As in v8_images.py. */
enum { SHARED = 200, SCOPE, SCRIPT, DEBUG, CODE, STREAM, BYTECODE, BYTES, TRUSTED, WRAPPER, PAIR };

static struct {
    const uint8_t *bytes;
    size_t size;
} image;

static bool fetch(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    return read_image(image.bytes, image.size, address - BASE, bytes, size);
}

static const struct code *find_code(void *context, uint64_t address)
{
    static const struct code builtin = {CODE_FILE, .step = &v8_builtin_step},
                             generated = {CODE_GENERATED}, unmapped = {CODE_UNMAPPED};
    (void)context;
    return address - BASE < image.size            ? &generated
           : address && address < END_OF_BUILTINS ? &builtin
                                                  : &unmapped;
}

static struct v8_file file_of(bool is_new)
{
    struct v8_file file = {{&v8_runtime, .supported = true},
                           .layout = {24, 16, 32, 48, 12, 32, 3, SHARED, SCOPE, SCRIPT, DEBUG},
                           .code = {is_new ? STREAM : CODE, is_new ? 32 : 128, CODE, 16, 24, 48, 40,
                                    11, 2, 5, 6, 7, BYTECODE, 56, 32, BYTES, TRUSTED, WRAPPER,
                                    PAIR},
                           .machine = is_new ? EM_X86_64 : EM_AARCH64,
                           .is_stripped = is_new,
                           .bytecode_count = 200};
    memset(file.bytecode_sizes, 1, sizeof(file.bytecode_sizes));
    strcpy(file.common.version, is_new ? "new" : "old");
    return file;
}

static uint64_t word_at(uint64_t address)
{
    uint64_t word = 0;
    fetch(NULL, address, &word, sizeof(word));
    return word;
}

static void check(const struct runtime_process *process, const struct script_stack *stack,
                  size_t native_count)
{
    const struct profile *profile = process->profile;
    uint32_t callers = 0;
    vector_for_each (frame, &stack->frames) {
        PROMISE(frame->location && frame->native_callers >= callers &&
                frame->native_callers < native_count);
        callers = frame->native_callers;
        const struct location *location = &profile->locations.items[frame->location];
        for (size_t i = 0; i < location->frame_count; i++) {
            const struct frame *named = &profile->frames.items[location->first_frame + i];
            PROMISE(!(named->flags & FRAME_SCRIPT) == frame->is_native);
            if (getenv("WICK_FUZZ_VERBOSE"))
                fprintf(stderr, "accepted as %s in %s, line %u\n",
                        profile_string(profile, named->name), process->file->version, named->line);
        }
    }
}

static void splice(struct runtime_process *process, uint16_t machine, uint64_t time,
                   struct runtime_snapshot snapshot)
{
    struct unwind_request request = {architecture_find(machine),
                                     .stack = {image.bytes, MIN(image.size, STACK_SIZE), BASE},
                                     .find_code = find_code};
    struct unwind_frame frames[MOST_FRAMES], *first = frames + MOST_FRAMES - 1;
    *first = (struct unwind_frame){word_at(BASE), BASE, BASE + FIRST_FP,
                                   .flags = UNWIND_HAS_FP | UNWIND_INTERRUPTED};
    register_assign(&request.registers, REGISTER_PC, first->pc);
    register_assign(&request.registers, request.architecture->frame_pointer, first->fp);
    for (; first > frames && word_at(first->fp); first--)
        first[-1] = (struct unwind_frame){word_at(first->fp + 8) - 1, first->fp + 16,
                                          word_at(first->fp), .flags = UNWIND_HAS_FP};
    const struct unwind_result native = {first, (size_t)(frames + MOST_FRAMES - first)};
    const struct runtime_sample sample = {
        .time = time, .native = &native, .snapshot = snapshot, .request = &request};
    struct script_stack stack = {0};
    PROMISE(succeeded(v8_runtime.read_ahead(process, &sample)));
    PROMISE(succeeded(v8_runtime.find_frames(process, &sample, &stack)));
    check(process, &stack, native.count);
    vector_deinit(&stack.frames);
}

void fuzz_v8(const uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    image.bytes = data + 1;
    image.size = size - 1;
    cleanup_profile struct profile *profile = NULL;
    PROMISE(succeeded(profile_create(&profile)));
    const struct v8_file file = file_of(data[0] & 1);
    struct runtime_process *process =
        runtime_process_create((struct runtime_process){&file.common, .profile = profile});
    struct v8_process *own = (struct v8_process *)process;
    PROMISE(process && v8_begin_reading(own, 0));
    own->heap->memory.fetch = fetch;
    cleanup_free void *aligned = copy_as_text(image.bytes, image.size);
    PROMISE(succeeded(v8_runtime.learn(process, 0, aligned, image.size)));
    uint64_t shared = word_at(word_at(BASE + FIRST_FP - 16) - V8_TAG + file.layout.function_shared);
    const struct v8_frame leaf = {BASE + FIRST_FP, shared, v8_heap_stamp(own->heap, shared)};
    const struct runtime_snapshot snapshots[] = {{0}, {&leaf, sizeof(leaf)}, {aligned, image.size}};
    for (size_t way = 0; way < 2 * ARRAY_SIZE(snapshots); way++)
        splice(process, way % 2 ? EM_AARCH64 : EM_X86_64, way + 1, snapshots[way / 2]);
    runtime_process_destroy(process);
}
