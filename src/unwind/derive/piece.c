#include "unwind/derive/piece.h"

#include "unwind/derive/no_return.h"
#include "unwind/derive/value_rows.h"

enum {
    MAX_BLOCKS = 1 << 15,
    MAX_COVERED = 1 << 18,
    MAX_BLAMED_CALLS = 32,
    MAX_SWITCHES = 4,
    TABLE_REACH = 8, /* instructions, from reading a table to the jump */
    STACK_ALIGNMENT = 16,
    FUNCTION_ALIGNMENT = 16,
    PAGE = 4096,
};

/* The code from a jump's target on. */
struct block {
    uint64_t address;
    bool is_reached, is_queued;
    struct way way;
    /* The way into it from a call just before, which waits until nothing else does. */
    bool is_waiting;
    struct way from_call;
};

struct passed_call {
    uint64_t address;
    int32_t height;
};

struct piece {
    struct function_walk *walk;
    VECTOR(struct block) blocks;
    struct map block_index;
    u32_vector queue, waiting;
    struct map blamed_calls; /* by address: they are taken not to return */
    bool is_recording;       /* the values are final, and this last pass gives the rows */

    /* Of the pass at hand. */
    VECTOR(struct passed_call) calls;
    struct evidence evidence;
    bool is_contradicted, has_failed;
    uint64_t blamed_call;
};

static void piece_deinit(struct piece *piece)
{
    vector_deinit(&piece->blocks);
    map_deinit(&piece->block_index);
    vector_deinit(&piece->queue);
    vector_deinit(&piece->waiting);
    map_deinit(&piece->blamed_calls);
    vector_deinit(&piece->calls);
}

void function_walk_deinit(struct function_walk *walk)
{
    vector_deinit(&walk->covered);
    map_deinit(&walk->covered_index);
    vector_deinit(&walk->tail_calls);
    vector_deinit(&walk->switches);
}

static bool spend(struct piece *piece, uint64_t steps)
{
    piece->has_failed |= piece->walk->steps_left < steps;
    piece->walk->steps_left -= MIN(steps, piece->walk->steps_left);
    return !piece->has_failed;
}

/* Contradictions */

static void contradict(struct piece *piece, uint64_t blamed_call)
{
    if (!piece->is_contradicted)
        piece->blamed_call = blamed_call;
    piece->is_contradicted = true;
}

/*
 * The code at ADDRESS leaves with bytes still on the stack. If it is another function, it follows a
 * call at just that height. Else it follows one whose arguments were pushed and never popped.
 */
static void contradict_exit(struct piece *piece, uint64_t address, const struct way *way)
{
    uint64_t at_height = 0, with_arguments = 0;
    int32_t least = INT32_MAX;
    spend(piece, piece->calls.count / 8);
    vector_for_each (call, &piece->calls)
        least = call->height == UNKNOWN_HEIGHT ? least : MIN(least, call->height);
    vector_for_each (call, &piece->calls) {
        if (call->address < address && call->height == way_height(way))
            at_height = MAX(at_height, call->address);
        if (call->address < address && call->height == (int64_t)least + way_height(way))
            with_arguments = MAX(with_arguments, call->address);
    }
    contradict(piece, at_height ? at_height : with_arguments ? with_arguments : way->last_call);
}

static bool heights_differ(int32_t first, int32_t second)
{
    return first != second && first != UNKNOWN_HEIGHT && second != UNKNOWN_HEIGHT;
}

/* Ways meet at different heights only after alloca, or in a loop that touches each new page. */
static bool may_differ(const struct piece *piece, const struct way *way, const struct way *other)
{
    const struct architecture *architecture = piece->walk->architecture;
    return (has_frame_record(architecture, &way->values) &&
            has_frame_record(architecture, &other->values)) ||
           (way->values.compared[0] != NO_REGISTER &&
            DISTANCE((int64_t)way_height(way), way_height(other)) >= PAGE);
}

/* Joins */

static struct block *find_block(const struct piece *piece, uint64_t address)
{
    const uint64_t *index = map_find(&piece->block_index, address);
    return index ? &piece->blocks.items[*index] : NULL;
}

static struct block *add_block(struct piece *piece, uint64_t address)
{
    bool added = piece->blocks.count < MAX_BLOCKS &&
                 map_set(&piece->block_index, address, piece->blocks.count) &&
                 vector_push(&piece->blocks, (struct block){address});
    piece->has_failed |= !added;
    if (!added)
        map_remove(&piece->block_index, address);
    return added ? vector_last(&piece->blocks) : NULL;
}

