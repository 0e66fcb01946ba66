#include "unwind/table.h"

#include "base/search/sorted.h"
#include "object/search.h"
#include "unwind/derive/bare_code.h"
#include "unwind/memo.h"
#include "unwind/rows/go.h"

/* Far above any real module's, so that a hostile file can't take all memory. */
enum { MAX_SPANS = 8 << 20, PROLOGUE_REACH = 16384 };

#define NOT_A_CALL UINT64_MAX

struct span {
    uint64_t start;
    const struct unwind_row *row;
};

struct cfi_source {
    enum { SOURCE_UNREAD, SOURCE_ABSENT, SOURCE_READY } state;
    struct cfi cfi;
};

struct unwind_table {
    struct object *object, *debug;
    struct object_request debug_places; /* it has a path if they are to be searched */
    struct code_reader reader;
    const struct architecture *architecture; /* NULL for another machine's code */
    struct cfi_source eh_frame, debug_frame;
    struct go_frames go;
    bool go_read, has_go, is_runtime;
    struct address_range entry_code;

    struct row_store rows;
    VECTOR(struct span) spans;
    struct map functions; /* from a start address to its first span and how many it has */
    struct map prologues, calls;
    struct bare_code *bare_code; /* NULL until it is needed */
};

/* A function, from whichever source knows it. */
struct function {
    struct address_range range;
    const struct cfi *cfi; /* NULL for Go's */
    struct cfi_function described;
    struct go_frames_function go;
};

struct error *unwind_table_create(struct object *object, struct unwind_table **result)
{
    struct unwind_table *table = calloc(1, sizeof(*table));
    TRY_ALLOC(table);
    table->object = object_retain(object);
    table->reader = code_reader_of_object(object);
    table->architecture = architecture_find(object_machine(object));
    *result = table;
    return NULL;
}

void unwind_table_destroy(struct unwind_table *table)
{
    if (!table)
        return;
    cfi_deinit(&table->eh_frame.cfi);
    cfi_deinit(&table->debug_frame.cfi);
    row_store_deinit(&table->rows);
    vector_deinit(&table->spans);
    map_deinit(&table->functions);
    bare_code_destroy(table->bare_code);
    map_deinit(&table->prologues);
    map_deinit(&table->calls);
    code_reader_deinit(&table->reader);
    object_destroy(table->object);
    object_destroy(table->debug);
    free(table);
}

struct code_reader *unwind_table_reader(struct unwind_table *table)
{
    return &table->reader;
}

void unwind_table_mark_runtime(struct unwind_table *table)
{
    table->is_runtime = true;
}

bool unwind_table_is_runtime(const struct unwind_table *table)
{
    return table->is_runtime;
}

static bool has_go(struct unwind_table *table)
{
    if (!table->go_read)
        table->has_go = go_frames_init(&table->go, table->object);
    table->go_read = true;
    return table->has_go;
}

void unwind_table_use_debug_file(struct unwind_table *table, const struct object_request *places)
{
    table->debug_places = *places;
}

/* Stripping moves .debug_frame into the debug file. */
static struct object *debug_frame_holder(struct unwind_table *table)
{
    if (table->debug_places.path && !object_has_section(table->object, ".debug_frame"))
        table->debug = object_find_debug_file(table->object, &table->debug_places);
    return table->debug ? table->debug : table->object;
}

static const struct cfi *load_cfi(struct unwind_table *table, bool is_eh_frame)
{
    struct cfi_source *source = is_eh_frame ? &table->eh_frame : &table->debug_frame;
    if (source->state == SOURCE_UNREAD) {
        struct object_section section, header;
        bool has_header = is_eh_frame && object_section(table->object, ".eh_frame_hdr", &header);
        bool ready = object_section(is_eh_frame ? table->object : debug_frame_holder(table),
                                    is_eh_frame ? ".eh_frame" : ".debug_frame", &section) &&
                     cfi_init(&source->cfi, &section, is_eh_frame, has_header ? &header : NULL);
        source->state = ready ? SOURCE_READY : SOURCE_ABSENT;
    }
    return source->state == SOURCE_READY ? &source->cfi : NULL;
}

