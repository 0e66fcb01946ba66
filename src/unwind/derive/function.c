/*
 * Jump tables are not read, since each compiler has its own forms and none says how long they are.
 * Instead, code in the function that nothing else reaches is tried with the frame that the function
 * has at such a jump, and is kept if that fits.
 */
#include "unwind/derive/function.h"

#include "base/search/sorted.h"
#include "unwind/derive/piece.h"
#include "unwind/derive/value_rows.h"

enum { MAX_STEPS = 2 << 20, MAX_FUNCTION_BYTES = 1 << 20 };

static bool accept_any(const struct evidence *evidence)
{
    (void)evidence;
    return true;
}

static bool accept_unless_odd(const struct evidence *evidence)
{
    return evidence->rejoins || evidence->returns || !evidence->is_odd;
}

/* A piece that starts within a frame, and does one of these, can't be a function of its own. */
static bool accept_if_framed(const struct evidence *evidence)
{
    return evidence->rejoins || evidence->returns || (evidence->calls_soundly && !evidence->is_odd);
}

static bool accept_if_fitting(const struct evidence *evidence)
{
    return evidence->rejoins || evidence->returns;
}

static bool accept_if_rejoining(const struct evidence *evidence)
{
    return evidence->rejoins;
}

static struct address_range extent_from(const struct code_map *map, uint64_t start, bool has_size)
{
    const struct address_range *range = code_map_range(map, start);
    uint64_t end = range ? MIN(range->end, start + MAX_FUNCTION_BYTES) : start;
    return (struct address_range){
        start, code_map_next(map, has_size ? MARK_SYMBOL_END : MARK_ENTRY, start + 1, end)};
}

/* Whether one symbol holds both addresses. FIRST is the lower. */
static bool share_symbol(const struct code_map *map, uint64_t first, uint64_t second)
{
    uint64_t floor = first - MIN(first, MAX_FUNCTION_BYTES / 16);
    uint64_t start = code_map_previous(map, MARK_SYMBOL, floor, first + 1);
    return start <= first && code_map_next(map, MARK_SYMBOL_END, start + 1, second + 1) > second;
}

/* How sure it must be that the code at START, which follows the function's own at BEFORE, is too.
 */
static piece_judge *choose_judge(const struct function_walk *walk, uint64_t before, uint64_t start,
                                 const struct way *way)
{
    const struct code_map *map = walk->map;
    bool in_extent = start > walk->extent.start && start < walk->extent.end;
    if (in_extent ? walk->has_size : share_symbol(map, before, start))
        return accept_unless_odd;
    if (code_map_has(map, MARK_SYMBOL, start) || (!in_extent && !walk->switches.count))
        return NULL;
    if (!in_extent || !walk->switches.count || code_map_has(map, MARK_JUMPED_INTO, start))
        return in_extent && way_height(way) ? accept_if_fitting : accept_if_rejoining;
    if (!code_map_has(map, MARK_POINTED_AT, start))
        return accept_unless_odd;
    return way_height(way) ? accept_if_framed : accept_if_rejoining;
}

static bool try_piece(struct function_walk *walk, uint64_t before, uint64_t start, struct way way,
                      struct evidence *total)
{
    piece_judge *judge = choose_judge(walk, before, start, &way);
    struct evidence evidence;
    way.last_call = 0;
    way.follows_call = false;
    way.table_countdown = 0;
    for (unsigned i = 0; i < SCRATCH_REGISTER; i++) /* these may have been of one way only */
        if (way.values.registers[i].origin == ORIGIN_ZERO)
            way.values.registers[i] = (struct value){0};
    if (!judge || !piece_add(walk, start, &way, judge, &evidence))
        return false;
    total->returns |= evidence.returns;
    return true;
}

/* The last try is for where an exception lands, which is with the frame that calls are made from.
 */
static void add_unreached_code(struct function_walk *walk, struct evidence *evidence)
{
    for (size_t i = 0; i < walk->covered.count && walk->steps_left; i++) {
        struct covered_instruction last = walk->covered.items[i];
        uint64_t next = last.address + last.length;
        const struct address_range *range = code_map_range(walk->map, next);
        if (!last.may_end || !range || map_find(&walk->covered_index, next))
            continue;
        uint64_t start = skip_padding(walk->reader, next, range->end);
        walk->steps_left -= MIN(walk->steps_left, start - next + 16);
        if (map_find(&walk->covered_index, start) || code_map_has(walk->map, MARK_ENTRY, start))
            continue;
        bool added = false;
        for (size_t k = 0; k < walk->switches.count && !added; k++)
            added = try_piece(walk, last.address, start, walk->switches.items[k], evidence);
        if (!added && walk->body.last_call)
            try_piece(walk, last.address, start, walk->body, evidence);
    }
}

static int compare_covered(const void *first, const void *second)
{
    const struct covered_instruction *a = first, *b = second;
    return COMPARE(a->address, b->address);
}

static bool make_spans(struct derived_function *function, struct function_walk *walk)
{
    vector_sort(&walk->covered, compare_covered);
    struct derived_span *last = NULL;
    vector_for_each (covered, &walk->covered) {
        struct derived_span span = {{covered->address, covered->address + covered->length},
                                    covered->row};
        if (span.range.start >= walk->extent.start && span.range.start < walk->extent.end)
            function->end = span.range.end;
        if (last && last->range.end == span.range.start && last->row == span.row)
            last->range.end = span.range.end;
        else if (vector_push(&function->spans, span))
            last = vector_last(&function->spans);
        else
            return false;
    }
    return true;
}

void derived_function_init(struct derived_function *function, struct derivation *derivation,
                           uint64_t entry)
{
    const struct instruction_set *set = derivation->reader->set;
    bool has_size = code_map_has(derivation->map, MARK_SYMBOL, entry);
    uint64_t allowed = MIN(derivation->steps_left, MAX_STEPS);
    cleanup(function_walk_deinit) struct function_walk walk = {
        derivation->architecture,
        derivation->reader,
        derivation->map,
        derivation->rows,
        &derivation->never_returning,
        extent_from(derivation->map, entry, has_size),
        has_size,
        allowed};
    struct way start = {.is_root = entry == derivation->process_entry};
    struct evidence evidence;
    *function = (struct derived_function){entry, entry};
    values_init(&start.values, set, restored_registers(derivation->architecture, set));
    if (piece_add(&walk, entry, &start, accept_any, &evidence)) {
        add_unreached_code(&walk, &evidence);
        function->is_proven = evidence.returns && !evidence.loses_stack;
        function->is_odd = evidence.is_odd || evidence.loses_stack;
        function->is_plausible =
            !function->is_odd &&
            (evidence.calls_soundly || code_map_has(derivation->map, MARK_POINTED_AT, entry));
        function->leaves_indirectly = walk.leaves_indirectly;
        function->tail_calls = walk.tail_calls;
        walk.tail_calls = (u64_vector){0};
        if (!make_spans(function, &walk))
            function->spans.count = 0;
    }
    derivation->steps_left -= allowed - walk.steps_left;
}

void derived_function_deinit(struct derived_function *function)
{
    vector_deinit(&function->spans);
    vector_deinit(&function->tail_calls);
}

const struct derived_span *derived_function_find(const struct derived_function *function,
                                                 uint64_t address)
{
    const struct derived_span *spans = function->spans.items;
    size_t count = count_at_or_below(spans, function->spans.count, sizeof(*spans), address);
    return count && address < spans[count - 1].range.end ? &spans[count - 1] : NULL;
}
