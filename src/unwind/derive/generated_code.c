#include "unwind/derive/generated_code.h"

#include "base/clock.h"
#include "unwind/derive/return_path.h"
#include "unwind/frame_pointer.h"

enum { PAGE_BYTES = 4096, MAX_PAGES = 256, MAX_ANSWERS = 1 << 16 };
enum { LARGE_FRAME = 4096, LONGEST_WAY_TO_CALL = 256 };

#define PAGE_LIFETIME (SECOND / 200)
#define ANSWER_LIFETIME SECOND
/* Following instructions may take a few percent of the time that passes, and no more. */
#define NANOSECONDS_FOR_EACH_STEP 2000
#define MOST_SAVED_STEPS (1 << 19)

struct page {
    uint64_t read_at;
    bool is_readable;
    uint8_t bytes[PAGE_BYTES];
};

struct generated_code {
    const struct architecture *architecture;
    code_source *source;
    void *context;
    struct map pages; /* by address */
    struct code_reader reader;
    struct row_store rows;
    struct map rows_at, calls_before; /* answers, by address */
    bool has_changed;                 /* a page has, since the answers were given */
    uint64_t now, answers_since, steps_left;
};

static void forget_pages(struct generated_code *code)
{
    size_t position = 0;
    for (struct map_slot *slot; (slot = map_next(&code->pages, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&code->pages);
}

static const struct page *page_at(struct generated_code *code, uint64_t address)
{
    struct page *page = map_get_pointer(&code->pages, address);
    if (page && code->now - page->read_at < PAGE_LIFETIME)
        return page;
    if (!page) {
        if (code->pages.count == MAX_PAGES)
            forget_pages(code);
        page = calloc(1, sizeof(*page));
        if (!page || !map_set_pointer(&code->pages, address, page)) {
            free(page);
            return NULL;
        }
    }
    uint8_t bytes[PAGE_BYTES];
    page->read_at = code->now;
    if (code->source(code->context, address, bytes, sizeof(bytes)) == sizeof(bytes)) {
        code->has_changed |= page->is_readable && memcmp(page->bytes, bytes, sizeof(bytes)) != 0;
        memcpy(page->bytes, bytes, sizeof(bytes));
        page->is_readable = true;
    }
    return page;
}

static size_t read_pages(void *context, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % PAGE_BYTES,
               count = MIN(size - done, PAGE_BYTES - offset);
        const struct page *page = page_at(context, address + done - offset);
        if (!page || !page->is_readable)
            break;
        memcpy((uint8_t *)bytes + done, page->bytes + offset, count);
        done += count;
    }
    return done;
}

struct generated_code *generated_code_create(const struct architecture *architecture,
                                             code_source *source, void *context)
{
    struct generated_code *code = malloc(sizeof(*code));
    if (code)
        *code = (struct generated_code){
            architecture, source, context,
            .reader = {instruction_set_find(architecture->machine), read_pages, code},
            .steps_left = MOST_SAVED_STEPS};
    return code;
}

void generated_code_destroy(struct generated_code *code)
{
    if (!code)
        return;
    forget_pages(code);
    code_reader_deinit(&code->reader);
    row_store_deinit(&code->rows);
    map_deinit(&code->rows_at);
    map_deinit(&code->calls_before);
    free(code);
}

static void move_on_to(struct generated_code *code, uint64_t time)
{
    if (time > code->now) {
        uint64_t earned = (time - code->now) / NANOSECONDS_FOR_EACH_STEP;
        code->steps_left = MIN(code->steps_left + earned, MOST_SAVED_STEPS);
        code->now = time;
    }
}

static void forget_old_answers(struct generated_code *code)
{
    if (code->has_changed || code->now - code->answers_since > ANSWER_LIFETIME ||
        code->rows_at.count + code->calls_before.count > MAX_ANSWERS) {
        map_deinit(&code->rows_at);
        map_deinit(&code->calls_before);
        row_store_deinit(&code->rows);
        code->has_changed = false;
        code->answers_since = code->now;
    }
}

static const struct unwind_row *row_at(struct generated_code *code, uint64_t address,
                                       bool passes_calls)
{
    const uint64_t *known = map_find(&code->rows_at, address);
    if (known || !code->steps_left)
        return known ? map_value_pointer(*known) : NULL;
    struct return_search search = {code->architecture, &code->reader, .passes_calls = passes_calls,
                                   .steps_left = &code->steps_left};
    struct derived_row derived;
    code_reader_deinit(&code->reader);
    const struct unwind_row *row =
        row_by_return_path(&search, address, &derived)
            ? row_store_add_derived(&code->rows, code->architecture, &derived)
            : NULL;
    if ((row || code->steps_left) && !map_set(&code->rows_at, address, (uintptr_t)row))
        map_deinit(&code->rows_at);
    return row;
}

static bool follows_call(struct generated_code *code, uint64_t address)
{
    const uint64_t *known = map_find(&code->calls_before, address);
    if (known)
        return *known;
    uint64_t target;
    code_reader_deinit(&code->reader);
    bool follows = code->architecture->follows_call(&code->reader, address, &target);
    if (!map_set(&code->calls_before, address, follows))
        map_deinit(&code->calls_before);
    return follows;
}

static bool holds_return_address(struct walk *walk, uint64_t address)
{
    uint64_t word, target;
    struct program_point point;
    return stack_read(&walk->stack, address, 8, &word) && walk_locate(walk, word, false, &point) &&
           walk_is_return_site(&point, &target);
}

/*
 * In a runtime that is known, the frame pointer serves but for code that has not set it yet, or has
 * taken it back. Its return address is then below the frame pointer, or in the link register.
 */
static bool may_lack_frame(struct walk *walk)
{
    uint64_t sp = walk->registers.values[walk->architecture->stack_pointer];
    uint64_t size = walk->registers.values[walk->architecture->frame_pointer] - sp;
    if (!walk->point.interrupted || walk->architecture->has_link_register || size > LARGE_FRAME)
        return walk->point.interrupted;
    for (uint64_t offset = 0; offset < MAX(size, 16); offset += 8)
        if (holds_return_address(walk, sp + offset))
            return true;
    return false;
}

/* In such a runtime, code that comes to a call and sets no frame pointer on the way has its frame.
 */
static bool calls_within_frame(struct generated_code *code, struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    struct instruction next;
    uint64_t pc = walk->point.pc;
    /* V8's baseline code calls a helper to make its frame. */
    if (!architecture->has_link_register &&
        holds_return_address(walk, walk->registers.values[architecture->stack_pointer]))
        return false;
    code_reader_deinit(&code->reader);
    for (size_t i = 0; i < LONGEST_WAY_TO_CALL && code_decode(&code->reader, pc, &next); i++) {
        for (unsigned j = 0; j < next.effect_count; j++)
            if (next.effects[j].subject == architecture->frame_pointer &&
                (next.effects[j].kind == EFFECT_SET || next.effects[j].kind == EFFECT_LOAD))
                return false;
        if (next.flow == FLOW_CALL)
            return true;
        if (!instruction_goes_on(&next) && !instruction_jumps_directly(&next))
            return false;
        pc = next.flow == FLOW_JUMP ? next.target : pc + next.length;
    }
    return false;
}

static enum step_outcome find_caller(struct generated_code *code, struct walk *walk,
                                     struct caller *caller)
{
    const struct unwind_row *row = row_at(code, walk->point.pc, walk->request->jit <= JIT_UNKNOWN);
    if (!row)
        return STEP_DECLINED;
    if (!walk_apply_row(walk, row, caller))
        return walk->end == UNWIND_PAST_COPY ? STEP_ENDED : STEP_DECLINED;
    return caller->point.code.kind != CODE_GENERATED || follows_call(code, caller->point.pc)
               ? STEP_MOVED
               : STEP_DECLINED;
}

enum step_outcome step_by_generated_bytes(struct generated_code *code, uint64_t time,
                                          struct walk *walk)
{
    bool is_known = walk->request->jit > JIT_UNKNOWN;
    if (is_known && !may_lack_frame(walk))
        return STEP_DECLINED;
    move_on_to(code, time);
    page_at(code, walk->point.pc - walk->point.pc % PAGE_BYTES);
    forget_old_answers(code);
    struct caller caller;
    enum step_outcome outcome = find_caller(code, walk, &caller);
    if (outcome == STEP_MOVED) {
        walk->derived = true;
        walk->is_unconfirmed = !is_known;
        walk_enter(walk, &caller);
    }
    if (outcome == STEP_DECLINED && walk_keeps_frame_pointer(walk) &&
        calls_within_frame(code, walk)) {
        walk->point.interrupted = false; /* it is as it will be in that call */
        return step_by_frame_pointer(walk, UNWIND_GENERATED) ? STEP_MOVED : STEP_ENDED;
    }
    return outcome;
}
