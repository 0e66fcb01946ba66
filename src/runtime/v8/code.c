#include "runtime/v8/code.h"

#include "base/search/sorted.h"

enum { CODE_ALIGNMENT = 32, LONGEST_SEARCH = 1 << 20, SEARCH_STEP = 4096 };
enum { KIND_MASK = 15, REGULAR_EXPRESSION_KIND = 3 };

static uint64_t unwrap_bytecode(struct v8_heap *heap, uint64_t data)
{
    /* With --interpreted-frames-native-stack, it is paired with a copy of the interpreter's entry.
     */
    return v8_heap_type(heap, data) == heap->file->code.interpreter_data_type
               ? v8_heap_word(heap, data, 8)
               : data;
}

bool v8_has_bytecode(struct v8_heap *heap, const struct v8_function *function, uint64_t bytecode)
{
    if (!function || v8_heap_stamp(heap, function->shared) != function->stamp)
        return false;
    uint64_t data = v8_heap_word(heap, function->shared, V8_SHARED_DATA);
    if (data != bytecode && v8_heap_type(heap, data) == heap->file->code.code_type)
        data = v8_heap_word(heap, data, heap->file->code.code_data);
    return data == bytecode || unwrap_bytecode(heap, data) == bytecode;
}

bool v8_read_bytecode_head(struct v8_heap *heap, uint64_t bytecode, struct v8_code_head *head)
{
    const struct v8_code_layout *layout = &heap->file->code;
    *head =
        (struct v8_code_head){V8_BYTECODE, bytecode, layout->bytecode_start, .bytecode = bytecode};
    head->size += v8_heap_word(heap, bytecode, V8_ARRAY_LENGTH) >> V8_INTEGER_SHIFT;
    return v8_heap_type(heap, bytecode) == layout->bytecode_type && head->size < V8_LARGEST_CODE &&
           head->start + head->size > head->start;
}

static bool read_head_at(struct v8_heap *heap, uint64_t start, struct v8_code_head *head)
{
    const struct v8_code_layout *layout = &heap->file->code;
    uint64_t header = start - layout->header_size + V8_TAG;
    if (v8_heap_type(heap, header) != layout->header_type)
        return false;
    uint64_t code =
        layout->header_type == layout->code_type ? header : v8_heap_word(heap, header, 8);
    *head = (struct v8_code_head){
        V8_STUB, start, (uint32_t)v8_heap_word(heap, code, layout->code_size), .object = code};
    uint64_t kind = v8_heap_word(heap, code, layout->code_flags) & KIND_MASK;
    uint64_t data = v8_heap_word(heap, code, layout->code_data);
    if (kind == REGULAR_EXPRESSION_KIND) {
        head->kind = V8_REGULAR_EXPRESSION;
    } else if (kind == layout->baseline_kind) {
        head->kind = V8_BASELINE;
        head->bytecode = unwrap_bytecode(heap, data);
    } else if (kind > layout->baseline_kind) {
        head->kind = V8_OPTIMISED;
        head->number = v8_heap_item(heap, data, layout->data_id);
        head->shared = v8_heap_item(heap, data, layout->data_shared);
        if (v8_heap_type(heap, head->shared) == layout->wrapper_type)
            head->shared = v8_heap_word(heap, head->shared, 8);
    }
    return v8_heap_type(heap, code) == layout->code_type && head->size < V8_LARGEST_CODE &&
           start + head->size > start;
}

/* V8's own index of code is not described, so this looks back for the nearest header. */
enum v8_search v8_read_code_head(struct v8_heap *heap, uint64_t pc, uint64_t start,
                                 struct v8_code_head *head)
{
    if (start && read_head_at(heap, start, head) && pc - start < head->size)
        return V8_CODE_FOUND;
    uint64_t words[SEARCH_STEP / 8], page = 1, header_size = heap->file->code.header_size;
    for (uint64_t back = pc % CODE_ALIGNMENT; back < LONGEST_SEARCH; back += CODE_ALIGNMENT) {
        uint64_t header = pc - back - header_size;
        if (page != header - header % SEARCH_STEP) {
            bool is_first = page == 1;
            page = header - header % SEARCH_STEP;
            if (!heap->memory.fetch(&heap->memory, page, words, sizeof(words)))
                return is_first ? V8_CODE_GONE : V8_CODE_FOREIGN;
        }
        /* Few instructions look like the address of a map. */
        uint64_t map = words[header % SEARCH_STEP / 8];
        if (map >> 48 == 0 && map >> 32 && map % 8 <= V8_TAG && read_head_at(heap, pc - back, head))
            return back < head->size ? V8_CODE_FOUND : V8_CODE_GONE;
    }
    return V8_CODE_FOREIGN;
}

void v8_code_deinit(struct v8_code *code)
{
    vector_deinit(&code->rows);
    vector_deinit(&code->calls);
}

struct v8_position v8_position_at(const struct v8_code *code, uint64_t offset)
{
    size_t before = count_leading(code->rows.count, i, code->rows.items[i].offset <= offset);
    return before ? code->rows.items[before - 1].position : (struct v8_position){0};
}
