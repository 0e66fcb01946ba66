#include "unwind/derive/no_return.h"

enum { MAX_BYTES = 2048 }; /* functions that only complain and exit are short */

bool starts_other_code(const struct code_map *map, struct code_reader *reader, uint64_t next)
{
    const struct address_range *range = code_map_range(map, next);
    struct instruction first;
    if (!range || code_map_has(map, MARK_SYMBOL_END, next) || !code_decode(reader, next, &first))
        return true;
    uint64_t start = first.is_padding ? skip_padding(reader, next, range->end) : next;
    if (code_map_has(map, MARK_ENTRY, start))
        return true;
    /* Long padding only ever aligns a function or a label. */
    bool is_aligned = first.is_padding && first.length > reader->set->alignment;
    return !code_map_has(map, MARK_JUMPED_TO, start) &&
           (is_aligned || code_map_has(map, MARK_POINTED_AT, start));
}

/* Reads straight on, up to an end that no earlier jump has passed. */
static bool has_no_way_out(const struct code_map *map, struct code_reader *reader, uint64_t entry,
                           uint64_t *steps)
{
    uint64_t furthest = entry, address = entry;
    struct instruction instruction;
    for (; address - entry < MAX_BYTES && code_decode(reader, address, &instruction); ++*steps) {
        address += instruction.length;
        if (instruction_jumps_directly(&instruction)) {
            if (instruction.target - entry >= MAX_BYTES)
                return false;
            furthest = MAX(furthest, instruction.target);
        } else if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_JUMP) {
            return false;
        }
        bool ends = instruction.flow == FLOW_CALL ? starts_other_code(map, reader, address)
                                                  : !instruction_goes_on(&instruction);
        if (ends && furthest < address)
            return true;
    }
    return false;
}

bool never_returns(const struct code_map *map, struct code_reader *reader, struct map *answers,
                   uint64_t entry, uint64_t *steps)
{
    if (!code_map_has(map, MARK_ENTRY, entry))
        return false;
    const uint64_t *known = map_find(answers, entry);
    if (known)
        return *known;
    bool answer = has_no_way_out(map, reader, entry, steps);
    if (!map_set(answers, entry, answer))
        map_deinit(answers);
    return answer;
}