/* If no function holds ADDRESS, its `range` becomes the gap in which ADDRESS lies. */
static bool find_function(struct unwind_table *table, uint64_t address, struct function *function)
{
    function->cfi = NULL;
    function->range = (struct address_range){0, UINT64_MAX};
    if (!table->architecture)
        return false;
    if (has_go(table) && go_frames_find(&table->go, address, &function->go)) {
        function->range = function->go.range;
        return true;
    }
    for (int is_eh_frame = 1; is_eh_frame >= 0; is_eh_frame--) {
        function->cfi = load_cfi(table, is_eh_frame);
        if (function->cfi &&
            cfi_find(function->cfi, address, &function->described, &function->range)) {
            function->range = function->described.range;
            return true;
        }
    }
    return false;
}

/* Where the code at the file's entry point ends, or 0 if no process starts there. */
static uint64_t end_of_entry_code(struct unwind_table *table)
{
    enum { MAX_INSTRUCTIONS = 40, FUNCTION_ALIGNMENT = 16 };
    /* Older linkers give every library an entry point: its first function, which calls nothing. */
    bool starts = !object_is_library(table->object);
    uint64_t address = object_entry(table->object);
    struct instruction instruction;
    for (size_t count = 0; count < MAX_INSTRUCTIONS; count++) {
        if (!code_decode(&table->reader, address, &instruction))
            return starts ? address + 1 : 0;
        address += instruction.length;
        starts |= instruction.flow == FLOW_CALL;
        /* musl's calls the very next function, which never returns. */
        if (instruction.flow == FLOW_CALL ? instruction.target - address < FUNCTION_ALIGNMENT
                                          : instruction.flow != FLOW_NEXT)
            break;
    }
    return starts ? address : 0;
}

static bool is_entry_code(struct unwind_table *table, uint64_t address)
{
    enum { LONGEST_ENTRY_CODE = 256 };
    struct address_range *code = &table->entry_code;
    uint64_t entry = object_entry(table->object);
    if (!entry || !table->architecture || address < entry || address - entry >= LONGEST_ENTRY_CODE)
        return false;
    if (!code->start)
        *code = (struct address_range){entry, end_of_entry_code(table)};
    return address < code->end;
}

bool unwind_table_function_range(struct unwind_table *table, uint64_t address, uint64_t *start,
                                 uint64_t *end)
{
    struct function function;
    if (!find_function(table, address, &function)) {
        if (!is_entry_code(table, address))
            return false;
        function.range = table->entry_code;
    }
    *start = function.range.start;
    *end = function.range.end;
    return true;
}

bool unwind_table_function_start(struct unwind_table *table, uint64_t address, uint64_t *start)
{
    uint64_t end;
    return unwind_table_function_range(table, address, start, &end);
}

static const struct unwind_row *intern_row(struct unwind_table *table, const struct unwind_row *row)
{
    return row_store_add(&table->rows, table->architecture, row);
}

static bool add_span(void *context, uint64_t start, const struct unwind_row *row)
{
    struct unwind_table *table = context;
    const struct unwind_row *stored =
        table->spans.count < MAX_SPANS ? intern_row(table, row) : NULL;
    return stored && vector_push(&table->spans, (struct span){start, stored});
}

/* The function's spans, packed as in `functions`. */
static uint64_t compile(struct unwind_table *table, const struct function *function)
{
    uint64_t *known = map_insert(&table->functions, function->range.start);
    if (!known || *known)
        return known ? *known : 0;
    size_t first = table->spans.count;
    bool done = function->cfi ? cfi_compile_rows(function->cfi, &function->described,
                                                 table->architecture, add_span, table)
                              : go_frames_compile_rows(&table->go, &function->go,
                                                       table->architecture, add_span, table);
    *known = pack_pair((uint32_t)first, done ? (uint32_t)(table->spans.count - first) : 0);
    return *known;
}

static const struct unwind_row *row_in(struct unwind_table *table, const struct function *function,
                                       uint64_t address)
{
    uint64_t packed = compile(table, function);
    size_t first = packed >> 32, count = (uint32_t)packed;
    if (!count)
        return NULL;
    first += count_leading(count - 1, i, table->spans.items[first + i + 1].start <= address);
    return table->spans.items[first].row;
}

