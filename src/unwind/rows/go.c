#include "unwind/rows/go.h"

#include "base/search/sorted.h"
#include "object/go_layout.h"

enum { FUNCTION_WRITES_SP = 2, INDEX_ENTRY_SIZE = 8, MAX_FRAME_SIZE = 1 << 30 };

static struct cursor cursor_from(struct cursor cursor, uint64_t position)
{
    cursor.position = 0;
    cursor_seek(&cursor, position);
    return cursor_slice(&cursor, cursor_left(&cursor));
}

bool go_frames_init(struct go_frames *frames, struct object *object)
{
    struct go_layout layout;
    struct object_section section;
    if (!go_layout_read(object, &layout) || !object_section(object, layout.section, &section))
        return false;
    struct cursor table =
        cursor_from(cursor_over(section.data, section.size), layout.address - section.address);
    *frames = (struct go_frames){.names = cursor_from(table, layout.names),
                                 .value_tables = cursor_from(table, layout.values),
                                 .functions = cursor_from(table, layout.functions),
                                 .function_count = layout.count,
                                 .text_start = layout.text,
                                 .quantum = layout.quantum,
                                 .flags_position = layout.modern ? 41 : 37};
    return frames->function_count < frames->functions.size / INDEX_ENTRY_SIZE;
}

static uint32_t field_at(struct cursor cursor, uint64_t position)
{
    cursor_seek(&cursor, position);
    return cursor_u32(&cursor);
}

/* The index has one more entry than there are functions, where the last one ends. */
static uint64_t function_start(const struct go_frames *frames, uint64_t index)
{
    return frames->text_start + field_at(frames->functions, index * INDEX_ENTRY_SIZE);
}

bool go_frames_find(const struct go_frames *frames, uint64_t address,
                    struct go_frames_function *function)
{
    uint64_t later = MAX(frames->function_count, 1) - 1;
    uint64_t low = count_leading(later, i, function_start(frames, i + 1) <= address);
    uint64_t high = MIN(low + 1, frames->function_count);
    function->range =
        (struct address_range){function_start(frames, low), function_start(frames, high)};
    struct cursor record =
        cursor_from(frames->functions, field_at(frames->functions, low * INDEX_ENTRY_SIZE + 4));
    struct cursor name = cursor_from(frames->names, field_at(record, 4));
    function->name = cursor_string(&name);
    function->frame_sizes = field_at(record, 16);
    cursor_seek(&record, frames->flags_position);
    function->flags = cursor_u8(&record);
    return address >= function->range.start && address < function->range.end && !record.failed &&
           function->frame_sizes;
}

static uint32_t flags_of(const struct go_frames_function *function)
{
    static const struct {
        const char *name;
        uint32_t flags;
    } special[] = {
        {"runtime.goexit", ROW_ROOT | ROW_BORROWED},
        {"runtime.mstart", ROW_ROOT},
        {"runtime.rt0_go", ROW_ROOT},
        /* These leave the goroutine for good, and begin the thread's own stack anew. */
        {"runtime.mcall", ROW_ROOT | ROW_BORROWED},
        {"runtime.morestack", ROW_ROOT | ROW_BORROWED},
        /* A signal handler makes it look as if these were called. */
        {"runtime.asyncPreempt", ROW_INTERRUPTS},
        {"runtime.sigpanic", ROW_INTERRUPTS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(special); i++)
        if (string_equal(function->name, special[i].name))
            return special[i].flags;
    return function->flags & FUNCTION_WRITES_SP ? ROW_SWITCHES : 0;
}

/*
 * With a link register, the return address lies at the bottom of the frame and the caller's frame
 * pointer just below it. Otherwise both lie at the top.
 */
static struct unwind_row row_for(const struct architecture *architecture, int32_t size,
                                 uint32_t flags)
{
    bool linked = architecture->has_link_register;
    unsigned returns = architecture->return_register;
    int32_t extent = linked ? size : size + 8, saved = linked ? -size : -8;
    struct unwind_row row = row_from_register(architecture->stack_pointer, extent, returns);
    row.flags = flags | (size ? ROW_FRAME_RECORD : 0);
    if (flags & ROW_SWITCHES && size)
        row.cfa = row_from_register(architecture->frame_pointer, 8 - saved, returns).cfa;
    if (size)
        row_add_rule(&row, RULE_AT_CFA, architecture->frame_pointer, saved - 8);
    if (linked && flags & ROW_INTERRUPTS) {
        /* The handler pushed the link register, and put the interrupted address in its place. */
        row.return_register = size ? REGISTER_PC : (uint16_t)returns;
        row_add_rule(&row, size ? RULE_AT_CFA : RULE_UNDEFINED, row.return_register, saved);
        if (size)
            row_add_rule(&row, RULE_AT_CFA, returns, 0);
        row_add_rule(&row, RULE_IS_CFA, architecture->stack_pointer, 16);
    } else if (size || !linked) {
        row_add_rule(&row, RULE_AT_CFA, returns, saved);
    }
    return row;
}

bool go_frames_compile_rows(const struct go_frames *frames,
                            const struct go_frames_function *function,
                            const struct architecture *architecture, row_consumer *consume,
                            void *context)
{
    uint32_t flags = flags_of(function);
    struct cursor table = cursor_from(frames->value_tables, function->frame_sizes);
    uint64_t address = function->range.start;
    /* Pairs of a change in the frame's size, zigzag-coded, and the length of code that has it. */
    for (int64_t size = -1; address < function->range.end;) {
        uint32_t change = (uint32_t)cursor_uleb(&table);
        size += change & 1 ? -(int64_t)(change >> 1) - 1 : change >> 1;
        uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&table) * frames->quantum;
        if (!change || !length || size < 0 || size > MAX_FRAME_SIZE)
            break;
        struct unwind_row row = row_for(architecture, (int32_t)size, flags);
        if (!consume(context, address, &row))
            return false;
        address += length;
    }
    struct unwind_row unusable = {.flags = flags & (ROW_ROOT | ROW_BORROWED)};
    return address >= function->range.end || consume(context, address, &unusable);
}
