#include "runtime/v8/heap.h"

enum { LONGEST_ARRAY = 8 << 20 };

void v8_heap_begin(struct v8_heap *heap, uint32_t tid)
{
    memory_forget(&heap->memory);
    heap->walk.tid = tid;
    heap->walk.script = heap->walk.script_id = 0;
}

uint64_t v8_heap_word(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return object & V8_TAG ? v8_member(&heap->walk, object, offset) : 0;
}

uint64_t v8_heap_type(struct v8_heap *heap, uint64_t object)
{
    return v8_type_of(&heap->walk, object);
}

uint64_t v8_heap_stamp(struct v8_heap *heap, uint64_t shared)
{
    return v8_stamp(&heap->walk, shared);
}

static uint64_t length_of(struct v8_heap *heap, uint64_t array)
{
    return v8_heap_word(heap, array, V8_ARRAY_LENGTH) >> V8_INTEGER_SHIFT;
}

uint64_t v8_heap_item(struct v8_heap *heap, uint64_t array, uint64_t index)
{
    if (index >= length_of(heap, array))
        return 0;
    uint64_t item = v8_heap_word(heap, array, V8_ARRAY_ITEMS + 8 * index);
    return item & V8_TAG ? (item & ~(uint64_t)V8_WEAK_TAG) | V8_TAG : item;
}

bool v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint64_t start, struct buffer *bytes)
{
    uint64_t length = length_of(heap, array), address = array - V8_TAG + start;
    buffer_clear(bytes);
    if (!length)
        return true;
    if (length > LONGEST_ARRAY || !buffer_reserve(bytes, length) ||
        !heap->memory.fetch(&heap->memory, address, bytes->data, length))
        return false;
    bytes->length = length;
    return true;
}
