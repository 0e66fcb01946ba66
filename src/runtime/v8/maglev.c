#include "runtime/v8/maglev.h"

#include "machine/instruction.h"

/* The exits follow the inlined calls in the code's data: three numbers, and three for each exit. */
enum { EAGER_COUNT = 2, LAZY_COUNT = 3, FIRST_EXIT = 4, EXIT_ITEMS = 3, EXIT_OFFSET = 2 };
enum { MOST_EXITS = 1 << 15, STREAM_RELOCATIONS = 16, LONGEST_CALL_TABLE = 256 << 10 };

struct exits {
    size_t eager_count; /* those that checks jump to, which come first */
    VECTOR(struct exit {
        uint32_t offset;
        uint64_t position; /* or 0 */
    }) all;
    struct map by_landmark; /* from the target of a check, or the end of a call, to its position */
};

static uint64_t number_at(struct v8_heap *heap, uint64_t data, uint64_t index)
{
    return v8_heap_item(heap, data, heap->file->code.data_inlinings + index) >> V8_INTEGER_SHIFT;
}

static bool read_exits(struct v8_heap *heap, const struct v8_code_head *head, struct exits *exits)
{
    uint64_t data = v8_heap_word(heap, head->object, heap->file->code.code_data);
    exits->eager_count = number_at(heap, data, EAGER_COUNT);
    size_t count = exits->eager_count + number_at(heap, data, LAZY_COUNT);
    if (count > MOST_EXITS || !vector_resize(&exits->all, count))
        return false;
    for (size_t i = 0; i < count; i++)
        exits->all.items[i].offset =
            (uint32_t)number_at(heap, data, FIRST_EXIT + i * EXIT_ITEMS + EXIT_OFFSET);
    return true;
}

static uint32_t read_backwards(const uint8_t *first)
{
    return first[0] | (uint32_t)first[-1] << 8 | (uint32_t)first[-2] << 16 |
           (uint32_t)first[-3] << 24;
}

/*
 * Relocations are written backwards. An exit has four in a row, of four kinds in a row: the offset
 * in the script, the inlined call, a reason, and its index. Each starts with its kind and a
 * distance.
 */
static void read_positions(const struct buffer *relocations, struct exits *exits)
{
    enum {
        CALL = -6,
        REASON = -12,
        INDEX = -15,
        SIZE = 21,
        NEXT_KIND = 4,
        LONG_FORM = 3,
        DATA = -2
    };
    for (size_t left = relocations->length; left >= SIZE; left--) {
        const uint8_t *at = (const uint8_t *)relocations->data + left - 1;
        if (at[0] % NEXT_KIND != LONG_FORM || at[CALL] != at[0] + NEXT_KIND ||
            at[REASON] != at[CALL] + NEXT_KIND || at[INDEX] != at[REASON] + NEXT_KIND ||
            at[CALL - 1] || at[REASON - 1] || at[INDEX - 1])
            continue;
        uint32_t index = read_backwards(at + INDEX + DATA);
        uint64_t offset = (read_backwards(at + DATA) + 1) & 0x3fffffff;
        uint64_t inlined = (read_backwards(at + CALL + DATA) + 1) & 0xffff;
        if (index < exits->all.count)
            exits->all.items[index].position = offset << 1 | inlined << 31;
    }
}

static size_t bytes_for(uint64_t value)
{
    return 1 + (size_t)(value > 0xff) + (value > 0xffff) + (value > 0xffffff);
}

/*
 * A table follows the code. For each call it has the return address, then 1 + the index of its exit
 * and 1 + that exit's offset, each as wide as the largest needs. The rest of it differs by version.
 */
static bool add_calls(const uint8_t *table, size_t size, struct exits *exits)
{
    if (exits->all.count == exits->eager_count)
        return true;
    size_t width = bytes_for(vector_last(&exits->all)->offset + UINT64_C(1));
    size_t index_width = bytes_for(exits->all.count), at = width;
    for (size_t i = exits->eager_count; i < exits->all.count && at < size; i++) {
        const struct exit *exit = &exits->all.items[i];
        uint64_t wanted = (i + 1) | (exit->offset + UINT64_C(1)) << 8 * index_width, end = 0;
        const uint8_t *found = memmem(table + at, size - at, &wanted, index_width + width);
        if (!found)
            break;
        memcpy(&end, found - width, width);
        at = (size_t)(found - table) + 1;
        if (!map_set(&exits->by_landmark, 2 * end + 1, exit->position))
            return false;
    }
    return true;
}

static bool find_in_code(const struct v8_file *file, const uint8_t *code, size_t size,
                         const struct exits *exits, v8_landmark_vector *landmarks)
{
    const struct instruction_set *set = instruction_set_find(file->machine);
    struct instruction instruction;
    for (size_t at = 0, end; set && at < size; at = end) {
        bool decoded = set->decode(code + at, size - at, at, &instruction);
        end = at + (decoded ? instruction.length : set->alignment);
        const uint64_t *position = NULL;
        if (decoded && instruction.flow == FLOW_CALL)
            position = map_find(&exits->by_landmark, 2 * end + 1);
        else if (decoded && instruction_jumps_directly(&instruction) && instruction.target < size)
            position = map_find(&exits->by_landmark, 2 * instruction.target + 2);
        if (position && *position &&
            !vector_push(landmarks, (struct v8_landmark){(uint32_t)at, (uint32_t)end, *position}))
            return false;
    }
    return true;
}

bool v8_find_landmarks(struct v8_heap *heap, const struct v8_code_head *head,
                       v8_landmark_vector *landmarks)
{
    enum { PAGE = 4096, TABLE_HEADER = 32 };
    struct exits exits = {0};
    cleanup_buffer struct buffer relocations = {0};
    uint64_t stream = head->start - heap->file->code.header_size + V8_TAG;
    bool is_whole = read_exits(heap, head, &exits) &&
                    v8_heap_bytes(heap, v8_heap_word(heap, stream, STREAM_RELOCATIONS),
                                  V8_ARRAY_ITEMS, &relocations);
    /* Not every call has an exit, so the table's size is a guess, and may reach past the memory. */
    size_t size = head->size + MIN(head->size + TABLE_HEADER, LONGEST_CALL_TABLE), done = 0;
    cleanup_free uint8_t *code = is_whole ? malloc(size) : NULL;
    for (size_t part; code && done < size; done += part) {
        part = MIN(size - done, done ? PAGE - (head->start + done) % PAGE : head->size);
        if (!part || !heap->memory.fetch(&heap->memory, head->start + done, code + done, part))
            break;
    }
    read_positions(&relocations, &exits);
    is_whole = done > head->size && add_calls(code + head->size, done - head->size, &exits);
    for (size_t i = 0; is_whole && i < exits.eager_count; i++)
        is_whole = map_set(&exits.by_landmark, 2 * (uint64_t)exits.all.items[i].offset + 2,
                           exits.all.items[i].position);
    is_whole = is_whole && find_in_code(heap->file, code, head->size, &exits, landmarks);
    vector_deinit(&exits.all);
    map_deinit(&exits.by_landmark);
    return is_whole;
}
