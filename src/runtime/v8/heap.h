/* Reading objects of a V8 heap while its process runs on. What can't be read is 0. */
#pragma once

#include "runtime/v8/file.h"
#include "runtime/v8/walk.h"

struct v8_heap {
    struct v8_walk walk;
    const struct v8_file *file;
    struct memory memory;
};

WALK_STEP bool v8_read(struct v8_walk *walk, void *bytes, __u64 size, __u64 address)
{
    return memory_read(&((struct v8_heap *)walk)->memory, address, bytes, size);
}

/* For each sample: what was read before is out of date. */
void v8_heap_begin(struct v8_heap *heap, uint32_t tid);

uint64_t v8_heap_word(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint64_t v8_heap_type(struct v8_heap *heap, uint64_t object);
uint64_t v8_heap_stamp(struct v8_heap *heap, uint64_t shared);
/* Of an array of pointers. A weak one comes back as an ordinary one. */
uint64_t v8_heap_item(struct v8_heap *heap, uint64_t array, uint64_t index);
/* Puts the items, from the offset START on, of an array of bytes in BYTES. */
bool v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint64_t start, struct buffer *bytes);
