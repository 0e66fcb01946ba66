#include "format/text/printed_stack.h"

#include "base/input_limits.h"
#include "format/text/printed_names.h"
#include "model/eviction.h"

enum { SHORTEST_ADDRESS = 4, MOST_FUNCTIONS = 64 };

struct error *printed_stack_init(struct printed_stack *stack, struct import *import,
                                 const char *expected)
{
    *stack = (struct printed_stack){.lines = {import, expected}, .profile = import->profile};
    return profile_hold(stack->profile, TABLE_LOCATIONS, &stack->locations);
}

void printed_stack_deinit(struct printed_stack *stack)
{
    profile_release(stack->profile, &stack->locations);
    line_reader_deinit(&stack->lines);
    vector_deinit(&stack->locations);
    buffer_deinit(&stack->task);
    buffer_deinit(&stack->first_line);
    text_cache_deinit(&stack->known);
    buffer_deinit(&stack->name);
}

void printed_stack_claim(struct printed_stack *stack, struct span line)
{
    if (stack->line_count++)
        return;
    stack->first_number = stack->lines.number;
    buffer_clear(&stack->first_line);
    buffer_append(&stack->first_line, line.start, span_length(line));
}

struct printed_frame {
    struct span module, symbol;
    bool module_in_name; /* DTrace's "module`function" is the name that its users know */
    uint64_t address;    /* or 0 */
};

static bool read_address(struct span word, uint64_t *address)
{
    bool prefixed = span_drop_start(&word, "0x");
    bool has_digit = false;
    for (const char *at = word.start; at < word.end; at++)
        has_digit |= is_digit(*at);
    return (prefixed || (has_digit && span_length(word) >= SHORTEST_ADDRESS)) &&
           span_hex(word, address);
}

static void drop_offset(struct span *symbol)
{
    const char *plus = span_find_last(*symbol, '+');
    /* In "liblzma.so.5+0x15a20", the offset is all that tells one function from another. */
    if (!plus || plus == symbol->start ||
        printed_module_kind((struct span){symbol->start, plus}) == FRAME_LIBRARY)
        return;
    struct span digits = {plus + 1, symbol->end};
    uint64_t offset;
    if (span_drop_start(&digits, "0x") ? span_hex(digits, &offset) : span_decimal(digits, &offset))
        symbol->end = plus;
}

static struct printed_frame parse_frame(struct span text)
{
    struct printed_frame frame = {0};
    struct span rest = text = span_trim(text), word = span_take_word(&rest);
    uint64_t index;
    if (span_drop_start(&word, "#") && span_decimal(word, &index) && !span_empty(rest)) {
        text = rest = span_trim(rest);
        word = span_take_word(&rest);
    }
    if (read_address(word, &frame.address) && !span_empty(rest))
        text = span_trim(rest);
    const char *path = span_search(text, " (/"), *quote = span_find(text, '`');
    path = path ? path : span_search(text, " ([");
    rest = text;
    struct span bracketed = span_take_last_word(&rest);
    if (path && span_ends(text, ")")) {
        frame.module = (struct span){path + 2, text.end - 1};
        text.end = path;
    } else if (span_drop_start(&bracketed, "[") && span_drop_end(&bracketed, "]") &&
               (span_search(rest, "+0x") || span_is(rest, "[unknown]"))) {
        frame.module = span_is(bracketed, "kernel") ? span_of("[kernel]") : bracketed;
        text = rest;
    } else if (quote && quote > text.start && quote + 1 < text.end) {
        frame.module = (struct span){text.start, quote};
        frame.module_in_name = true;
        text.start = quote + 1;
    }
    drop_offset(&text);
    frame.symbol = text;
    return frame;
}

static enum frame_kind kind_of(const struct printed_frame *frame)
{
    struct span module = frame->module;
    if (is_kernel_address(frame->address) || span_is(module, "unix") ||
        span_is(module, "genunix") || span_is(module, "kernel") || span_is(module, "mach_kernel") ||
        span_starts(module, "kernel."))
        return FRAME_KERNEL;
    return printed_module_kind(module);
}

static uint32_t intern_frame(struct printed_stack *stack, struct span text)
{
    struct profile *profile = stack->profile;
    struct printed_frame printed = parse_frame(text);
    enum frame_kind kind = kind_of(&printed);
    struct frame frames[MOST_FUNCTIONS];
    size_t count = 0;
    struct span rest = printed.symbol;
    do {
        struct span function = count + 1 < MOST_FUNCTIONS ? take_inline_function(&rest) : rest;
        buffer_clear(&stack->name);
        if (printed.module_in_name && !count)
            buffer_append(&stack->name, printed.module.start, span_length(printed.module) + 1);
        if (!span_empty(function))
            append_printed_function(&stack->name, function, kind);
        uint64_t address;
        bool unnamed =
            span_is(function, "[unknown]") ||
            (read_address(function, &address) && (address >> 16 || *function.start == '0'));
        frames[count] = (struct frame){
            .name = profile_intern_text(profile, stack->name.data, stack->name.length),
            .kind = (uint8_t)kind,
            .flags = (count ? FRAME_INLINED : 0) | (unnamed ? FRAME_UNNAMED : 0),
        };
        read_annotations(function, &frames[count]);
    } while (++count < MOST_FUNCTIONS && !span_empty(rest));
    struct module module = {
        .path = profile_intern_text(profile, printed.module.start, span_length(printed.module)),
        .kind = (uint8_t)kind,
    };
    return profile_intern_named(profile, module.path ? profile_intern_module(profile, &module) : 0,
                                frames, count);
}

