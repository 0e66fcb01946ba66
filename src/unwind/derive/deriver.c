#include "unwind/derive/deriver.h"

#include "unwind/derive/value_rows.h"

enum {
    /* For all of a file: some times what following each of its instructions takes. */
    BASE_STEPS = 4 << 20,
    STEPS_FOR_EACH_BYTE = 16,
    STEPS_FOR_EACH_FUNCTION = 64,
    MAX_JUMPS_BELOW = 8,
    MAX_JUMPS_ABOVE = 2,
    MAX_JUMP_CHAIN = 3,
    MAX_EARLIER_ENTRIES = 2,
    FEW_GUESSES = 32,
    MANY_GUESSES = 2048,
    GUESS_REACH = 1 << 20,
    MAX_TRIES = 3 * MANY_GUESSES, /* functions that are looked at for one address */
    MAX_STEPS_FOR_AN_ADDRESS = 2 << 20,
    MAX_SPANS = 4 << 20,
};

struct deriver {
    struct code_map map;
    struct derivation derivation;
    bool is_local;
    struct map functions; /* by entry */
    size_t span_count;
    /* For the address at hand. */
    size_t tries_left;
    uint64_t steps_at_start;
};

struct deriver *deriver_create(const struct deriver_options *options, range_vector *ranges)
{
    cleanup(deriver_destroy_pointer) struct deriver *deriver = calloc(1, sizeof(*deriver));
    if (!deriver)
        return NULL;
    deriver->map.ranges = *ranges;
    *ranges = (range_vector){0};
    if (!code_map_survey(&deriver->map, options->reader,
                         options->is_local ? NULL : options->object))
        return NULL;
    uint64_t steps = options->is_local ? BASE_STEPS / 64 : BASE_STEPS;
    vector_for_each (range, &deriver->map.ranges)
        steps += STEPS_FOR_EACH_BYTE * (range->end - range->start);
    deriver->is_local = options->is_local;
    deriver->derivation =
        (struct derivation){options->architecture,
                            options->reader,
                            &deriver->map,
                            options->rows,
                            object_is_library(options->object) ? 0 : object_entry(options->object),
                            steps};
    return TAKE(deriver);
}

void deriver_destroy(struct deriver *deriver)
{
    if (!deriver)
        return;
    size_t position = 0;
    for (struct map_slot *slot; (slot = map_next(&deriver->functions, &position));) {
        derived_function_deinit(map_value_pointer(slot->value));
        free(map_value_pointer(slot->value));
    }
    map_deinit(&deriver->functions);
    map_deinit(&deriver->derivation.never_returning);
    code_map_deinit(&deriver->map);
    free(deriver);
}

static const struct derived_function *function_at(struct deriver *deriver, uint64_t entry)
{
    struct derived_function *function = map_get_pointer(&deriver->functions, entry);
    if (function || deriver->span_count > MAX_SPANS ||
        deriver->derivation.steps_left < STEPS_FOR_EACH_FUNCTION ||
        !code_map_range(&deriver->map, entry))
        return function;
    function = malloc(sizeof(*function));
    if (!function || !map_set_pointer(&deriver->functions, entry, function)) {
        free(function);
        return NULL;
    }
    deriver->derivation.steps_left -= STEPS_FOR_EACH_FUNCTION;
    derived_function_init(function, &deriver->derivation, entry);
    deriver->span_count += function->spans.capacity + function->tail_calls.capacity;
    return function;
}

static const struct derived_function *try_entry(struct deriver *deriver, uint64_t entry)
{
    if (deriver->steps_at_start - deriver->derivation.steps_left > MAX_STEPS_FOR_AN_ADDRESS)
        deriver->tries_left = 0;
    if (!deriver->tries_left)
        return NULL;
    deriver->tries_left--;
    return function_at(deriver, entry);
}

static const struct derived_function *if_holding(const struct derived_function *function,
                                                 uint64_t address)
{
    return function && derived_function_find(function, address) ? function : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): DEPTH is at most MAX_JUMP_CHAIN */
static const struct derived_function *find(struct deriver *deriver, uint64_t address, int depth);

/* A jump to code that has no frame is as good as a return. A cold part jumps to some that has one.
 */
static bool is_believable(struct deriver *deriver, const struct derived_function *function,
                          uint64_t address, int depth, bool is_last_try)
{
    if (function->is_proven || (function->is_plausible && is_last_try && !deriver->is_local))
        return true;
    if (depth || function->is_odd || !function->tail_calls.count || !if_holding(function, address))
        return false;
    uint64_t target = function->tail_calls.items[0];
    const struct derived_function *next = find(deriver, target, depth + 1);
    const struct unwind_row *row = next ? derived_function_find(next, target)->row : NULL;
    return row && has_no_frame(deriver->derivation.architecture, row);
}

