#include "runtime/v8/tables.h"

#include "runtime/v8/maglev.h"

enum { MOST_INLINED_CALLS = 4096 };

struct table_reader {
    struct v8_heap *heap;
    struct v8_lines *lines;
    struct v8_code *code;
    struct buffer bytes;
    size_t at;
};

static bool open_table(struct table_reader *reader, uint64_t array)
{
    const struct v8_code_layout *layout = &reader->heap->file->code;
    uint64_t type = v8_heap_type(reader->heap, array);
    reader->at = reader->bytes.length = 0;
    return (type == layout->bytes_type || type == layout->trusted_bytes_type) &&
           v8_heap_bytes(reader->heap, array, V8_ARRAY_ITEMS, &reader->bytes);
}

/* Seven bits a byte, the lowest first. */
static uint64_t take_number(struct table_reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; reader->at < reader->bytes.length && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)reader->bytes.data[reader->at++];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* From its lowest bit: whether it is in no script; 30 bits of 1 + the offset; 16 of `inlined`. */
static struct v8_position unpack_position(struct table_reader *reader, uint64_t packed)
{
    const struct v8_code *code = reader->code;
    uint32_t offset = packed >> 1 & 0x3fffffff, inlined = packed >> 31 & 0xffff;
    const struct v8_function *function = !inlined ? code->function
                                         : inlined <= code->calls.count
                                             ? code->calls.items[inlined - 1].function
                                             : NULL;
    bool has_line = function && offset && !(packed & 1);
    return (struct v8_position){
        has_line ? v8_line(reader->lines, reader->heap, function, offset - 1) : 0, inlined};
}

/* Each entry is two differences, with the sign in the lowest bit. The first's sign means nothing.
 */
static bool read_rows(struct table_reader *reader, uint64_t table)
{
    struct v8_code *code = reader->code;
    if (!open_table(reader, table))
        return false;
    for (uint64_t offset = UINT64_MAX, packed = 0; reader->at < reader->bytes.length;) {
        offset += take_number(reader) >> 1 & UINT32_MAX;
        uint64_t change = take_number(reader);
        packed += change >> 1 ^ -(change & 1);
        if (offset + 1 > V8_LARGEST_CODE)
            return false;
        struct v8_row row = {offset == UINT64_MAX ? 0 : (uint32_t)offset,
                             unpack_position(reader, packed)};
        bool is_new = !code->rows.count || memcmp(&vector_last(&code->rows)->position,
                                                  &row.position, sizeof(row.position)) != 0;
        if (is_new && !vector_push(&code->rows, row))
            return false;
    }
    return true;
}

static bool read_calls(struct table_reader *reader, struct v8_functions *functions)
{
    struct v8_heap *heap = reader->heap;
    struct v8_code *code = reader->code;
    const struct v8_code_layout *layout = &heap->file->code;
    uint64_t data = v8_heap_word(heap, code->head.object, layout->code_data);
    uint64_t literals = v8_heap_item(heap, data, layout->data_literals);
    struct {
        uint64_t position;
        int32_t literal, padding; /* -1 for the code's own function */
    } call;
    if (!open_table(reader, v8_heap_item(heap, data, layout->data_inlinings)) ||
        reader->bytes.length > MOST_INLINED_CALLS * sizeof(call))
        return false;
    for (; reader->at + sizeof(call) <= reader->bytes.length; reader->at += sizeof(call)) {
        memcpy(&call, reader->bytes.data + reader->at, sizeof(call));
        const struct v8_function *function =
            call.literal < 0
                ? code->function
                : v8_functions_read(functions, heap,
                                    v8_heap_item(heap, literals, (uint32_t)call.literal));
        struct v8_inlined_call added = {function, unpack_position(reader, call.position)};
        if (added.caller.inlined > code->calls.count || !vector_push(&code->calls, added))
            return false;
    }
    return true;
}

