#include "unwind/derive/return_path.h"

#include "unwind/derive/value_rows.h"

enum { MAX_SEARCHED = 512 };

struct path {
    uint64_t address;
    bool jumped;
    struct values values;
};

struct paths {
    const struct return_search *search;
    struct map seen;
    VECTOR(struct path) untried;
};

static void paths_deinit(struct paths *paths)
{
    map_deinit(&paths->seen);
    vector_deinit(&paths->untried);
}

static bool leave_through_linker(const struct return_search *search, struct path *path)
{
    struct instruction drop = {0};
    unsigned sp = search->architecture->stack_pointer;
    instruction_add_effect(
        &drop, EFFECT_SET, sp, sp,
        search->architecture->pushed_for_resolver(search->reader, path->address));
    values_apply(&path->values, &drop, path->address);
    return true;
}

/* Whether PATH comes to a return. The branches that it passes are kept for later. */
static bool leads_to_return(struct paths *paths, struct path *path)
{
    const struct return_search *search = paths->search;
    struct instruction instruction;
    while (paths->seen.count < MAX_SEARCHED && !map_find(&paths->seen, path->address) &&
           map_set(&paths->seen, path->address, 0)) {
        const struct unwind_row *known = search->find(search->context, path->address);
        if (known)
            return path->jumped && has_no_frame(search->architecture, known);
        if (!code_decode(search->reader, path->address, &instruction))
            return false;
        values_apply(&path->values, &instruction, path->address);
        if (instruction.flow == FLOW_RETURN)
            return true;
        if (instruction.is_linker_jump)
            return leave_through_linker(search, path);
        if (instruction.flow == FLOW_CALL)
            return false;
        if (instruction.flow == FLOW_BRANCH &&
            !vector_push(&paths->untried, (struct path){instruction.target, true, path->values}))
            return false;
        path->jumped = instruction.flow == FLOW_JUMP;
        if (!instruction_goes_on(&instruction) && !instruction_jumps_directly(&instruction))
            return false;
        path->address = path->jumped ? instruction.target : path->address + instruction.length;
    }
    return false;
}

bool row_by_return_path(const struct return_search *search, uint64_t address,
                        struct derived_row *derived)
{
    cleanup(paths_deinit) struct paths paths = {search};
    struct path path = {address};
    values_init(&path.values, search->reader->set, WANT_ALL);
    while (!leads_to_return(&paths, &path)) {
        if (!paths.untried.count)
            return false;
        path = paths.untried.items[--paths.untried.count];
    }
    return row_until_return(search->architecture, &path.values, derived);
}
