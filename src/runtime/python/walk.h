/*
 * Follows one thread's frames through CPython's memory. This is compiled twice: as eBPF, which
 * reads a thread while it stands at a sample, and into wick, which polls. So it has no loops but
 * takes one step at a time, and masks each index where the verifier can see it.
 *
 * Whoever includes this defines python_read.
 */
#pragma once

#include "runtime/python/layout.h"
#include "runtime/walk_step.h"

/* A thread's id is the address of its control block, which lies at most this far below its TLS. */
enum { CONTROL_BLOCK_SIZE = 4096, HASHED_WORDS = 8 };
/* From 3.11 most frames lie side by side, so one read fetches this much of their callers too. */
enum { READ_AHEAD = 1024, NEIGHBOUR_DISTANCE = 512, FRAME_BYTES = 2048, PAGE_BYTES = 4096 };
enum { SEEN_CODE_BITS = 6 };

struct python_walk {
    struct python_target target;
    __u64 thread_pointer;
    __u64 interpreter, thread; /* the next to try */
    __u8 is_guess;             /* `thread` did not come from the list, so its `next` is not used */
    __u8 takes_oldest;   /* `thread_pointer` may be out of date, and this is the main thread */
    __u64 frame, cframe; /* the next to read */
    __u64 code, file, file_hash; /* of the last frame */

    __u64 stamp, word, tail[HASHED_WORDS];
    struct {
        __u64 length, hash, state;
    } text;
    __u64 object_words[LARGEST_OBJECT / 8]; /* the start of a thread state, or of code */

    /* `frame_words` holds the memory from `frames_start` up to the last frame's end, at least. */
    __u64 frames_start, last_frame;
    __u64 frame_words[FRAME_BYTES / 8];

    /* Code can't be freed during one walk, so each is read once, however many frames run it. */
    __u64 serial; /* of this walk */
    struct seen_code {
        __u64 code, serial, stamp, copies;
    } seen[1 << SEEN_CODE_BITS];
};

/* On failure, BYTES are all zero. */
WALK_STEP bool python_read(struct python_walk *walk, void *bytes, __u64 size, __u64 address);

WALK_STEP __u64 read_word(struct python_walk *walk, __u64 address)
{
    FORGET(walk);
    python_read(walk, &walk->word, sizeof(walk->word), address);
    return walk->word;
}

/* The member at OFFSET of what was last read, in the low bits. */
WALK_STEP __u64 frame_member(const struct python_walk *walk, __u64 offset)
{
    FORGET(walk);
    __u64 at = walk->last_frame - walk->frames_start + offset;
    return walk->frame_words[at % FRAME_BYTES / 8] >> at % 8 * 8;
}

WALK_STEP __u64 object_member(const struct python_walk *walk, __u64 offset)
{
    FORGET(walk);
    return walk->object_words[offset % LARGEST_OBJECT / 8] >> offset % 8 * 8;
}

WALK_STEP __u64 header_size(const struct python_walk *walk)
{
    return OBJECT_HEADER + (__u64)walk->target.layout.free_threaded * FREE_THREADED_EXTRA;
}

/* GUESS is a thread state to try first, or 0. */
WALK_STEP void python_begin(struct python_walk *walk, __u64 guess)
{
    walk->interpreter =
        read_word(walk, walk->target.runtime + walk->target.layout.runtime_interpreters);
    walk->thread = guess;
    walk->is_guess = true;
    walk->frame = walk->file = walk->last_frame = 0;
    walk->serial++;
}

/* Tries one thread state. True when the search is over: `frame` is then 0, or `thread`'s first. */
WALK_STEP bool python_find_thread(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    if (!walk->thread) {
        if (!walk->interpreter)
            return true;
        walk->thread = read_word(walk, walk->interpreter + layout->interpreter_threads);
        walk->interpreter = read_word(walk, walk->interpreter + layout->interpreter_next);
        walk->is_guess = false;
        return false;
    }
    python_read(walk, walk->object_words, at_most(layout->thread_id + 8U, LARGEST_OBJECT),
                walk->thread);
    __u64 distance = walk->thread_pointer - object_member(walk, layout->thread_id);
    __u64 next = object_member(walk, layout->thread_next);
    /* A thread has a state in each interpreter that it has entered. The newest come first. */
    if (distance < CONTROL_BLOCK_SIZE || !(next | walk->is_guess | !walk->takes_oldest)) {
        walk->cframe = layout->thread_cframe ? object_member(walk, layout->thread_cframe) : 0;
        walk->frame = layout->thread_frame ? object_member(walk, layout->thread_frame)
                                           : read_word(walk, walk->cframe + layout->cframe_frame);
        if (walk->frame)
            return true;
    }
    walk->thread = walk->is_guess ? 0 : next;
    return false;
}