static void merge_into(struct piece *piece, struct block *block, const struct way *way)
{
    if (block->is_reached && heights_differ(way_height(way), way_height(&block->way)) &&
        !may_differ(piece, way, &block->way)) {
        contradict(piece,
                   (way_height(way) > way_height(&block->way) ? way : &block->way)->last_call);
        return;
    }
    bool changed = !block->is_reached || (block->way.is_root && !way->is_root);
    if (block->is_reached)
        changed |= values_merge(&block->way.values, &way->values, block->address);
    else
        block->way = *way;
    block->way.is_root &= way->is_root;
    block->way.follows_call = false;
    block->is_reached = true;
    if (changed && !block->is_queued)
        piece->has_failed |= !vector_push(&piece->queue, (uint32_t)(block - piece->blocks.items));
    block->is_queued |= changed;
}

/* Whether an earlier piece has ADDRESS. If so, compares their heights. */
static bool rejoin(struct piece *piece, uint64_t address, const struct way *way)
{
    const struct function_walk *walk = piece->walk;
    const uint64_t *index = map_find(&walk->covered_index, address);
    if (!index || way->follows_call)
        return index;
    int32_t height = walk->covered.items[*index].height;
    const struct unwind_row *row = walk->covered.items[*index].row;
    bool has_record = has_frame_record(walk->architecture, &way->values);
    if (height == way_height(way) || (has_record && row && row->flags & ROW_FRAME_RECORD))
        piece->evidence.rejoins = true;
    else if (heights_differ(height, way_height(way)))
        contradict(piece, way_height(way) > height ? way->last_call : 0);
    return true;
}

static void go_to(struct piece *piece, uint64_t address, const struct way *way)
{
    if (rejoin(piece, address, way) || piece->is_recording)
        return;
    struct block *block = find_block(piece, address);
    if (!block && !(block = add_block(piece, address)))
        return;
    if (!way->follows_call) {
        merge_into(piece, block, way);
        return;
    }
    if (!block->is_waiting)
        piece->has_failed |= !vector_push(&piece->waiting, (uint32_t)(block - piece->blocks.items));
    block->is_waiting = true;
    block->from_call = *way;
}

/* Calls that never return are mostly at a function's end, so the lowest address goes first. */
static void take_waiting_way(struct piece *piece)
{
    uint32_t *lowest = piece->waiting.items;
    spend(piece, piece->waiting.count / 8);
    vector_for_each (index, &piece->waiting)
        if (piece->blocks.items[*index].address < piece->blocks.items[*lowest].address)
            lowest = index;
    struct block *block = &piece->blocks.items[*lowest];
    *lowest = piece->waiting.items[--piece->waiting.count];
    block->is_waiting = false;
    if (!block->is_reached ||
        !heights_differ(way_height(&block->from_call), way_height(&block->way)))
        merge_into(piece, block, &block->from_call);
}

/* Jumps, calls and returns */

static bool is_in_extent(const struct function_walk *walk, uint64_t address)
{
    return address >= walk->extent.start && address < walk->extent.end;
}

static bool is_tail_call(const struct function_walk *walk, uint64_t target, const struct way *way)
{
    const struct code_map *map = walk->map;
    if (way_height(way) != 0 && !way->is_root)
        return false;
    if (target == walk->extent.start || (is_in_extent(walk, target) && walk->has_size))
        return false;
    if (is_in_extent(walk, target))
        return code_map_has(map, MARK_JUMPED_INTO, target) &&
               code_map_has(map, MARK_AFTER_END, target);
    return true;
}

static void follow_jump(struct piece *piece, uint64_t target, const struct way *way)
{
    struct function_walk *walk = piece->walk;
    bool is_outside = !code_map_range(walk->map, target);
    if (is_tail_call(walk, target, way)) {
        piece->evidence.returns |= code_map_has(walk->map, MARK_ENTRY, target);
        if (piece->is_recording)
            piece->has_failed |= !vector_push(&walk->tail_calls, target);
    } else if (!is_outside) {
        go_to(piece, target, way);
    }
}

static void follow_return(struct piece *piece, uint64_t address, const struct way *way)
{
    const struct values *values = &way->values;
    unsigned link = values->set->link_register;
    int32_t height = way_height(way);
    if (height == UNKNOWN_HEIGHT || (!height && link != NO_REGISTER &&
                                     !value_equal(values->registers[link], first_value(link))))
        piece->evidence.loses_stack = true;
    else if (height)
        contradict_exit(piece, address, way);
    else
        piece->evidence.returns = true;
}

