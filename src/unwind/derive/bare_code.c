#include "unwind/derive/bare_code.h"

#include "object/elf.h"
#include "unwind/derive/deriver.h"
#include "unwind/derive/value_rows.h"
#include "unwind/memo.h"

enum {
    /* Nearly every file has a few such gaps, with the functions that start and end a program. */
    SMALL_GAP = 1024,
    MAX_SMALL_GAPS = 64,
    MAX_RANGES = 1 << 22,
    MAX_TAIL_CALLS = 64,
    MAX_SCANNED_BYTES = 1 << 16,
};

struct bare_code {
    struct bare_code_options options;
    range_vector text; /* all the file's code, but for the linker's stubs */
    range_vector stubs;
    struct deriver *whole;
    bool whole_tried;
    struct map small_gaps;                    /* derivers, by the gap's start */
    struct map functions, leaf_rows, reaches; /* answers, by address */
};

/* Those that are out of order or overlap are left out, as no linker makes them. */
static bool add_range(range_vector *ranges, uint64_t start, uint64_t size)
{
    if (!size || size > INT64_MAX || start > INT64_MAX ||
        (ranges->count && start < vector_last(ranges)->end))
        return true;
    return vector_push(ranges, (struct address_range){start, start + size});
}

static bool list_code(struct bare_code *code)
{
    const struct object *object = code->options.object;
    vector_for_each (section, &object->sections) {
        bool holds_stubs = section->name && (starts_with(section->name, ".plt") ||
                                             string_equal(section->name, ".iplt"));
        if (section->flags & SHF_EXECINSTR && section->type == SHT_PROGBITS &&
            !add_range(holds_stubs ? &code->stubs : &code->text, section->address, section->size))
            return false;
    }
    bool has_sections = code->text.count;
    vector_for_each (segment, &object->segments)
        if (!has_sections && segment->type == PT_LOAD && segment->flags & PF_X &&
            !add_range(&code->text, segment->address, segment->file_size))
            return false;
    return true;
}

struct bare_code *bare_code_create(const struct bare_code_options *options)
{
    cleanup(bare_code_destroy_pointer) struct bare_code *code = calloc(1, sizeof(*code));
    if (code)
        code->options = *options;
    return code && list_code(code) ? TAKE(code) : NULL;
}

void bare_code_destroy(struct bare_code *code)
{
    if (!code)
        return;
    size_t position = 0;
    for (struct map_slot *slot; (slot = map_next(&code->small_gaps, &position));)
        deriver_destroy(map_value_pointer(slot->value));
    deriver_destroy(code->whole);
    vector_deinit(&code->text);
    vector_deinit(&code->stubs);
    map_deinit(&code->small_gaps);
    map_deinit(&code->functions);
    map_deinit(&code->leaf_rows);
    map_deinit(&code->reaches);
    free(code);
}

static bool is_described(const struct bare_code *code, uint64_t address,
                         struct address_range *range)
{
    return code->options.find_range(code->options.search.context, address, range);
}

static struct deriver *create_deriver(struct bare_code *code, range_vector *ranges, bool is_local)
{
    const struct bare_code_options *options = &code->options;
    return deriver_create(&(struct deriver_options){options->search.architecture,
                                                    options->search.reader, options->rows,
                                                    options->object, is_local},
                          ranges);
}

static struct deriver *whole_deriver(struct bare_code *code)
{
    cleanup_vector range_vector gaps = {0};
    if (code->whole_tried)
        return code->whole;
    code->whole_tried = true;
    size_t count = 0;
    vector_for_each (text, &code->text)
        for (uint64_t address = text->start; address < text->end;) {
            struct address_range range;
            bool described = is_described(code, address, &range);
            uint64_t end = CLAMP(range.end, address + 1, text->end);
            if (++count > MAX_RANGES || (!described && !add_range(&gaps, address, end - address)))
                return NULL;
            address = end;
        }
    return code->whole = create_deriver(code, &gaps, false);
}

static struct deriver *local_deriver(struct bare_code *code, struct address_range gap)
{
    cleanup_vector range_vector ranges = {0};
    struct deriver *deriver = map_get_pointer(&code->small_gaps, gap.start);
    if (deriver || code->small_gaps.count == MAX_SMALL_GAPS || !vector_push(&ranges, gap))
        return deriver;
    deriver = create_deriver(code, &ranges, true);
    if (map_set_pointer(&code->small_gaps, gap.start, deriver))
        return deriver;
    deriver_destroy(deriver);
    return NULL;
}

/* A small gap is tried by itself first, so that a file with tables is never read whole. */
static const struct derived_function *derive_function(struct bare_code *code, uint64_t address)
{
    const struct address_range *text = find_range(&code->text, address);
    struct address_range gap;
    if (!text || is_described(code, address, &gap))
        return NULL;
    gap = (struct address_range){MAX(gap.start, text->start), MIN(gap.end, text->end)};
    struct deriver *deriver = gap.end - gap.start <= SMALL_GAP ? local_deriver(code, gap) : NULL;
    const struct derived_function *function = deriver ? deriver_find(deriver, address) : NULL;
    if (function)
        return function;
    deriver = whole_deriver(code);
    return deriver ? deriver_find(deriver, address) : NULL;
}