static struct error *push(struct printed_stack *stack, uint32_t location)
{
    if (stack->locations.count == LIMIT_STACK_DEPTH)
        return line_too_deep(&stack->lines);
    TRY_ALLOC(vector_push(&stack->locations, location));
    return location ? buffer_check(&stack->name) : profile_check(stack->profile);
}

struct error *printed_stack_add_frame(struct printed_stack *stack, struct span text)
{
    if (stack->epoch != stack->profile->epoch) {
        stack->epoch = stack->profile->epoch;
        text_cache_deinit(&stack->known);
    }
    uint64_t hash = span_hash(text);
    uint32_t location = (uint32_t)text_cache_find(&stack->known, text, hash);
    if (!location) {
        location = intern_frame(stack, text);
        text_cache_add(&stack->known, text, hash, location);
    }
    return push(stack, location);
}

struct error *printed_stack_add_marker(struct printed_stack *stack, struct span name)
{
    struct frame frame = {
        .name = profile_intern_text(stack->profile, name.start, span_length(name)),
        .kind = FRAME_MARKER,
    };
    return push(stack, profile_intern_named(stack->profile, 0, &frame, 1));
}

struct error *printed_stack_mark_kernel(struct printed_stack *stack, size_t begin, size_t end)
{
    struct profile *profile = stack->profile;
    for (size_t i = begin; i < end; i++) {
        struct location row = profile->locations.items[stack->locations.items[i]];
        struct frame frame = profile->frames.items[row.first_frame];
        if (row.frame_count != 1 || frame.kind != FRAME_USER)
            continue;
        frame.kind = FRAME_KERNEL;
        stack->locations.items[i] = profile_intern_named(profile, row.module, &frame, 1);
        TRY(profile_check(profile));
    }
    return NULL;
}

static bool is_kernel_entry(const char *name)
{
    static const char *const prefixes[] = {
        "entry_SYSCALL_", "entry_SYSENTER_", "asm_exc_",          "asm_sysvec_",
        "asm_common_",    "el0t_",           "el0_sync",          "ret_from_fork",
        "ret_from_intr",  "common_startup_", "secondary_startup", "__secondary_switched",
    };
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return string_equal(name, "page_fault") || string_equal(name, "async_page_fault");
}

size_t printed_stack_kernel_end(const struct printed_stack *stack, size_t begin, size_t end)
{
    const struct profile *profile = stack->profile;
    for (; end > begin; end--) {
        const struct location *row = &profile->locations.items[stack->locations.items[end - 1]];
        const struct frame *frame = &profile->frames.items[row->first_frame];
        if (frame->kind == FRAME_KERNEL || is_kernel_entry(profile_string(profile, frame->name)))
            break;
    }
    return end;
}

void printed_stack_set_task(struct printed_stack *stack, struct span name, uint32_t pid)
{
    buffer_clear(&stack->task);
    buffer_append(&stack->task, name.start, span_length(name));
    stack->pid = pid;
}

struct error *printed_stack_event(struct printed_stack *stack, const char *name, const char *unit,
                                  size_t *event)
{
    ptrdiff_t found = profile_find_event(stack->profile, name);
    if (found >= 0) {
        *event = (size_t)found;
        return NULL;
    }
    TRY(profile_add_event(stack->profile, name, unit, event));
    stack->profile->events.items[*event].flags = EVENT_AGGREGATED;
    stack->profile->events.items[*event].period = string_equal(unit, UNIT_SAMPLES);
    return NULL;
}

static void clear(struct printed_stack *stack)
{
    stack->locations.count = stack->line_count = stack->pid = 0;
    buffer_clear(&stack->task);
}

struct error *printed_stack_commit(struct printed_stack *stack, size_t event, uint64_t weight)
{
    struct profile *profile = stack->profile;
    struct sample sample = {.weight = weight, .cpu = CPU_UNKNOWN};
    for (size_t i = stack->locations.count; i--;)
        sample.stack = profile_intern_stack(profile, sample.stack, stack->locations.items[i]);
    if (stack->task.length) {
        uint32_t name = profile_intern_text(profile, stack->task.data, stack->task.length);
        struct thread thread = {
            .pid = stack->pid, .tid = stack->pid, .name = name, .process_name = name};
        sample.thread = profile_intern_thread(profile, &thread);
    }
    profile_add_sample(profile, event, &sample);
    clear(stack);
    return buffer_check(&stack->task);
}

void printed_stack_discard(struct printed_stack *stack)
{
    struct line_reader *lines = &stack->lines;
    if (stack->line_count) {
        uint64_t number = lines->number;
        lines->number = stack->first_number;
        line_skip(lines, span_of(buffer_string(&stack->first_line)));
        lines->skipped += stack->line_count - 1;
        lines->number = number;
    }
    clear(stack);
}

struct error *printed_stack_finish(struct printed_stack *stack)
{
    if (stack->line_count)
        stack->profile->truncated = true;
    printed_stack_discard(stack);
    return line_reader_finish(&stack->lines);
}

bool printed_weight(struct line_reader *lines, struct span text, uint64_t *weight)
{
    text = span_trim(text);
    for (const char *at = text.start; at < text.end; at++)
        if (!is_digit(*at))
            return false;
    if (!span_empty(text) && !span_decimal(text, weight)) {
        *weight = 0;
        lines->error = error_first(lines->error, line_too_heavy(lines));
    }
    return !span_empty(text);
}