/* Reads a string's header. Gives where its characters end, and sets *WIDTH; 0 if it is no string.
 */
WALK_STEP __u64 find_text_end(struct python_walk *walk, __u64 object, __u64 *width)
{
    enum { KIND = 7, COMPACT_BIT = 3, ASCII_BIT = 4 };
    FORGET(walk);
    const struct python_layout *layout = &walk->target.layout;
    python_read(walk, &walk->text, sizeof(walk->text), object + header_size(walk));
    __u64 state = walk->text.state >> layout->text_kind_shift % 32;
    *width = (state & KIND) * (state >> COMPACT_BIT & 1);
    return object + layout->compact_size -
           (state >> ASCII_BIT & 1) * (__u64)(layout->compact_size - layout->ascii_size) +
           walk->text.length * *width;
}

/* Python's own hash of a string if it has one, or else one of its length and its end. */
WALK_STEP __u64 hash_text(struct python_walk *walk, __u64 object)
{
    __u64 width, end = find_text_end(walk, object, &width), hash = walk->text.length;
    if (walk->text.hash + 1)
        return walk->text.hash;
    __u64 size = at_most(walk->text.length * width, sizeof(walk->tail));
    __builtin_memset(walk->tail, 0, sizeof(walk->tail));
    python_read(walk, walk->tail, size, end - size);
    const __u64 *tail = walk->tail;
    hash = walk_mix(walk_mix(walk_mix(walk_mix(hash, tail[0]), tail[1]), tail[2]), tail[3]);
    return walk_mix(walk_mix(walk_mix(walk_mix(hash, tail[4]), tail[5]), tail[6]), tail[7]);
}

/*
 * Code that is freed often leaves its address, and those of its strings, to the next. From 3.12
 * each has a serial number. Before that, only what its strings say tells it from the last.
 */
WALK_STEP __u64 hash_code(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    __u64 file = object_member(walk, layout->code_file);
    __u64 stamp = walk_mix(walk_mix(walk->target.salt, walk->code), file);
    __u32 version = (__u32)object_member(walk, layout->code_version);
    if (layout->code_version && version)
        return walk_mix(stamp, version) | 1;
    stamp = walk_mix(stamp, object_member(walk, layout->code_lines));
    walk->stamp = walk_mix(stamp, (__u32)object_member(walk, layout->code_first_line));
    if (file != walk->file) {
        walk->file = file;
        walk->file_hash = hash_text(walk, file);
    }
    __u64 name_hash = hash_text(walk, object_member(walk, layout->code_name));
    return walk_mix(walk_mix(walk->stamp, name_hash), walk->file_hash) | 1;
}

WALK_STEP struct seen_code *seen_code(struct python_walk *walk)
{
    FORGET(walk);
    return &walk->seen[walk_mix(0, walk->code) >> (64 - SEEN_CODE_BITS)];
}

WALK_STEP __u64 python_stamp_code(struct python_walk *walk)
{
    walk->stamp = hash_code(walk);
    return seen_code(walk)->stamp = walk->stamp;
}

WALK_STEP __s32 find_offset(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    __u64 start = walk->code + layout->code_size;
    if (layout->minor <= 10) /* 3.9 counts bytes, and 3.10 instructions */
        return (__s32)(frame_member(walk, layout->frame_position) << (layout->minor == 10));
    if (layout->frame_copy) /* the array of copies starts with its length */
        start = read_word(walk, seen_code(walk)->copies + 8 +
                                    (__u32)frame_member(walk, layout->frame_copy) * 8ULL);
    return (__s32)(frame_member(walk, layout->frame_position) - start);
}

