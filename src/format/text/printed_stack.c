#include "format/text/printed_stack.h"

#include "base/input_limits.h"
#include "format/text/printed_names.h"
#include "model/eviction.h"

enum { MOST_FUNCTIONS = 64 };

static struct error *forget_locations(void *known)
{
    text_cache_deinit(known);
    return NULL;
}

struct error *printed_stack_init(struct printed_stack *stack, struct import *import,
                                 const char *expected)
{
    *stack = (struct printed_stack){.lines = {import, expected}, .profile = import->profile};
    TRY(profile_watch(stack->profile, forget_locations, &stack->known));
    return profile_hold(stack->profile, TABLE_LOCATIONS, &stack->locations);
}

void printed_stack_deinit(struct printed_stack *stack)
{
    profile_release(stack->profile, &stack->locations);
    profile_release(stack->profile, &stack->known);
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

static enum frame_kind kind_of(const struct printed_frame *frame)
{
    struct span module = frame->module;
    if (frame->kind != FRAME_USER)
        return frame->kind;
    if (is_kernel_address(frame->address) || span_is(module, "unix") ||
        span_is(module, "genunix") || span_is(module, "kernel") || span_is(module, "mach_kernel") ||
        span_starts(module, "kernel."))
        return FRAME_KERNEL;
    return printed_module_kind(module);
}

static bool is_unnamed(struct span function)
{
    uint64_t address;
    if (span_empty(function) || span_is(function, "[unknown]"))
        return true;
    bool prefixed = span_drop_start(&function, "0x");
    return span_hex(function, &address) && (prefixed || address >> 32 || is_digit(*function.start));
}

/* Code without a symbol goes by its module, as in perf's text. */
static void append_unnamed(struct buffer *name, struct span module)
{
    const char *slash = span_find_last(module, '/');
    module.start = slash ? slash + 1 : module.start;
    if (span_empty(module))
        module = span_of("unknown");
    buffer_printf(name, span_starts(module, "[") ? "%.*s" : "[%.*s]", (int)span_length(module),
                  module.start);
}

static uint32_t intern_span(struct profile *profile, struct span text)
{
    return profile_intern_text(profile, text.start, span_length(text));
}

static uint32_t intern_frame(struct printed_stack *stack, const struct printed_frame *printed)
{
    struct profile *profile = stack->profile;
    enum frame_kind kind = kind_of(printed);
    struct frame frames[MOST_FUNCTIONS];
    size_t count = 0;
    struct span rest = printed->symbol;
    do {
        bool whole = printed->verbatim || count + 1 == MOST_FUNCTIONS;
        struct span function = whole ? rest : take_inline_function(&rest);
        buffer_clear(&stack->name);
        if (printed->module_in_name && !count)
            buffer_append(&stack->name, printed->module.start, span_length(printed->module) + 1);
        if (span_empty(function))
            append_unnamed(&stack->name, printed->module);
        else if (printed->verbatim)
            buffer_append(&stack->name, function.start, span_length(function));
        else
            append_printed_function(&stack->name, function, kind);
        frames[count] = (struct frame){
            .name = profile_intern_text(profile, stack->name.data, stack->name.length),
            .kind = (uint8_t)kind,
            .flags = (count || printed->inlined ? FRAME_INLINED : 0) |
                     (is_unnamed(function) ? FRAME_UNNAMED : 0),
        };
        read_annotations(function, &frames[count++]);
        rest.start = whole ? rest.end : rest.start;
    } while (!span_empty(rest));
    frames[count - 1].file = intern_span(profile, printed->file);
    frames[count - 1].line = printed->line;
    struct module module = {.path = intern_span(profile, printed->module), .kind = (uint8_t)kind};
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
    uint64_t hash = span_hash(text);
    uint32_t location = (uint32_t)text_cache_find(&stack->known, text, hash);
    if (!location) {
        struct printed_frame frame = printed_frame_parse(text);
        location = intern_frame(stack, &frame);
        text_cache_add(&stack->known, text, hash, location);
    }
    return push(stack, location);
}

struct error *printed_stack_add_parsed(struct printed_stack *stack,
                                       const struct printed_frame *frame)
{
    return push(stack, intern_frame(stack, frame));
}

struct error *printed_stack_add_marker(struct printed_stack *stack, struct span name)
{
    struct frame frame = {
        .name = profile_intern_text(stack->profile, name.start, span_length(name)),
        .kind = FRAME_MARKER,
    };
    return push(stack, profile_intern_named(stack->profile, 0, &frame, 1));
}

const char *printed_stack_name(const struct printed_stack *stack, size_t index)
{
    const struct profile *profile = stack->profile;
    const struct location *location = &profile->locations.items[stack->locations.items[index]];
    return profile_string(profile, profile->frames.items[location->first_frame].name);
}

static void reverse(uint32_t *items, size_t begin, size_t end)
{
    for (; begin + 1 < end; begin++, end--) {
        uint32_t first = items[begin];
        items[begin] = items[end - 1];
        items[end - 1] = first;
    }
}

void printed_stack_swap_parts(struct printed_stack *stack, size_t split)
{
    reverse(stack->locations.items, 0, split);
    reverse(stack->locations.items, split, stack->locations.count);
    reverse(stack->locations.items, 0, stack->locations.count);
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

struct error *printed_stack_find_kernel(struct printed_stack *stack)
{
    return printed_stack_mark_kernel(stack, 0,
                                     printed_stack_kernel_end(stack, 0, stack->locations.count));
}

void printed_stack_set_task(struct printed_stack *stack, struct span name, uint32_t pid)
{
    buffer_clear(&stack->task);
    buffer_append(&stack->task, name.start, span_length(name));
    stack->pid = stack->tid = pid;
}

static struct error *find_event(struct profile *profile, const char *name, const char *unit,
                                unsigned flags, size_t *event)
{
    ptrdiff_t found = profile_find_event(profile, name);
    if (found >= 0) {
        *event = (size_t)found;
        return NULL;
    }
    TRY(profile_add_event(profile, name, unit, event));
    profile->events.items[*event].flags = flags;
    profile->events.items[*event].period = string_equal(unit, UNIT_SAMPLES);
    return NULL;
}

struct error *printed_stack_event(struct printed_stack *stack, const char *name, const char *unit,
                                  size_t *event)
{
    return find_event(stack->profile, name, unit, EVENT_AGGREGATED, event);
}

struct error *printed_stack_unsummed_event(struct printed_stack *stack, const char *name,
                                           const char *unit, size_t *event)
{
    return find_event(stack->profile, name, unit, stack->has_time ? EVENT_TIMED : 0, event);
}

void printed_stack_clear(struct printed_stack *stack)
{
    stack->locations.count = stack->line_count = stack->pid = stack->tid = 0;
    buffer_clear(&stack->task);
}

struct error *printed_stack_add_sample(struct printed_stack *stack, size_t depth, size_t event,
                                       uint64_t weight)
{
    struct profile *profile = stack->profile;
    struct sample sample = {
        .time = profile->events.items[event].flags & EVENT_TIMED ? stack->time : 0,
        .weight = weight,
        .cpu = CPU_UNKNOWN,
    };
    while (depth--)
        sample.stack = profile_intern_stack(profile, sample.stack, stack->locations.items[depth]);
    if (stack->task.length || stack->tid) {
        uint32_t name = profile_intern_text(profile, stack->task.data, stack->task.length);
        struct thread thread = {.pid = stack->pid,
                                .tid = stack->tid,
                                .name = name,
                                .process_name = stack->pid == stack->tid ? name : 0};
        sample.thread = profile_intern_thread(profile, &thread);
    }
    profile_add_sample(profile, event, &sample);
    return buffer_check(&stack->task);
}

struct error *printed_stack_commit(struct printed_stack *stack, size_t event, uint64_t weight)
{
    TRY(printed_stack_add_sample(stack, stack->locations.count, event, weight));
    printed_stack_clear(stack);
    return NULL;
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
    printed_stack_clear(stack);
}

struct error *printed_stack_mark_if_cut(struct printed_stack *stack)
{
    bool cut = stack->profile->truncated || input_was_cut(stack->lines.import->input);
    return cut ? printed_stack_add_marker(stack, span_of(TRUNCATED_NAME)) : NULL;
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
