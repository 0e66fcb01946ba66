#include "annotate/weights.h"

static const struct location *location_of(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

const struct frame *location_frame_named(const struct profile *profile,
                                         const struct location *location, uint32_t name)
{
    for (size_t i = location->frame_count; i--;)
        if (profile->frames.items[location->first_frame + i].name == name)
            return &profile->frames.items[location->first_frame + i];
    return NULL;
}

static bool is_in_module(const struct profile *profile, const struct location *location,
                         const char *module)
{
    return !*module || string_equal(profile_module_name(profile, location->module), module);
}

uint32_t find_frame_name(const struct profile *profile, const char *name)
{
    size_t length = strlen(name), mark = strlen("_[k]");
    uint32_t id = string_table_find(&profile->strings, name, length);
    bool is_marked = ends_with(name, "_[k]") || ends_with(name, "_[j]") || ends_with(name, "_[i]");
    return id || !is_marked ? id : string_table_find(&profile->strings, name, length - mark);
}

/* The view may hide a stack's last frames, so its tree says who has the self weight. */
static uint32_t find_end(const struct profile *profile, uint32_t stack, const struct function *leaf)
{
    uint32_t name = find_frame_name(profile, leaf->name);
    while (stack && !(location_frame_named(profile, location_of(profile, stack), name) &&
                      is_in_module(profile, location_of(profile, stack), leaf->module)))
        stack = profile->stacks.items[stack].parent;
    return stack;
}

struct error *weigher_init(struct weigher *weigher, const struct view *view)
{
    size_t count = view->profile->stacks.count;
    *weigher = (struct weigher){view, calloc(count, sizeof(*weigher->weights)),
                                calloc(count, sizeof(*weigher->ends))};
    TRY_ALLOC(weigher->weights && weigher->ends);
    uint64_t weight;
    for (size_t i = view->slice.begin; i < view->slice.end; i++) {
        uint32_t stack = view_waker(view, i) ?: view->event->stacks[i];
        if (!view_weighs(view, i, &weight) || !weight)
            continue;
        if (view_waker(view, i))
            weigher->weights[view->event->stacks[i]] += weight;
        if (!weigher->weights[stack])
            weigher->ends[stack] =
                find_end(view->profile, stack, tree_function(view->tree, view->sample_nodes[i]));
        weigher->weights[stack] += weight;
    }
    return NULL;
}

void weigher_deinit(struct weigher *weigher)
{
    free(weigher->weights);
    free(weigher->ends);
}

/* Equal for modules that are one file under several paths. */
static uint64_t module_key(const struct profile *profile, uint32_t module)
{
    return module_build(&profile->modules.items[module]) ?: module;
}

/* Compared in this order. */
struct holder {
    bool is_preferred;
    uint64_t self;
    double passing;
    struct function_key key;
};

static bool is_better(const struct holder *a, const struct holder *b)
{
    if (a->is_preferred != b->is_preferred)
        return a->is_preferred;
    return a->self != b->self ? a->self > b->self : a->passing > b->passing;
}

/* By location. PASSING counts recursion again and again, so it serves only to choose. */
static struct error *sum_by_location(const struct weigher *weigher, uint64_t *self, double *passing)
{
    const struct profile *profile = weigher->view->profile;
    cleanup_free uint64_t *below = calloc(profile->stacks.count, sizeof(*below));
    TRY_ALLOC(below);
    for (size_t stack = profile->stacks.count; --stack;) {
        const struct stack *row = &profile->stacks.items[stack];
        below[stack] += weigher->weights[stack];
        below[row->parent] += below[stack];
        passing[row->location] += (double)below[stack];
        self[profile->stacks.items[weigher->ends[stack]].location] += weigher->weights[stack];
    }
    return NULL;
}

struct error *weigher_find_holder(const struct weigher *weigher, const char *name,
                                  const char *module, bool prefers_own, struct function_key *key)
{
    const struct profile *profile = weigher->view->profile;
    cleanup_free uint64_t *self = calloc(profile->locations.count, sizeof(*self));
    cleanup_free double *passing = calloc(profile->locations.count, sizeof(*passing));
    cleanup_vector VECTOR(struct holder) holders = {0};
    cleanup(map_deinit) struct map numbers = {0};
    TRY_ALLOC(self && passing && vector_reserve(&holders, 1) && holders.items);
    TRY(sum_by_location(weigher, self, passing));
    uint32_t wanted = name ? find_frame_name(profile, name) : 0;
    struct holder best = {0};
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];
        const struct frame *first = &profile->frames.items[location->first_frame];
        if (!(passing[id] > 0) || !location->frame_count || !frame_kind_is_code(first->kind) ||
            (name && !location_frame_named(profile, location, wanted)) ||
            !is_in_module(profile, location, module))
            continue;
        uint64_t *number =
            map_insert(&numbers, hash_pair(module_key(profile, location->module), first->name));
        TRY_ALLOC(number && (*number || vector_resize(&holders, holders.count + 1)));
        *number = *number ?: holders.count;
        struct holder *holder = &holders.items[*number - 1];
        holder->key = (struct function_key){first->name, location->module};
        holder->is_preferred = prefers_own && first->name == wanted;
        holder->self += self[id];
        holder->passing += passing[id];
        best = is_better(holder, &best) ? *holder : best;
    }
    *key = best.key;
    return NULL;
}

