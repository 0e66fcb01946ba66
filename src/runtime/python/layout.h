/* Where CPython keeps what wick reads, and the records made of it. The eBPF code shares this. */
#pragma once

#include <linux/types.h>

/* Offsets in bytes, named by struct and member. 0 where a version has no such thing. */
struct python_layout {
    __u16 minor, free_threaded;
    __u16 runtime_interpreters, interpreter_next, interpreter_threads;
    __u16 thread_next, thread_id, thread_frame;
    /* From 3.10 to 3.12, each call of the interpreter keeps a `cframe` on the C stack. */
    __u16 thread_cframe, cframe_previous, cframe_frame;
    __u16 frame_size, frame_previous, frame_code, frame_position;
    __u16 frame_state,
        running_state; /* before 3.11: a byte, and its value until the frame returns */
    /* A call of the interpreter began with a frame if its byte here is at least `entry_mark`. */
    __u16 frame_mark, entry_mark;
    __u16 code_size, code_name, code_file, code_first_line, code_lines, code_version;
    /* A free-threaded 3.14 gives each thread a copy of the bytecode. */
    __u16 frame_copy, code_copies;
    __u16 ascii_size, compact_size, text_kind_shift;
};

/* The same in every version but for the object's header, which is longer if free-threaded. */
enum { OBJECT_HEADER = 16, FREE_THREADED_EXTRA = 16, LARGEST_FRAME = 128, LARGEST_OBJECT = 256 };

struct python_target {
    __u64 runtime; /* the address of _PyRuntime */
    __u64 salt;    /* tells this program's stamps from those of the process's last one */
    struct python_layout layout;
    __u16 is_remembered; /* eBPF knows its program file, for the next process that runs it */
};

/* A snapshot is an array of these, innermost first. */
struct python_frame {
    __u64 stamp;  /* of its code, which has another once it is freed and its address reused; or 0 */
    __u64 anchor; /* for an entry: an address in that call's native frame, or 0 */
    __s32 offset; /* of the instruction that runs, in bytes */
    __u32 flags;
};

enum python_frame_flags {
    PYTHON_ENTRY = 1, /* the outermost frame of one call of the interpreter */
    PYTHON_GAP = 2,   /* no frame: the rest could not be read */
};

enum {
    PYTHON_MOST_FRAMES = 4096,
    PYTHON_MOST_THREADS = 4096,
    PYTHON_LONGEST_TEXT = 1024,
    PYTHON_LONGEST_LINES = 20 << 10,
    PYTHON_EPOCH_BITS = 33, /* code that is in use is described again every 2^this nanoseconds */
};

struct python_text {
    __u64 object;
    __u32 size;  /* in bytes. Of a longer one, this is the end. */
    __u16 width; /* of a character; 0 if it could not be read */
    __u16 is_cut;
    __u8 bytes[PYTHON_LONGEST_TEXT];
};

/* What a stamp stands for. It ends after `lines_size` bytes of `lines`. */
struct python_code {
    __u64 stamp;
    __u64 type_name; /* the address of "code", if it is code */
    __u64 lines_object;
    __u32 first_line, lines_size;
    struct python_text name, file;
    __u8 lines[PYTHON_LONGEST_LINES];
};
