#include "runtime/v8/lines.h"

#include "base/hash.h"
#include "base/search/sorted.h"

enum { LONGEST_SCRIPT = 64 << 20, MOST_LINES = 4 << 20, MOST_NODES = 4096, CHUNK = 32 << 10 };

struct script {
    bool is_whole;
    uint32_t first_line, length;
    uint16_t last_character;
    VECTOR(uint32_t) starts; /* of each line but the first */
};

void v8_lines_deinit(struct v8_lines *lines)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&lines->by_script, &position));) {
        struct script *script = map_value_pointer(slot->value);
        vector_deinit(&script->starts);
        free(script);
    }
    map_deinit(&lines->by_script);
    lines->bytes = 0;
}

/* Whether none of 8 one-byte characters can end a line: none is below 14. */
static bool is_within_line(const uint8_t *bytes)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return !((word - ones * ('\r' + 1)) & ~word & ones * 0x80);
}

static bool add_characters(struct script *script, const uint8_t *bytes, size_t count, size_t width)
{
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    uint16_t last = script->last_character;
    for (size_t i = 0; i < count; i++) {
        for (; width == 1 && i % 8 == 0 && i + 8 < count && is_within_line(bytes + i); i += 8)
            last = 0;
        uint16_t character =
            (uint16_t)(width == 1 ? bytes[i] : bytes[2 * i] | bytes[2 * i + 1] << 8);
        if (unlikely(character <= '\r' || character >= LINE_SEPARATOR)) {
            uint32_t next = script->length + (uint32_t)i + 1;
            if (character == '\n' && last == '\r')
                *vector_last(&script->starts) = next;
            else if ((character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
                      character == PARAGRAPH_SEPARATOR) &&
                     !vector_push(&script->starts, next))
                return false;
        }
        last = character;
    }
    script->last_character = last;
    script->length += (uint32_t)count;
    return script->starts.count < MOST_LINES;
}

static bool add_run(struct script *script, struct v8_heap *heap)
{
    uint64_t width = heap->walk.run.width, length = heap->walk.run.length;
    uint8_t bytes[CHUNK];
    if (length > LONGEST_SCRIPT - script->length)
        return false;
    for (uint64_t done = 0, count; done < length; done += count) {
        count = MIN(length - done, CHUNK / width);
        if (!heap->memory.fetch(&heap->memory, heap->walk.run.address + done * width, bytes,
                                count * width) ||
            !add_characters(script, bytes, count, width))
            return false;
    }
    return true;
}

static void read_script(struct script *script, struct v8_heap *heap, uint64_t object)
{
    struct v8_walk *walk = &heap->walk;
    script->first_line =
        1 + (uint32_t)(v8_heap_word(heap, object, V8_SCRIPT_LINE_OFFSET) >> V8_INTEGER_SHIFT);
    walk->depth = walk->slice_start = walk->slice_length = 0;
    v8_push_string(walk, v8_heap_word(heap, object, V8_SCRIPT_SOURCE));
    for (size_t nodes = 0; walk->depth; nodes++)
        if (nodes == MOST_NODES || !v8_take_string(walk) || !add_run(script, heap))
            return;
    script->is_whole = true;
}

static const struct script *find_script(struct v8_lines *lines, struct v8_heap *heap,
                                        const struct v8_function *function)
{
    uint64_t key = hash_pair(function->script, heap->walk.tid << 32 | function->script_id);
    struct script *script = map_get_pointer(&lines->by_script, key);
    if (script || v8_heap_type(heap, function->script) != heap->walk.layout.script_type ||
        v8_heap_word(heap, function->script, V8_SCRIPT_ID) >> V8_INTEGER_SHIFT !=
            function->script_id)
        return script;
    script = calloc(1, sizeof(*script));
    if (!script || !map_set_pointer(&lines->by_script, key, script)) {
        free(script);
        return NULL;
    }
    read_script(script, heap, function->script);
    lines->bytes += sizeof(*script) + script->starts.capacity * sizeof(uint32_t);
    return script;
}

uint32_t v8_line(struct v8_lines *lines, struct v8_heap *heap, const struct v8_function *function,
                 uint32_t offset)
{
    const struct script *script = find_script(lines, heap, function);
    if (!script || !script->is_whole || offset > script->length)
        return 0;
    size_t before = count_leading(script->starts.count, i, script->starts.items[i] <= offset);
    uint32_t line = script->first_line + (uint32_t)before;
    return line <= INT32_MAX ? line : 0;
}