/* With its prefix, if it has one; or 0. */
static size_t instruction_size(const struct v8_file *file, const uint8_t *bytes, size_t left)
{
    enum { PREFIXES = 4 }; /* for operands of 2 and 4 bytes, and the same at a breakpoint */
    size_t prefix = bytes[0] < PREFIXES, scale = prefix ? 1 + bytes[0] % 2 : 0;
    if (prefix >= left || bytes[prefix] >= file->bytecode_count)
        return 0;
    return prefix + file->bytecode_sizes[scale * file->bytecode_count + bytes[prefix]];
}

/* Its table has the size of the prologue, and then that of the code for each of the bytecode's. */
static bool move_rows_to_baseline(struct table_reader *reader)
{
    struct v8_heap *heap = reader->heap;
    struct v8_code *code = reader->code;
    const struct v8_code_layout *layout = &heap->file->code;
    cleanup_buffer struct buffer bytecode = {0};
    if (!v8_heap_bytes(heap, code->head.bytecode, layout->bytecode_start, &bytecode) ||
        !open_table(reader, v8_heap_word(heap, code->head.object, layout->code_positions)))
        return false;
    uint64_t offset = take_number(reader) & UINT32_MAX;
    size_t at = 0;
    vector_for_each (row, &code->rows) {
        while (at < row->offset && at < bytecode.length) {
            size_t size = instruction_size(heap->file, (const uint8_t *)bytecode.data + at,
                                           bytecode.length - at);
            if (!size)
                return false;
            at += size;
            offset += take_number(reader) & UINT32_MAX;
        }
        if (at != row->offset || offset > code->head.size)
            return false;
        row->offset = row == code->rows.items ? 0 : (uint32_t)offset;
    }
    return true;
}

/* The innermost call that both are in. Each call's caller has a lower index. */
static struct v8_position common_position(const struct v8_code *code, struct v8_position one,
                                          struct v8_position other)
{
    while (one.inlined != other.inlined) {
        struct v8_position *deeper = one.inlined > other.inlined ? &one : &other;
        if (deeper->inlined > code->calls.count)
            return *deeper;
        *deeper = code->calls.items[deeper->inlined - 1].caller;
    }
    return other;
}

/* What lies between two landmarks goes with the second, as far as the first agrees. */
static bool make_rows_from_landmarks(struct table_reader *reader)
{
    struct v8_code *code = reader->code;
    cleanup_vector v8_landmark_vector landmarks = {0};
    if (!v8_find_landmarks(reader->heap, &code->head, &landmarks) ||
        !vector_reserve(&code->rows, 2 * landmarks.count + 1))
        return false;
    struct v8_row last = {0};
    vector_for_each (landmark, &landmarks) {
        struct v8_position position = unpack_position(reader, landmark->position);
        code->rows.items[code->rows.count++] =
            (struct v8_row){last.offset, common_position(code, last.position, position)};
        code->rows.items[code->rows.count++] = (struct v8_row){landmark->start, position};
        last = (struct v8_row){landmark->end, position};
    }
    last.position = common_position(code, (struct v8_position){0}, last.position);
    code->rows.items[code->rows.count++] = last;
    return true;
}

static bool read_optimised(struct table_reader *reader, struct v8_functions *functions)
{
    const struct v8_code_layout *layout = &reader->heap->file->code;
    const struct v8_code *code = reader->code;
    if (!code->head.shared)
        return true;
    if (!read_calls(reader, functions) ||
        !read_rows(reader, v8_heap_word(reader->heap, code->head.object, layout->code_positions)))
        return false;
    return code->rows.count || make_rows_from_landmarks(reader) || !code->calls.count;
}

bool v8_read_tables(struct v8_heap *heap, struct v8_functions *functions, struct v8_lines *lines,
                    struct v8_code *code)
{
    const struct v8_code_layout *layout = &heap->file->code;
    const struct v8_code_head *head = &code->head;
    struct table_reader reader = {heap, lines, code};
    bool is_whole = true;
    if (head->kind == V8_OPTIMISED)
        is_whole = read_optimised(&reader, functions);
    else if (!read_rows(&reader, v8_heap_word(heap, head->bytecode, layout->bytecode_positions)) ||
             (head->kind == V8_BASELINE && !move_rows_to_baseline(&reader)))
        code->rows.count = 0;
    buffer_deinit(&reader.bytes);
    return is_whole;
}