static void follow_indirect_jump(struct piece *piece, uint64_t address,
                                 const struct instruction *jump, const struct way *way)
{
    struct function_walk *walk = piece->walk;
    int32_t height = way_height(way);
    if (jump->is_linker_jump && (jump->reference || !height))
        follow_return(piece, address, way);
    if (!piece->is_recording)
        return;
    walk->leaves_indirectly |= !height || height == UNKNOWN_HEIGHT;
    if ((!height && !way->table_countdown) || walk->switches.count == MAX_SWITCHES)
        return;
    vector_for_each (known, &walk->switches)
        if (way_height(known) == height)
            return;
    piece->has_failed |= !vector_push(&walk->switches, *way);
}

static bool may_return(struct piece *piece, uint64_t address, const struct instruction *call)
{
    struct function_walk *walk = piece->walk;
    const struct code_map *map = walk->map;
    uint64_t next = address + call->length, steps = 0;
    if (map_find(&piece->blamed_calls, address) ||
        (walk->has_size && is_in_extent(walk, address)
             ? next == walk->extent.end
             : starts_other_code(map, walk->reader, next)))
        return false;
    /* The cold parts of many functions lie side by side, and a tail call's target is aligned. */
    uint64_t start = skip_padding(walk->reader, next, map->marked.end);
    if (code_map_has(map, MARK_JUMPED_INTO, start) && !find_block(piece, start) &&
        (!is_in_extent(walk, address) ||
         (!walk->has_size && (start - next > 1 || start % FUNCTION_ALIGNMENT == 0))))
        return false;
    bool never = never_returns(map, walk->reader, walk->never_returning, call->target, &steps);
    return spend(piece, steps) && !never;
}

/* No arguments are pushed, and the most registers are saved. */
static bool is_better_body(const struct way *way, const struct way *body)
{
    if (!body->last_call)
        return true;
    return way_height(way) == way_height(body)
               ? way->values.stored_count > body->values.stored_count
               : (uint32_t)way_height(way) < (uint32_t)way_height(body);
}

/* WAY is that after the call. Gives whether the call may return. */
static bool follow_call(struct piece *piece, uint64_t address, const struct instruction *call,
                        struct way *way)
{
    struct function_walk *walk = piece->walk;
    const struct values *values = &way->values;
    unsigned link = values->set->link_register;
    int32_t height = way_height(way);
    bool is_sound = link != NO_REGISTER ? values_find_stored(values, first_value(link)) != NULL
                                        : height == UNKNOWN_HEIGHT || height % STACK_ALIGNMENT == 8;
    piece->evidence.calls_soundly |= is_sound;
    piece->evidence.is_odd |= !is_sound;
    piece->has_failed |= !vector_push(&piece->calls, (struct passed_call){address, height});
    way->last_call = address;
    way->follows_call = true;
    if (!may_return(piece, address, call))
        return false;
    if (piece->is_recording && is_sound && is_better_body(way, &walk->body))
        walk->body = *way;
    return true;
}

/* Instructions */

/* A function saves its link register once, so this is the next function's prologue. */
static bool saves_link_again(const struct architecture *architecture,
                             const struct instruction *instruction, const struct way *way)
{
    const struct effect *effects = instruction->effects;
    unsigned link = way->values.set->link_register;
    return way->last_call && instruction->effect_count >= 2 && effects[0].kind == EFFECT_STORE &&
           effects[0].base == architecture->stack_pointer &&
           effects[0].subject == architecture->frame_pointer && effects[1].subject == link &&
           (instruction->effect_count > 2 || has_frame_record(architecture, &way->values)) &&
           values_find_stored(&way->values, first_value(link));
}

/* A new thread comes out of `clone` on a stack of its own, from which it pops what it is to run. */
static void run(const struct instruction *instruction, uint64_t address, struct way *way)
{
    int32_t before = way_height(way);
    values_apply(&way->values, instruction, address);
    way->is_root |= way->follows_system_call && before == 0 && way_height(way) < 0 &&
                    way_height(way) != UNKNOWN_HEIGHT;
    way->follows_system_call =
        instruction->is_system_call || (way->follows_system_call && instruction->flow != FLOW_CALL);
    way->follows_call &= instruction->is_padding;
    way->table_countdown =
        instruction->reads_table ? TABLE_REACH : (uint8_t)MAX(way->table_countdown - 1, 0);
}

static void record(struct piece *piece, uint64_t address, const struct instruction *instruction,
                   const struct way *way)
{
    static const struct unwind_row root = {.flags = ROW_ROOT | ROW_INFERRED};
    struct function_walk *walk = piece->walk;
    struct covered_instruction covered = {address, way->is_root ? &root : NULL, way_height(way),
                                          (uint8_t)instruction->length,
                                          instruction->flow != FLOW_NEXT};
    struct derived_row derived;
    if (!way->is_root && row_since_entry(walk->architecture, &way->values, &derived))
        covered.row = row_store_add_derived(walk->rows, walk->architecture, &derived);
    piece->has_failed |=
        walk->covered.count == MAX_COVERED || !vector_push(&walk->covered, covered);
}