/* Reads `frame`, which is not 0, and moves on. */
WALK_STEP bool python_next_frame(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    __u64 frame = walk->frame;
    bool is_neighbour = walk->last_frame - frame < NEIGHBOUR_DISTANCE && layout->minor >= 11;
    bool read = is_neighbour && frame >= walk->frames_start;
    walk->last_frame = frame;
    if (!read) {
        __u64 ahead = is_neighbour ? at_most(frame % PAGE_BYTES, READ_AHEAD) : 0;
        walk->frames_start = frame - ahead;
        read = python_read(walk, walk->frame_words,
                           at_most(ahead + layout->frame_size, FRAME_BYTES), frame - ahead);
    }
    walk->frame = frame_member(walk, layout->frame_previous);
    return read;
}

WALK_STEP bool python_read_code(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->target.layout;
    struct seen_code *seen = seen_code(walk);
    if (seen->code == walk->code && seen->serial == walk->serial)
        return true;
    bool read = python_read(walk, walk->object_words, at_most(layout->code_size, LARGEST_OBJECT),
                            walk->code);
    *seen_code(walk) =
        (struct seen_code){walk->code, walk->serial, 0, object_member(walk, layout->code_copies)};
    return read;
}

/* Reads `frame`, and describes it. True if its code is new to this walk: it then needs a stamp. */
WALK_STEP bool python_take_frame(struct python_walk *walk, struct python_frame *out)
{
    enum { REFERENCE_TAGS = 3 };
    const struct python_layout *layout = &walk->target.layout;
    *out = (struct python_frame){.anchor = walk->frame, .flags = PYTHON_GAP};
    if (!python_next_frame(walk))
        return false;
    walk->code = frame_member(walk, layout->frame_code) & ~(__u64)REFERENCE_TAGS;
    if ((__u8)frame_member(walk, layout->frame_mark) >= layout->entry_mark) {
        out->flags = PYTHON_ENTRY;
        if (layout->minor >= 12) /* it runs no code, and is itself on the C stack */
            return false;
        out->anchor = walk->cframe;
        if (walk->cframe) /* a read that fails takes a page fault, and so is ten times as slow */
            walk->cframe = read_word(walk, walk->cframe + layout->cframe_previous);
    } else {
        out->flags = 0;
    }
    if (!python_read_code(walk)) {
        out->flags = PYTHON_GAP;
        walk->frame = 0;
        return false;
    }
    out->offset = find_offset(walk);
    out->stamp = seen_code(walk)->stamp;
    return !out->stamp;
}

/* Its `object` says which. */
WALK_STEP void python_copy_text(struct python_walk *walk, struct python_text *text)
{
    __u64 width, end = find_text_end(walk, text->object, &width);
    __u64 whole = walk->text.length * width, size = at_most(whole, PYTHON_LONGEST_TEXT);
    text->size = (__u32)size;
    text->is_cut = (__u16)((size - whole) >> 63);
    text->width = (__u16)(python_read(walk, text->bytes, size, end - size) * width);
}

/* A bytes object holds its length, its hash, and then its bytes. */
WALK_STEP void python_copy_lines(struct python_walk *walk, struct python_code *code)
{
    __u64 length = code->lines_object + header_size(walk);
    __u64 size = at_most(read_word(walk, length), PYTHON_LONGEST_LINES);
    code->lines_size = (__u32)(python_read(walk, code->lines, size, length + 16) * size);
}

WALK_STEP void python_copy_code(struct python_walk *walk, __u64 stamp, struct python_code *code)
{
    const struct python_layout *layout = &walk->target.layout;
    code->stamp = stamp;
    /* An object's header ends with its type, and a type's name follows its length. */
    code->type_name =
        read_word(walk, object_member(walk, header_size(walk) - 8) + header_size(walk) + 8);
    code->first_line = (__u32)object_member(walk, layout->code_first_line);
    code->name.object = object_member(walk, layout->code_name);
    code->file.object = object_member(walk, layout->code_file);
    code->lines_object = object_member(walk, layout->code_lines);
    python_copy_text(walk, &code->name);
    python_copy_text(walk, &code->file);
    python_copy_lines(walk, code);
}
