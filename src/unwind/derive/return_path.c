#include "unwind/derive/return_path.h"

#include "unwind/derive/value_rows.h"

enum { MAX_SEARCHED = 512, MAX_SEARCHED_WITH_CALLS = 8192 };

struct path {
    uint64_t address;
    bool jumped;
    struct values values;
};

struct paths {
    const struct return_search *search;
    struct map seen;
    VECTOR(struct path) untried, after_calls;
};

static void paths_deinit(struct paths *paths)
{
    map_deinit(&paths->seen);
    vector_deinit(&paths->untried);
    vector_deinit(&paths->after_calls);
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

/* False if ADDRESS has been tried, or the search has gone on long enough. */
static bool visit(struct paths *paths, uint64_t address)
{
    const struct return_search *search = paths->search;
    if (paths->seen.count >= (search->passes_calls ? MAX_SEARCHED_WITH_CALLS : MAX_SEARCHED) ||
        (search->steps_left && !*search->steps_left) || map_find(&paths->seen, address))
        return false;
    if (search->steps_left)
        --*search->steps_left;
    return map_set(&paths->seen, address, 0);
}

/* Whether PATH comes to a return. The branches and calls that it meets are kept for later. */
static bool leads_to_return(struct paths *paths, struct path *path)
{
    const struct return_search *search = paths->search;
    struct instruction instruction;
    while (visit(paths, path->address)) {
        const struct unwind_row *known =
            search->find ? search->find(search->context, path->address) : NULL;
        if (known)
            return path->jumped && has_no_frame(search->architecture, known);
        if (!code_decode(search->reader, path->address, &instruction))
            return false;
        values_apply(&path->values, &instruction, path->address);
        if (instruction.flow == FLOW_RETURN)
            return true;
        if (instruction.is_linker_jump && search->find)
            return leave_through_linker(search, path);
        if (!instruction_goes_on(&instruction) && !instruction_jumps_directly(&instruction))
            return false;
        path->jumped = instruction.flow == FLOW_JUMP;
        path->address = path->jumped ? instruction.target : path->address + instruction.length;
        if (instruction.flow == FLOW_BRANCH &&
            !vector_push(&paths->untried, (struct path){instruction.target, true, path->values}))
            return false;
        if (instruction.flow == FLOW_CALL) {
            if (search->passes_calls && !vector_push(&paths->after_calls, *path))
                paths->after_calls.count = 0;
            return false;
        }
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
        if (paths.untried.count)
            path = paths.untried.items[--paths.untried.count];
        else if (paths.after_calls.count)
            path = paths.after_calls.items[--paths.after_calls.count];
        else
            return false;
    }
    return row_until_return(search->architecture, &path.values, derived);
}