/* Gives whether the way goes on to the next instruction. */
static bool follow(struct piece *piece, uint64_t address, const struct instruction *instruction,
                   struct way *way)
{
    if (saves_link_again(piece->walk->architecture, instruction, way)) {
        contradict(piece, way->last_call);
        return false;
    }
    if (piece->is_recording)
        record(piece, address, instruction, way);
    if (instruction->flow == FLOW_BRANCH) {
        struct way taken = *way;
        taken.follows_call = false;
        values_assume(&taken.values, instruction, true);
        follow_jump(piece, instruction->target, &taken);
        values_assume(&way->values, instruction, false);
    }
    run(instruction, address, way);
    if (way_height(way) < -8 && way_height(way) != UNKNOWN_HEIGHT && !way->is_root) {
        contradict(piece, 0);
        return false;
    }
    if (instruction->flow == FLOW_CALL)
        return follow_call(piece, address, instruction, way);
    if (instruction->flow == FLOW_RETURN)
        follow_return(piece, address, way);
    else if (instruction->flow == FLOW_JUMP && instruction->is_indirect)
        follow_indirect_jump(piece, address, instruction, way);
    else if (instruction->flow == FLOW_JUMP)
        follow_jump(piece, instruction->target, way);
    /* A thread's root ends by asking the kernel to end it. */
    return instruction_goes_on(instruction) &&
           !(way->is_root && way->last_call && instruction->is_system_call);
}

/* WAY is a copy, since blocks move when one is added. */
static void follow_block(struct piece *piece, uint64_t address, struct way way)
{
    const struct function_walk *walk = piece->walk;
    const struct address_range *range = code_map_range(walk->map, address);
    while (range && address < range->end && spend(piece, 1)) {
        struct instruction instruction;
        if (!code_decode(walk->reader, address, &instruction)) {
            piece->evidence.is_odd |= !way.follows_call;
            return;
        }
        if (!follow(piece, address, &instruction, &way))
            return;
        address += instruction.length;
        if (find_block(piece, address) || map_find(&walk->covered_index, address)) {
            go_to(piece, address, &way);
            return;
        }
    }
}

/* Passes */

static void settle_values(struct piece *piece, uint64_t address, const struct way *start)
{
    vector_for_each (block, &piece->blocks)
        block->is_reached = false;
    piece->calls.count = 0;
    piece->evidence = (struct evidence){0};
    piece->is_contradicted = false;
    go_to(piece, address, start);
    for (size_t next = 0; !piece->has_failed;) {
        if (next < piece->queue.count) {
            struct block *block = &piece->blocks.items[piece->queue.items[next++]];
            block->is_queued = false;
            follow_block(piece, block->address, block->way);
        } else if (piece->waiting.count) {
            take_waiting_way(piece);
        } else {
            break;
        }
    }
    piece->queue.count = 0;
}

/* A pass that finds new blocks has run through some of them unawares, and is done again. */
static bool settle(struct piece *piece, uint64_t address, const struct way *start)
{
    for (;;) {
        size_t known = MAX(piece->blocks.count, 1);
        settle_values(piece, address, start);
        if (!spend(piece, piece->blocks.count))
            return false;
        if (piece->blocks.count > known)
            continue;
        if (!piece->is_contradicted)
            return true;
        if (!piece->blamed_call || piece->blamed_calls.count == MAX_BLAMED_CALLS ||
            map_find(&piece->blamed_calls, piece->blamed_call) ||
            !map_set(&piece->blamed_calls, piece->blamed_call, 0))
            return false;
    }
}

bool piece_add(struct function_walk *walk, uint64_t address, const struct way *start,
               piece_judge *judge, struct evidence *evidence)
{
    cleanup(piece_deinit) struct piece piece = {walk};
    if (!settle(&piece, address, start))
        return false;
    *evidence = piece.evidence;
    /* Giving up a call would make any wrong guess at the start look right. */
    if (piece.blamed_calls.count && !evidence->returns && !evidence->rejoins)
        evidence->is_odd = true;
    if (!judge(evidence))
        return false;
    size_t first = walk->covered.count;
    piece.is_recording = true;
    vector_for_each (block, &piece.blocks)
        if (block->is_reached)
            follow_block(&piece, block->address, block->way);
    for (size_t i = first; i < walk->covered.count && !piece.has_failed; i++)
        piece.has_failed = !map_set(&walk->covered_index, walk->covered.items[i].address, i);
    return !piece.has_failed;
}