struct tally {
    struct function_weights *weights;
    uint32_t *rows;     /* by location: one more than its row, if it is the function's */
    u32_vector counted; /* by row: the stack that was last added to its calls */
    struct map callees; /* by row and callee's name: the weight */
    u64_vector most;    /* by row: the weight of its `callee` */
};

static void tally_deinit(struct tally *tally)
{
    free(tally->rows);
    vector_deinit(&tally->counted);
    map_deinit(&tally->callees);
    vector_deinit(&tally->most);
}

static struct error *add_rows(struct tally *tally, const struct profile *profile,
                              struct function_key key)
{
    uint64_t module = module_key(profile, key.module);
    TRY_ALLOC(tally->rows = calloc(profile->locations.count, sizeof(*tally->rows)));
    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];
        if (!location_frame_named(profile, location, key.name) ||
            (!key.by_any_frame && profile->frames.items[location->first_frame].name != key.name) ||
            module_key(profile, location->module) != module)
            continue;
        TRY_ALLOC(vector_push(&tally->weights->locations, (struct location_weight){id}));
        tally->rows[id] = (uint32_t)tally->weights->locations.count;
    }
    TRY_ALLOC(vector_resize(&tally->counted, tally->weights->locations.count) &&
              vector_resize(&tally->most, tally->weights->locations.count));
    return NULL;
}

static struct error *add_call(struct tally *tally, const struct profile *profile, uint32_t row,
                              uint32_t callee, uint64_t weight)
{
    struct location_weight *site = &tally->weights->locations.items[row];
    uint32_t name = profile->frames.items[profile->locations.items[callee].first_frame].name;
    uint64_t *sum = map_insert(&tally->callees, pack_pair(row, name));
    TRY_ALLOC(sum);
    site->calls += weight;
    if ((*sum += weight) > tally->most.items[row]) {
        tally->most.items[row] = *sum;
        site->callee = callee;
    }
    return NULL;
}

/* NEAREST gives, by stack, the longest part of it whose last frame but one is the function's. */
static struct error *add_stack(struct tally *tally, const struct weigher *weigher,
                               const uint32_t *nearest, uint32_t stack, uint64_t weight)
{
    const struct profile *profile = weigher->view->profile;
    const struct stack *stacks = profile->stacks.items;
    uint32_t end = weigher->ends[stack] ?: stack, own = tally->rows[stacks[end].location];
    tally->weights->total += own || nearest[end] ? weight : 0;
    if (own && weigher->ends[stack]) {
        tally->weights->locations.items[own - 1].self += weight;
        tally->weights->self += weight;
    }
    for (uint32_t at = nearest[end]; at; at = nearest[stacks[at].parent]) {
        uint32_t row = tally->rows[stacks[stacks[at].parent].location] - 1;
        if (tally->counted.items[row] != stack)
            TRY(add_call(tally, profile, row, stacks[at].location, weight));
        tally->counted.items[row] = stack;
    }
    return NULL;
}

/* A sample counts once, though the function be in its waker's stack and in its own. */
static void prefer_wakers(const struct tally *tally, const struct view *view,
                          const uint32_t *nearest, uint64_t *by_stack)
{
    uint64_t weight;
    for (size_t i = view->slice.begin; view->wakers && i < view->slice.end; i++) {
        uint32_t waker = view_waker(view, i);
        if ((nearest[waker] || tally->rows[view->profile->stacks.items[waker].location]) &&
            view_weighs(view, i, &weight))
            by_stack[view->event->stacks[i]] -= weight;
    }
}

struct error *weigher_weigh(const struct weigher *weigher, struct function_key key,
                            struct function_weights *weights)
{
    const struct profile *profile = weigher->view->profile;
    cleanup(tally_deinit) struct tally tally = {weights};
    cleanup_free uint32_t *nearest = calloc(profile->stacks.count, sizeof(*nearest));
    cleanup_free uint64_t *by_stack = calloc(profile->stacks.count, sizeof(*by_stack));
    TRY_ALLOC(nearest && by_stack);
    weights->locations.count = weights->self = weights->total = 0;
    TRY(add_rows(&tally, profile, key));
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        nearest[stack] =
            tally.rows[profile->stacks.items[parent].location] ? stack : nearest[parent];
        by_stack[stack] = weigher->weights[stack];
    }
    prefer_wakers(&tally, weigher->view, nearest, by_stack);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        if (by_stack[stack])
            TRY(add_stack(&tally, weigher, nearest, stack, by_stack[stack]));
    size_t kept = 0;
    vector_for_each (row, &weights->locations)
        if (row->self || row->calls)
            weights->locations.items[kept++] = *row;
    weights->locations.count = kept;
    return NULL;
}
