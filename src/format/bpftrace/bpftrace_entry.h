/*
 * One entry of a bpftrace map, on its way to being a sample of the event named after the map. Its
 * keys are parted by commas, and a key that is a stack has a line for each frame, leaf first.
 */
#pragma once

#include "format/text/printed_stack.h"

/* Zeroed but for `stack`, it is ready. */
struct bpftrace_entry {
    struct printed_stack *stack;
    char map[EVENT_TEXT_SIZE];
    size_t first_stack_end;   /* among the frames, once another key has followed it */
    bool has_empty_key;       /* which is how an empty stack is printed */
    struct buffer other_keys; /* each ends in a newline */
    uint64_t committed;       /* how many entries became samples */

    /* To notice a map that is printed again. One that was cleared has some smaller value by then.
     */
    uint64_t hash;           /* of the keys' text */
    struct map last_weights; /* by that hash */
    uint64_t repeats;
    bool shrank, reported;
};

void bpftrace_entry_deinit(struct bpftrace_entry *entry);

void bpftrace_entry_begin(struct bpftrace_entry *entry, struct span map);
/* A line's part of the keys that are no stacks. */
void bpftrace_entry_add_keys(struct bpftrace_entry *entry, struct span keys);
must_check struct error *bpftrace_entry_add_frame(struct bpftrace_entry *entry, struct span text);
/* An entry of a map that has no stacks is discarded instead. */
must_check struct error *bpftrace_entry_commit(struct bpftrace_entry *entry, uint64_t weight,
                                               bool histogram);

/* Of two stacks that meet at SPLIT, puts the kernel's at the leaf's end, and marks its frames. */
must_check struct error *bpftrace_arrange_stacks(struct printed_stack *stack, size_t split);
