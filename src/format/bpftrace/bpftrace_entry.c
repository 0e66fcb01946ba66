#include "format/bpftrace/bpftrace_entry.h"

enum { MOST_REMEMBERED_ENTRIES = 1 << 20 };

void bpftrace_entry_deinit(struct bpftrace_entry *entry)
{
    buffer_deinit(&entry->other_keys);
    map_deinit(&entry->last_weights);
}

void bpftrace_entry_begin(struct bpftrace_entry *entry, struct span map)
{
    snprintf(entry->map, sizeof(entry->map), "%.*s", (int)span_length(map), map.start);
    entry->first_stack_end = entry->has_empty_key = false;
    entry->hash = span_hash(map);
    buffer_clear(&entry->other_keys);
}

/* The first key that is a word names the task; the others become frames at the root. */
void bpftrace_entry_add_keys(struct bpftrace_entry *entry, struct span keys)
{
    entry->hash = hash_pair(entry->hash, span_hash(keys));
    if (!entry->first_stack_end)
        entry->first_stack_end = entry->stack->locations.count;
    for (bool more = true; more;) {
        const char *comma = span_find(keys, ',');
        struct span key = span_trim((struct span){keys.start, comma ? comma : keys.end});
        uint64_t number;
        more = comma != NULL;
        keys.start = comma ? comma + 1 : keys.end;
        if (span_empty(key)) {
            entry->has_empty_key = true;
        } else if (!entry->stack->task.length && !span_decimal(key, &number)) {
            printed_stack_set_task(entry->stack, key, 0);
        } else {
            buffer_append(&entry->other_keys, key.start, span_length(key));
            buffer_append_byte(&entry->other_keys, '\n');
        }
    }
}

struct error *bpftrace_entry_add_frame(struct bpftrace_entry *entry, struct span text)
{
    entry->hash = hash_pair(entry->hash, span_hash(text));
    return printed_stack_add_frame(entry->stack, text);
}

/* bpftrace does not print a unit, but by custom the map is named after it. */
static const char *unit_of(const char *map)
{
    static const char *const units[][2] = {
        {"ns", UNIT_NANOSECONDS},  {"nsecs", UNIT_NANOSECONDS}, {"us", "microseconds"},
        {"usecs", "microseconds"}, {"ms", "milliseconds"},      {"msecs", "milliseconds"},
        {"bytes", UNIT_BYTES},
    };
    const char *underscore = strrchr(map, '_');
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (string_equal(underscore ? underscore + 1 : map + (*map == '@'), units[i][0]))
            return units[i][1];
    return UNIT_SAMPLES;
}

struct error *bpftrace_arrange_stacks(struct printed_stack *stack, size_t split)
{
    size_t count = stack->locations.count;
    if (printed_stack_kernel_end(stack, split, count) > split &&
        !printed_stack_kernel_end(stack, 0, split)) {
        printed_stack_swap_parts(stack, split);
        split = count - split;
    }
    bool kernel = split < count || printed_stack_kernel_end(stack, 0, split);
    return printed_stack_mark_kernel(stack, 0, kernel ? split : 0);
}

/* Nothing in the text says whether a script cleared a map between two prints of it. */
static struct error *watch_for_repeats(struct bpftrace_entry *entry, uint64_t weight)
{
    if (entry->last_weights.count >= MOST_REMEMBERED_ENTRIES)
        return NULL;
    uint64_t *last = map_insert(&entry->last_weights, entry->hash);
    TRY_ALLOC(last);
    entry->repeats += *last != 0;
    entry->shrank |= weight < *last;
    *last = weight;
    /* Two processes' stacks can have one text, so a few repeats mean nothing. */
    bool suspect = !entry->shrank && entry->repeats * 4 > entry->last_weights.count;
    if (suspect != entry->reported)
        profile_set_problem(entry->stack->profile, "repeated-map",
                            suspect ? "a map seems to be printed more than once, and its prints "
                                      "were added up"
                                    : NULL,
                            "unless the script clears it after each print, keep only the last");
    entry->reported = suspect;
    return NULL;
}

struct error *bpftrace_entry_commit(struct bpftrace_entry *entry, uint64_t weight, bool histogram)
{
    struct printed_stack *stack = entry->stack;
    /* A map without stacks, such as the start times that a script leaves behind, is no profile. */
    if (!stack->locations.count && !entry->has_empty_key &&
        profile_find_event(stack->profile, entry->map) < 0) {
        printed_stack_discard(stack);
        return NULL;
    }
    TRY(bpftrace_arrange_stacks(stack, entry->first_stack_end ?: stack->locations.count));
    TRY(watch_for_repeats(entry, weight));
    TRY(buffer_check(&entry->other_keys));
    for (struct span keys = span_over(entry->other_keys.data, entry->other_keys.length);
         span_drop_end(&keys, "\n");) {
        const char *newline = span_find_last(keys, '\n');
        struct span key = {newline ? newline + 1 : keys.start, keys.end};
        TRY(printed_stack_add_marker(stack, key));
        keys.end = key.start;
    }
    if (histogram)
        profile_set_problem(stack->profile, "histograms",
                            "a stack whose value is a histogram weighs as many events as that "
                            "holds, whatever their size",
                            "use sum() in place of hist() to weigh stacks by the amount");
    entry->committed++;
    size_t event;
    TRY(printed_stack_event(stack, entry->map, histogram ? UNIT_EVENTS : unit_of(entry->map),
                            &event));
    return printed_stack_commit(stack, event, weight);
}