/* A function may start with instructions that do nothing, which look like the padding before it. */
static const struct derived_function *function_after_padding(struct bare_code *code,
                                                             uint64_t address)
{
    enum { MOST_PADDING = 16 };
    struct code_reader *reader = code->options.search.reader;
    struct instruction first;
    if (!code_decode(reader, address, &first) || !first.is_padding)
        return NULL;
    uint64_t entry = skip_padding(reader, address, address + MOST_PADDING);
    const struct derived_function *function = derive_function(code, entry);
    return function && function->entry == entry && derived_function_find(function, entry) ? function
                                                                                          : NULL;
}

static const struct derived_function *find_function(struct bare_code *code, uint64_t address)
{
    const uint64_t *known = map_find(&code->functions, address);
    if (known)
        return map_value_pointer(*known);
    const struct derived_function *function = derive_function(code, address);
    function = function ? function : function_after_padding(code, address);
    memo_set(&code->functions, address, (uintptr_t)function);
    return function;
}

const struct unwind_row *bare_code_row(struct bare_code *code, uint64_t address, uint64_t *entry)
{
    const struct derived_function *function = find_function(code, address);
    *entry = function ? function->entry : 0;
    if (!function)
        return NULL;
    const struct derived_span *span = derived_function_find(function, address);
    return (span ? span : derived_function_find(function, function->entry))->row;
}

const struct unwind_row *bare_code_leaf_row(struct bare_code *code, uint64_t address)
{
    const uint64_t *known = map_find(&code->leaf_rows, address);
    if (known)
        return map_value_pointer(*known);
    struct return_search search = code->options.search;
    if (search.find(search.context, address))
        search.find = NULL;
    struct derived_row derived;
    const struct unwind_row *row =
        row_by_return_path(&search, address, &derived)
            ? row_store_add_derived(code->options.rows, search.architecture, &derived)
            : NULL;
    memo_set(&code->leaf_rows, address, (uintptr_t)row);
    return row;
}

/* Reaching a function by tail calls */

struct reach_search {
    uint64_t targets[MAX_TAIL_CALLS];
    size_t count;
    bool perhaps;
};

static void add_target(struct reach_search *search, uint64_t target)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->targets[i] == target)
            return;
    if (search->count < MAX_TAIL_CALLS)
        search->targets[search->count++] = target;
    else
        search->perhaps = true;
}

static void add_described_jumps(struct bare_code *code, struct address_range range,
                                struct reach_search *search)
{
    const struct return_search *rows = &code->options.search;
    struct instruction jump;
    for (uint64_t at = range.start; at < range.end; at += jump.length) {
        if (at - range.start > MAX_SCANNED_BYTES || !code_decode(rows->reader, at, &jump)) {
            search->perhaps = true;
            return;
        }
        if (instruction_jumps_directly(&jump) &&
            (jump.target < range.start || jump.target >= range.end))
            add_target(search, jump.target);
        if (at + jump.length == range.end && instruction_goes_on(&jump) && jump.flow != FLOW_CALL)
            add_target(search, range.end);
        /* clang's rows for aarch64 don't follow an epilogue. */
        const struct unwind_row *row =
            jump.flow == FLOW_JUMP && jump.is_indirect ? rows->find(rows->context, at) : NULL;
        search->perhaps |=
            row && (rows->architecture->has_link_register || has_no_frame(rows->architecture, row));
    }
}

static enum reach find_reach(struct bare_code *code, uint64_t target, uint64_t entry)
{
    struct reach_search search = {{target}, 1};
    for (size_t i = 0; i < search.count; i++) {
        struct address_range range;
        uint64_t address = search.targets[i];
        if (address == entry)
            return REACH_SURELY;
        if (find_range(&code->stubs, address)) {
            search.perhaps = true;
        } else if (is_described(code, address, &range)) {
            add_described_jumps(code, range, &search);
        } else {
            const struct derived_function *function = find_function(code, address);
            if (!function)
                continue;
            if (function->entry == entry || derived_function_find(function, entry))
                return REACH_SURELY;
            search.perhaps |= function->leaves_indirectly;
            vector_for_each (next, &function->tail_calls)
                add_target(&search, *next);
        }
    }
    return search.perhaps ? REACH_PERHAPS : REACH_NEVER;
}

enum reach bare_code_reach(struct bare_code *code, uint64_t target, uint64_t entry)
{
    if (target == entry)
        return REACH_SURELY;
    /* One file's code never spans 4 GB. */
    uint64_t key = pack_pair((uint32_t)target, (uint32_t)entry);
    const uint64_t *known = map_find(&code->reaches, key);
    if (known)
        return (enum reach) * known;
    enum reach reach = find_reach(code, target, entry);
    memo_set(&code->reaches, key, reach);
    return reach;
}
