#include "unwind/derive/file_step.h"

#include "unwind/derive/bare_code.h"

static enum reach reach_from(const struct walk *walk, const struct program_point *caller,
                             uint64_t entry)
{
    const struct code *code = &caller->code;
    uint64_t target;
    if (!walk_is_return_site(caller, &target))
        return REACH_NEVER;
    struct bare_code *bare = target ? unwind_table_bare_code(code->table) : NULL;
    if (!bare)
        return REACH_PERHAPS;
    return bare_code_reach(bare, target - code->bias,
                           code->table == walk->point.code.table ? entry : 0);
}

/*
 * aarch64's chain of frames ends with a record of two zeros. musl's entry point jumps on with those
 * in the registers, and so leaves no frame of its own.
 */
static bool is_last_frame(const struct walk *walk, const struct caller *caller)
{
    const struct architecture *architecture = walk->architecture;
    unsigned record[] = {architecture->return_register, architecture->frame_pointer};
    if (!architecture->has_link_register)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(record); i++) {
        const struct register_set *set =
            register_known(&caller->changed, record[i]) ? &caller->changed : &walk->registers;
        if (caller->lost >> record[i] & 1 || !register_known(set, record[i]) ||
            set->values[record[i]] & architecture->address_mask)
            return false;
    }
    return true;
}

static enum step_outcome end_at_root(struct walk *walk, const struct register_set *registers)
{
    unsigned sp = walk->architecture->stack_pointer;
    walk->top = register_known(registers, sp) ? registers->values[sp] : 0;
    walk->end = UNWIND_ROOT;
    return STEP_ENDED;
}

enum step_outcome step_by_derived_row(struct walk *walk)
{
    const struct program_point *point = &walk->point;
    struct bare_code *bare = unwind_table_bare_code(point->code.table);
    uint64_t entry, address = point->pc - !point->interrupted - point->code.bias;
    const struct unwind_row *row = bare ? bare_code_row(bare, address, &entry) : NULL;
    if (!row)
        return STEP_DECLINED;
    walk->derived = true;
    if (row->flags & ROW_ROOT)
        return end_at_root(walk, &walk->registers);
    struct caller caller = {.lost = UINT64_MAX};
    if (!walk_apply_row(walk, row, &caller))
        return is_last_frame(walk, &caller) ? end_at_root(walk, &caller.changed) : STEP_ENDED;
    enum reach reach = reach_from(walk, &caller.point, entry);
    if (reach == REACH_NEVER) {
        walk->end = UNWIND_BAD_ROWS;
        return STEP_ENDED;
    }
    walk->is_unconfirmed = reach == REACH_PERHAPS;
    walk_enter(walk, &caller);
    return STEP_MOVED;
}

enum step_outcome step_by_leaf_row(struct walk *walk)
{
    const struct program_point *point = &walk->point;
    struct bare_code *bare = unwind_table_bare_code(point->code.table);
    /* What follows a call is this function's only if the call returns, which nothing shows. */
    const struct unwind_row *row =
        bare && point->interrupted ? bare_code_leaf_row(bare, point->pc - point->code.bias) : NULL;
    if (!row)
        return STEP_DECLINED;
    walk->derived = true;
    return walk_by_row(walk, row) ? STEP_MOVED : STEP_ENDED;
}
