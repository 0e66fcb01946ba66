#include "runtime/python/reading.h"

#include "runtime/python/walk.h"

/* Where calls are short, most attempts find that a frame has returned, and fail early. */
enum { ATTEMPTS = 8, MOST_FRAMES_TRIED = 1024, FETCHED_AHEAD = 32, LARGEST_THREAD_STACK = 1 << 30 };

struct reader {
    struct python_walk walk;
    const struct runtime_process *process;
    struct memory *memory; /* NULL: the file */
};

WALK_STEP bool python_read(struct python_walk *walk, void *bytes, __u64 size, __u64 address)
{
    const struct reader *reader = (const struct reader *)walk;
    if (reader->memory)
        return memory_read(reader->memory, address, bytes, size);
    const struct python_file *file = (const struct python_file *)reader->process->file;
    if (object_read(file->object, address - reader->process->bias, bytes, size))
        return true;
    memset(bytes, 0, size);
    return false;
}

struct python_target python_target_of(const struct runtime_process *process, uint64_t salt)
{
    const struct python_file *file = (const struct python_file *)process->file;
    return (struct python_target){file->runtime + process->bias, salt, file->layout};
}

struct error *python_learn(struct python_codes *codes, const struct runtime_process *process,
                           uint64_t time, const void *bytes, size_t size)
{
    struct python_code code;
    if (size < offsetof(struct python_code, lines) || size > sizeof(code))
        return NULL;
    memcpy(&code, bytes, size);
    code.lines_size = (uint32_t)(size - offsetof(struct python_code, lines));
    struct reader reader = {{python_target_of(process, 0)}, process};
    if (!code.name.width)
        python_copy_text(&reader.walk, &code.name);
    if (!code.file.width)
        python_copy_text(&reader.walk, &code.file);
    if (!code.lines_size)
        python_copy_lines(&reader.walk, &code);
    return python_codes_add(codes, process, &code, time);
}

/*
 * A thread's control block lies just above its stack, so its id is the nearest one above SP. The
 * main thread's stack lies above them all, and its state is the oldest.
 */
static uint64_t guess_thread_pointer(struct python_walk *walk, uint64_t sp)
{
    uint64_t nearest = sp + LARGEST_THREAD_STACK, oldest = 0;
    walk->thread_pointer = UINT64_MAX;
    python_begin(walk, 0);
    for (size_t i = 0; i < PYTHON_MOST_THREADS && !python_find_thread(walk); i++) {
        if (!walk->thread)
            continue;
        oldest = read_word(walk, walk->thread + walk->target.layout.thread_id);
        if (oldest > sp)
            nearest = MIN(nearest, oldest);
    }
    return nearest - sp < LARGEST_THREAD_STACK ? nearest : oldest;
}

/* Frames change within microseconds and their code does not, so all their blocks come first. */
static void fetch_frames(struct python_walk *walk)
{
    uint64_t first = walk->frame;
    for (size_t i = 0; i < FETCHED_AHEAD && walk->frame; i++)
        python_next_frame(walk);
    walk->frame = first;
    walk->last_frame = 0;
}

/*
 * Before 3.11 a frame that has returned has no caller, and so looks like the outermost. In 3.11 the
 * anchors are a list of their own, which must run out of frames at the same point.
 */
static bool ends_at_root(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    if (layout->frame_state)
        return (uint8_t)read_word(walk, walk->last_frame + layout->frame_state) ==
               layout->running_state;
    return layout->minor >= 12 ||
           (walk->cframe && !read_word(walk, walk->cframe + layout->cframe_frame));
}

/* Clears *WHOLE if the frames changed while they were read, or are damaged. */
static struct error *copy_frames(struct reader *reader, struct python_codes *codes, uint64_t time,
                                 struct buffer *snapshot, bool *whole)
{
    struct python_walk *walk = &reader->walk;
    python_begin(walk, 0);
    for (size_t i = 0; i < PYTHON_MOST_THREADS && !python_find_thread(walk); i++)
        continue;
    fetch_frames(walk);
    struct python_frame frame = {.flags = PYTHON_ENTRY};
    *whole = true;
    for (size_t i = 0; i < PYTHON_MOST_FRAMES && walk->frame && *whole; i++) {
        if (python_take_frame(walk, &frame))
            frame.stamp = python_stamp_code(walk);
        if (frame.stamp && !python_codes_touch(codes, frame.stamp, time)) {
            struct python_code code;
            python_copy_code(walk, frame.stamp, &code);
            TRY(python_codes_add(codes, reader->process, &code, time));
            *whole = python_codes_touch(codes, frame.stamp, time);
        }
        if (*whole && frame.flags != PYTHON_GAP)
            buffer_append(snapshot, &frame, sizeof(frame));
    }
    *whole &= frame.flags == PYTHON_ENTRY && (!walk->last_frame || ends_at_root(walk));
    if (!*whole || walk->frame)
        buffer_append(snapshot, &(struct python_frame){.flags = PYTHON_GAP}, sizeof(frame));
    return NULL;
}

struct error *python_poll(struct python_codes *codes, const struct runtime_process *process,
                          struct memory *memory, uint64_t time, uint64_t sp,
                          struct buffer *snapshot)
{
    struct reader reader = {{python_target_of(process, 0)}, process, memory};
    reader.walk.thread_pointer = guess_thread_pointer(&reader.walk, sp);
    bool whole = false;
    for (size_t attempt = 0, tried = 0; attempt < ATTEMPTS && tried < MOST_FRAMES_TRIED && !whole;
         attempt++) {
        if (attempt)
            memory_forget(memory);
        buffer_clear(snapshot);
        TRY(copy_frames(&reader, codes, time, snapshot, &whole));
        tried += snapshot->length / sizeof(struct python_frame);
    }
    return NULL;
}