static const struct unwind_row *described_row(void *context, uint64_t address)
{
    struct function function;
    return find_function(context, address, &function) ? row_in(context, &function, address) : NULL;
}

static bool starts_fibre(struct unwind_table *table, uint64_t address)
{
    struct function function;
    return find_function(table, address, &function) && function.range.start == address &&
           table->architecture->is_fibre_root(&table->reader, address);
}

const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t address)
{
    static const struct unwind_row root = {.flags = ROW_ROOT};
    static const struct unwind_row fibre_root = {.flags = ROW_ROOT | ROW_TRAMPOLINE | ROW_BORROWED};
    struct function function;
    const struct unwind_row *row = NULL;
    if (!table->architecture)
        return NULL;
    if (find_function(table, address, &function)) {
        bool is_entry = function.range.start == object_entry(table->object) &&
                        !object_is_library(table->object);
        row = is_entry ? &root : row_in(table, &function, address);
        struct unwind_row mended;
        if (row && function.cfi && table->architecture->mend_row &&
            table->architecture->mend_row(&table->reader, address, row, &mended))
            return intern_row(table, &mended);
        if (is_entry)
            return row;
    }
    /* A return address that no call pushed is looked up by the byte before its function. */
    bool precedes_function = address + 1 == function.range.end;
    if (precedes_function && (!row || table->architecture->has_link_register) &&
        starts_fibre(table, address + 1))
        return &fibre_root;
    /* Where a trampoline has rows, they may not restore every register; Go's has a plain one. */
    bool doubtful = !row || row->flags & ROW_TRAMPOLINE || row->cfa.kind == RULE_SAME ||
                    (!function.cfi && strstr(function.go.name, "sigreturn"));
    if (doubtful && table->architecture->is_trampoline(&table->reader, address)) {
        struct unwind_row trampoline = table->architecture->trampoline_row();
        return intern_row(table, &trampoline);
    }
    return !row && is_entry_code(table, address) ? &root : row;
}

static uint64_t find_prologue(struct unwind_table *table, uint64_t address)
{
    struct function gap;
    uint8_t code[PROLOGUE_REACH];
    if (find_function(table, address - 1, &gap) || gap.range.start >= address)
        return 0;
    size_t size = MIN(sizeof(code), address - gap.range.start);
    while (size && !object_read(table->object, address - size, code, size)) /* a segment's start */
        size = size > 16 ? size * 3 / 4 : size - 1;
    const uint8_t *found = table->architecture->last_prologue(code, size, address - size);
    return found ? address - size + (uint64_t)(found - code) : 0;
}

uint64_t unwind_table_prologue(struct unwind_table *table, uint64_t address)
{
    const uint64_t *known = map_find(&table->prologues, address);
    if (known || !table->architecture)
        return known ? *known : 0;
    uint64_t prologue = find_prologue(table, address);
    memo_set(&table->prologues, address, prologue);
    return prologue;
}

static bool described_range(void *context, uint64_t address, struct address_range *range)
{
    struct function function;
    bool found = find_function(context, address, &function);
    *range = function.range;
    return found;
}

struct bare_code *unwind_table_bare_code(struct unwind_table *table)
{
    if (!table->bare_code && table->architecture)
        table->bare_code = bare_code_create(
            &(struct bare_code_options){{table->architecture, &table->reader, described_row, table},
                                        described_range,
                                        table->object,
                                        &table->rows});
    return table->bare_code;
}

bool unwind_table_derived_start(struct unwind_table *table, uint64_t address, uint64_t *start)
{
    struct bare_code *bare = table->is_runtime ? NULL : unwind_table_bare_code(table);
    *start = 0;
    if (bare)
        bare_code_row(bare, address, start);
    return *start != 0;
}

bool unwind_table_follows_call(struct unwind_table *table, uint64_t address, uint64_t *target)
{
    const uint64_t *known = map_find(&table->calls, address);
    if (known)
        *target = *known;
    else if (!table->architecture ||
             !table->architecture->follows_call(&table->reader, address, target))
        *target = NOT_A_CALL;
    if (!known)
        memo_set(&table->calls, address, *target);
    return *target != NOT_A_CALL;
}