/*
 * Tries, in rising order, the places from FLOOR on where a function may start: the last MOST after
 * an end, and the end of each function that is found.
 */
static const struct derived_function *guess(struct deriver *deriver,
                                            const struct derived_function *before, uint64_t floor,
                                            uint64_t address, size_t most, int depth)
{
    const struct code_map *map = &deriver->map;
    uint64_t end = address + 1, start = end;
    for (size_t i = 0; i < most && start > floor; i++) {
        uint64_t earlier = code_map_previous(map, MARK_AFTER_END, floor, start);
        start = earlier == start ? floor : earlier;
    }
    while (start < end && deriver->tries_left) {
        const struct derived_function *function =
            if_holding(before, start) ? NULL : try_entry(deriver, start);
        if (function &&
            is_believable(deriver, function, address, depth, depth || most == MANY_GUESSES)) {
            if (if_holding(function, address))
                return function;
            before = function;
        }
        uint64_t next = code_map_next(map, MARK_AFTER_END, start + 1, end);
        if (before && before->end > start && before->end < next)
            next = skip_padding(deriver->derivation.reader, before->end, next);
        start = next;
    }
    return NULL;
}

static const struct derived_function *find_by_jump(struct deriver *deriver, const struct jump *jump,
                                                   uint64_t address, int depth)
{
    const struct derived_function *source = find(deriver, jump->source, depth + 1);
    if (!source || if_holding(source, address))
        return source;
    vector_for_each (target, &source->tail_calls)
        if (*target == jump->target)
            return if_holding(try_entry(deriver, jump->target), address);
    return NULL;
}

/* Tries the nearest targets of far jumps, after FLOOR: cold parts, and what is only tail called. */
static const struct derived_function *find_by_jumps(struct deriver *deriver, uint64_t floor,
                                                    uint64_t address, int depth)
{
    const struct code_map *map = &deriver->map;
    const struct jump *jumps = map->far_jumps.items;
    const struct derived_function *found = NULL;
    size_t below = code_map_count_far_jumps(map, address);
    for (size_t i = below, tried = 0;
         !found && i && jumps[i - 1].target >= floor && tried < MAX_JUMPS_BELOW; tried++) {
        /* Of many jumps to one place, the first and the last are enough. */
        size_t first = code_map_count_far_jumps(map, jumps[i - 1].target - 1);
        found = find_by_jump(deriver, &jumps[i - 1], address, depth);
        if (!found && first < i - 1)
            found = find_by_jump(deriver, &jumps[first], address, depth);
        i = first;
    }
    for (size_t i = below; !found && i < MIN(map->far_jumps.count, below + MAX_JUMPS_ABOVE); i++)
        if (code_map_count_entries(map, jumps[i].target) == code_map_count_entries(map, address))
            found = find_by_jump(deriver, &jumps[i], address, depth);
    return found;
}

static const struct derived_function *find(struct deriver *deriver, uint64_t address, int depth)
{
    const struct code_map *map = &deriver->map;
    const struct address_range *range = code_map_range(map, address);
    if (!range || !deriver->tries_left)
        return NULL;
    deriver->tries_left--;
    size_t count = code_map_count_entries(map, address);
    uint64_t floor = MAX(range->start, address - MIN(address, GUESS_REACH));
    const struct derived_function *nearest = NULL, *found = NULL;
    if (count && map->entries.items[count - 1] >= floor) {
        floor = map->entries.items[count - 1];
        nearest = try_entry(deriver, map->entries.items[count - 1]);
        if (if_holding(nearest, address))
            return nearest;
    }
    if (depth < MAX_JUMP_CHAIN &&
        (found = find_by_jumps(deriver, floor + !!nearest, address, depth)))
        return found;
    /* Assembly may run on past a label that something calls. */
    for (size_t i = 2; i <= MIN(count, 1 + MAX_EARLIER_ENTRIES); i++)
        if ((found = if_holding(try_entry(deriver, map->entries.items[count - i]), address)))
            return found;
    uint64_t symbol = code_map_previous(map, MARK_SYMBOL, floor, address + 1);
    if (symbol <= address && code_map_next(map, MARK_SYMBOL_END, symbol + 1, address + 1) > address)
        return NULL; /* no function starts inside another's symbol */
    found = guess(deriver, nearest, floor, address, FEW_GUESSES, depth);
    return found || depth ? found : guess(deriver, nearest, floor, address, MANY_GUESSES, depth);
}

/* NOLINTEND(misc-no-recursion) */

const struct derived_function *deriver_find(struct deriver *deriver, uint64_t address)
{
    deriver->tries_left = MAX_TRIES;
    deriver->steps_at_start = deriver->derivation.steps_left;
    return find(deriver, address, 0);
}
