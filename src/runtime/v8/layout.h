/* Where V8 keeps things in its objects and frames. Both wick and its eBPF code go by this. */
#pragma once

#include <linux/types.h>

/* A pointer to an object has its lowest bit set. A small integer is a word's upper half. */
enum { V8_TAG = 1, V8_WEAK_TAG = 3, V8_INTEGER_SHIFT = 32 };

/* The same in every version that wick reads. A file that states otherwise is not supported. */
enum {
    V8_FRAME_CONTEXT = -8, /* from the frame pointer; other kinds of frame have an even number */
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_POSITION = -40,

    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_ID = 64,
    V8_DEBUG_SCRIPT = 24,
    V8_SHARED_DATA = 8,
    V8_SHARED_WORDS = 8, /* that hold all the members which are read */
    V8_SCOPE_LOCAL_COUNT = 24,

    V8_STRING_LENGTH = 12,
    V8_STRING_FIRST = 16, /* its characters, or the string that holds the first of them */
    V8_STRING_SECOND = 24,
};

/* Bits of a string's type. */
enum {
    V8_FLAT_STRING = 0,
    V8_JOINED_STRING = 1,
    V8_EXTERNAL_STRING = 2,
    V8_SLICED_STRING = 3,
    V8_THIN_STRING = 5,
    V8_STRING_SHAPE = 7,
    V8_ONE_BYTE_STRING = 8,
    V8_UNCACHED_STRING = 16,
    V8_FIRST_NONSTRING = 128,
};

/* What leads from a function to its name. "Shared" is what all closures of one function share. */
struct v8_layout {
    __u16 function_shared, shared_name, shared_script, shared_flags;
    __u16 scope_flags, scope_locals;
    __u16 longer_scope; /* the kind of scope that has one more word before its locals, if any */
    __u16 shared_type, scope_type, script_type, debug_type;
};

/* A snapshot is a row of these, the innermost first. Some may be of no frame at all. */
struct v8_frame {
    __u64 fp, shared;
    __u64 stamp; /* stands for the function, until the collector moves it */
};

enum v8_text { V8_NAME, V8_INFERRED_NAME, V8_PATH, V8_TEXTS };
enum { V8_LONGEST_PIECE = 512, V8_PIECES_SIZE = 2048, V8_MOST_STEPS = 16384 };

/* A run of one text's characters, which follow it. */
struct v8_piece {
    __u16 size;
    __u8 text, width; /* enum v8_text; and the bytes of a character */
    __u32 is_cut;     /* its start is left out */
};

/* All that names a function. */
struct v8_description {
    __u64 stamp, shared;
    __u64 script;            /* 0 for a built-in function */
    __u32 script_id, number; /* the function's, in its script */
    __u64 size;              /* of the pieces, each of which starts at a multiple of 8 */
    __u8 pieces[V8_PIECES_SIZE + sizeof(struct v8_piece) + V8_LONGEST_PIECE];
};
