/*
 * A backtrace dump lists each thread of a process with its stack, and each such thread becomes one
 * sample. Every tool has its own dialect. Dumps come amid the tool's messages and the program's own
 * output, so only the lines that belong to a thread are looked at.
 */
#pragma once

#include "format/text/printed_stack.h"

struct dump {
    struct printed_stack stack;
    const struct dump_dialect *dialect; /* that of the last heading */
    bool in_thread;
    uint32_t pid;        /* of the dump, if it says */
    uint32_t pid_before; /* the number on the last line, which is the pid if a date follows */

    /* A frame waits here, since the lines after it may add its file or show that it is inlined. */
    struct buffer pending;
    uint64_t next_index; /* in dialects that number their frames */
    size_t split;        /* jstack: where a virtual thread's frames begin, or 0 */
    bool after_blank;    /* jstack: the last line was empty */
    bool frame_selected; /* gdb: the next lone frame is no backtrace */
};

enum dump_line {
    DUMP_OTHER,
    DUMP_MESSAGE, /* one that the tool is known to print */
    DUMP_HEADING, /* starts a thread or a dump, and is enough to tell the dialect */
    DUMP_FRAME,
};

struct dump_dialect {
    enum dump_line (*classify)(struct span line);
    /* Before a heading, the last thread has been ended. */
    struct error *(*take_line)(struct dump *dump, struct span line, enum dump_line kind);
    /* Adds what is pending, as a thread ends. It may be NULL. */
    struct error *(*flush)(struct dump *dump);
};

extern const struct dump_dialect gdb_dialect, eu_stack_dialect, jstack_dialect, goroutine_dialect,
    pstack_dialect;

/* NAME may be empty, and TID 0. */
void dump_begin_thread(struct dump *dump, struct span name, uint64_t tid);
/* Adds the open thread's sample, if it has a frame. */
must_check struct error *dump_end_thread(struct dump *dump);
/* The same, for a thread whose outer frames the tool left out. */
must_check struct error *dump_end_cut_thread(struct dump *dump);

/* Removes "#12" and the blanks after it. */
bool dump_take_index(struct span *line, uint64_t *index);
/* Whether INDEX is that of the open thread's next frame. If not, LINE counts as skipped. */
bool dump_accept_index(struct dump *dump, struct span line, uint64_t index);

static inline struct span dump_pending(const struct dump *dump)
{
    return span_over(dump->pending.data ?: "", dump->pending.length);
}

static inline void dump_append_pending(struct dump *dump, struct span text)
{
    buffer_append(&dump->pending, text.start, span_length(text));
}
