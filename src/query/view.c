#include "query/view.h"

#include "base/cause.h"
#include "model/difference.h"
#include "query/groups.h"
#include "query/stack_memo.h"

#include <inttypes.h>

struct builder {
    const struct profile *profile;
    const struct view_options *options;
    struct tree *tree;
    enum row_kind rows;
    struct selection selection;
    struct groups groups;
    struct stack_memo memos[2]; /* see selection_enter */
    uint32_t *frame_functions;  /* by frame, made on first use */
    struct buffer name, line_name;
    size_t samples;
    bool merging; /* see begin_merging */
};

static void builder_deinit(struct builder *builder)
{
    selection_deinit(&builder->selection);
    groups_deinit(&builder->groups);
    stack_memo_deinit(&builder->memos[0]);
    stack_memo_deinit(&builder->memos[1]);
    free(builder->frame_functions);
    buffer_deinit(&builder->name);
    buffer_deinit(&builder->line_name);
}

/*
 * A profile's stacks are distinct, and so are their nodes until a frame is left out or two frames
 * turn out to be one function. Till then a node needs no looking up, which is most of its cost. In
 * folded text that is to the end.
 */
static void begin_merging(struct builder *builder)
{
    if (builder->merging)
        return;
    builder->merging = true;
    /* A tree branches at most once for each sample, and about as often as the stacks do. */
    tree_index_nodes(builder->tree, MIN(builder->samples, builder->profile->stack_index.count));
}

static const char *annotation(const struct frame *frame)
{
    return frame->flags & FRAME_INLINED  ? "_[i]"
           : frame->kind == FRAME_KERNEL ? "_[k]"
           : frame->kind == FRAME_JIT    ? "_[j]"
                                         : "";
}

static uint32_t intern_function(struct builder *builder, struct function function,
                                const char *suffix)
{
    const struct view_options *options = builder->options;
    bool refold = options->folded_names && strpbrk(function.name, ";\n");
    if (refold || !ends_with(function.name, suffix)) {
        buffer_clear(&builder->name);
        for (const char *at = function.name; *at; at++)
            buffer_append_byte(&builder->name, refold ? folded_character(*at) : *at);
        if (!ends_with(function.name, suffix))
            buffer_append_string(&builder->name, suffix);
        function.name = buffer_string(&builder->name);
    }
    if (options->by_name)
        function.module = "";
    size_t known = builder->tree->functions.count;
    uint32_t id = tree_intern_function(builder->tree, &function);
    if (id < known)
        begin_merging(builder);
    return id;
}

/* Tools have several names for the kernel itself. Its loadable modules keep theirs. */
static const char *module_row_name(const struct function *function)
{
    const char *module = function->module;
    if (function->kind == FRAME_KERNEL &&
        (!*module || starts_with(module, "[kernel") || starts_with(module, "vmlinux")))
        return "[kernel]";
    return *module ? module : function->kind == FRAME_JIT ? "[jit]" : "[unknown]";
}

/* The function, or what stands for it in a table of other rows. */
static uint32_t intern_code(struct builder *builder, struct function function, const char *suffix)
{
    if (builder->rows == ROWS_MODULE && frame_kind_is_code(function.kind))
        return intern_function(
            builder, (struct function){module_row_name(&function), "", "", 0, function.kind}, "");
    if (builder->rows != ROWS_LINE || !function.line)
        return intern_function(builder, function, suffix);
    buffer_clear(&builder->line_name);
    buffer_printf(&builder->line_name, "%s:%u", *function.file ? function.file : function.name,
                  function.line);
    function.name = buffer_string(&builder->line_name);
    return intern_function(builder, function, "");
}

static uint32_t function_of_frame(struct builder *builder, const struct location *location,
                                  size_t index)
{
    const struct profile *profile = builder->profile;
    const struct frame *frame = &profile->frames.items[index];
    uint32_t *function = &builder->frame_functions[index];
    if (!*function)
        *function = intern_code(builder,
                                (struct function){
                                    .name = profile_string(profile, frame->name),
                                    .module = profile_module_name(profile, location->module),
                                    .file = profile_string(profile, frame->file),
                                    .line = frame->line,
                                    .kind = frame->kind,
                                    .flags = frame->flags & FRAME_UNNAMED,
                                },
                                builder->options->annotate ? annotation(frame) : "");
    return *function;
}

/* For a location that nothing has named, as in a file that was cut before its names. */
static uint32_t function_of_address(struct builder *builder, const struct location *location)
{
    const char *module = profile_module_name(builder->profile, location->module);
    char name[320];
    snprintf(name, sizeof(name), "%.256s%s0x%" PRIx64, module, *module ? "+" : "",
             location->address);
    uint8_t kind = builder->profile->modules.items[location->module].kind;
    return intern_code(builder, (struct function){name, module, "", 0, kind, FRAME_UNNAMED}, "");
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t function, bool inlined)
{
    return builder->merging ? tree_intern_node(builder->tree, parent, function, inlined)
                            : tree_add_node(builder->tree, parent, function, inlined);
}

static uint32_t descend(struct builder *builder, uint32_t node, uint32_t function, bool inlined)
{
    const struct node *nodes = builder->tree->nodes.items;
    const struct function *functions = builder->tree->functions.items;
    /* What lies beyond a wait is another thread's stack. */
    for (uint32_t above = builder->options->fold_recursion ? node : 0;
         above && functions[nodes[above].function].kind != FRAME_WAIT; above = nodes[above].parent)
        if (nodes[above].function == function && functions[function].kind != FRAME_GROUP)
            return above;
    return add_node(builder, node, function, inlined);
}

/* In a table of a script's lines, a wait is the own time of the line that waits. */
static bool goes_to_its_line(const struct builder *builder, size_t frame)
{
    return builder->rows == ROWS_LINE && builder->options->frames == FRAMES_SCRIPT &&
           builder->selection.in_script && builder->profile->frames.items[frame].kind == FRAME_WAIT;
}

static uint32_t add_location(void *context, uint32_t node, uint32_t id)
{
    struct builder *builder = context;
    const struct location *location = &builder->profile->locations.items[id];
    if (!location->frame_count && selection_shows_unnamed(&builder->selection, location))
        return descend(builder, node, function_of_address(builder, location), false);
    if (!location->frame_count)
        begin_merging(builder);
    for (size_t i = location->first_frame; i < location->first_frame + location->frame_count; i++)
        if (selection_shows(&builder->selection, i) && !goes_to_its_line(builder, i))
            node = descend(builder, node, function_of_frame(builder, location, i),
                           builder->profile->frames.items[i].flags & FRAME_INLINED);
        else
            begin_merging(builder);
    return node;
}

static uint32_t add_marker(struct builder *builder, uint32_t node, const char *name,
                           enum frame_kind kind)
{
    struct function function = {.name = name, .module = "", .kind = (uint8_t)kind};
    return add_node(builder, node, intern_function(builder, function, ""), false);
}

static uint32_t add_group(void *context, uint32_t node, const char *name)
{
    return add_marker(context, node, name, FRAME_GROUP);
}

static uint32_t add_stack(struct builder *builder, uint32_t node, uint32_t stack)
{
    return stack_memo_get(&builder->memos[selection_enter(&builder->selection, stack)], node,
                          stack);
}

static struct error *find_sample_nodes(struct view *view, const struct view_options *options,
                                       enum row_kind rows)
{
    const struct profile *profile = view->profile;
    const struct event *event = view->event;
    cleanup(builder_deinit) struct builder builder = {profile, options, view->tree, rows,
                                                      .samples = event->count};
    TRY(selection_init(&builder.selection, profile, options));
    TRY(selection_check_event(&builder.selection, event));
    for (size_t i = 0; builder.selection.hidden_frames && i < profile->frames.count; i++)
        view->hides_waits |=
            builder.selection.hidden_frames[i] && profile->frames.items[i].kind == FRAME_WAIT;
    TRY(groups_init(&builder.groups, profile, options->group, add_group, &builder));
    TRY(stack_memo_init(&builder.memos[0], profile, add_location, &builder));
    if (builder.selection.script_stacks)
        TRY(stack_memo_init(&builder.memos[1], profile, add_location, &builder));
    TRY_ALLOC(builder.frame_functions = calloc(profile->frames.count, sizeof(uint32_t)));
    TRY_ALLOC(view->sample_nodes = calloc(event->count + 1, sizeof(uint32_t)));
    if (options->fold_recursion || options->wakers || builder.selection.script_stacks)
        begin_merging(&builder);
    bool tasks_only = rows == ROWS_PROCESS || rows == ROWS_THREAD;
    const char *empty = tasks_only ? "[no task]" : "[no frames]";
    for (size_t i = 0; i < event->count; i++) {
        uint32_t node = VIEW_DROPPED;
        uint32_t stack = tasks_only ? 0 : event->stacks[i];
        uint32_t waker = tasks_only ? 0 : selection_waker(&builder.selection, event, i);
        if (selection_keeps(&builder.selection, event, i))
            node = add_stack(&builder, groups_root(&builder.groups, event, i), stack);
        if (waker && node != VIEW_DROPPED)
            node = add_stack(&builder, node, waker);
        /* Weight on the root itself could not be written as folded text. */
        view->sample_nodes[i] = node ? node : add_marker(&builder, 0, empty, FRAME_MARKER);
    }
    TRY_ALLOC(!builder.memos[0].failed && !builder.memos[1].failed && !builder.name.failed &&
              !builder.line_name.failed && !view->tree->failed);
    return groups_check(&builder.groups);
}

/* Replaces the nodes by those of the same paths, read from the leaf. */
static struct error *reverse_paths(struct view *view)
{
    struct tree *tree = view->tree;
    cleanup_vector __auto_type forward = tree->nodes;
    cleanup_free uint32_t *reversed = calloc(forward.count, sizeof(*reversed));
    memset(&tree->nodes, 0, sizeof(tree->nodes));
    id_index_deinit(&tree->node_index);
    TRY_ALLOC(reversed && vector_resize(&tree->nodes, 1));
    for (size_t i = 0; i < view->event->count; i++) {
        uint32_t leaf = view->sample_nodes[i];
        if (leaf == VIEW_DROPPED)
            continue;
        if (!reversed[leaf])
            for (const struct node *node = &forward.items[leaf]; node != forward.items;
                 node = &forward.items[node->parent])
                reversed[leaf] = tree_intern_node(tree, reversed[leaf], node->function,
                                                  node->flags & NODE_INLINED);
        view->sample_nodes[i] = reversed[leaf];
    }
    tree->reversed = true;
    return NULL;
}

static struct error *find_waits(struct view *view)
{
    struct tree *tree = view->tree;
    bool any = false;
    vector_for_each (function, &tree->functions)
        any |= function->kind == FRAME_WAIT;
    if (!any || view->hides_waits)
        return NULL;
    TRY_ALLOC(view->node_waits = calloc(tree->nodes.count, sizeof(*view->node_waits)));
    TRY_ALLOC(tree->waiting = tree_new_column(tree));
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        view->node_waits[id] = view->node_waits[tree->nodes.items[id].parent] ||
                               tree_function(tree, id)->kind == FRAME_WAIT;
    return NULL;
}

/* Adds the samples [BEGIN, END) to the nodes' own weights; with a SIGN of -1, takes them away. */
static void add_samples(const struct view *view, size_t begin, size_t end, int sign)
{
    const struct view local = *view; /* which the stores below cannot be taken to change */
    uint64_t *self = view->tree->self, samples = 0, weight;
    for (size_t i = begin; i < end; i++) {
        if (view_weighs(&local, i, &weight)) {
            self[local.sample_nodes[i]] += weight * (uint64_t)sign;
            samples++;
        }
    }
    view->tree->samples += samples * (uint64_t)sign;
}

static struct error *read_curve(struct view *view)
{
    TRY_ALLOC(curve_reader_init(&view->curve, view->event));
    for (size_t i = 0; i < view->event->count; i++)
        if (view->sample_nodes[i] == VIEW_DROPPED)
            view->curve.series[i] = CURVE_DROPPED;
    view->tree->at_peak = true;
    return NULL;
}

/* From what the curve's series hold after the rows before END. */
static void weigh_held(struct view *view, size_t end)
{
    struct tree *tree = view->tree;
    view->slice.begin = tree->samples = 0;
    view->slice.end = end;
    memset(tree->self, 0, tree->nodes.count * sizeof(*tree->self));
    add_samples(view, 0, end, 1);
    tree_sum(tree, tree->self, tree->total);
}

static void weigh_peak(struct view *view)
{
    struct peak peak = curve_reader_peak(&view->curve, MAX(view->slice.from, view->first_time),
                                         view->slice.to, view->last_time);
    view->tree->peak_time = peak.time - view->first_time;
    curve_reader_sum(&view->curve, peak.end);
    weigh_held(view, peak.end);
}

void view_weigh_every_peak(struct view *view)
{
    size_t end = event_search(view->event, view->slice.to);
    curve_reader_sum_peaks(&view->curve, end);
    weigh_held(view, end);
}

/* A range that has moved a little costs only the samples that entered it or left it. */
static void weigh_slice(struct view *view, struct slice slice)
{
    struct tree *tree = view->tree;
    struct slice old = view->slice;
    view->slice = slice;
    if (view->curve.held) {
        weigh_peak(view);
        return;
    }
    if (slice.cuts_waits || old.cuts_waits ||
        DISTANCE(old.begin, slice.begin) + DISTANCE(old.end, slice.end) > slice.end - slice.begin) {
        memset(tree->self, 0, tree->nodes.count * sizeof(*tree->self));
        tree->samples = 0;
        old.begin = old.end = slice.begin;
    }
    add_samples(view, slice.begin, old.begin, 1);
    add_samples(view, old.begin, slice.begin, -1);
    add_samples(view, old.end, slice.end, 1);
    add_samples(view, slice.end, old.end, -1);
    tree_sum(tree, tree->self, tree->total);
    if (!tree->waiting)
        return;
    for (size_t id = 0; id < tree->nodes.count; id++)
        tree->waiting[id] = view->node_waits[id] ? tree->self[id] : 0;
    tree_sum(tree, tree->waiting, tree->waiting);
}

void view_weigh(struct view *view, uint64_t from, uint64_t to)
{
    /* A wait that began before the first sample belongs to the range that starts there. */
    weigh_slice(view, slice_between(view->event, from <= view->first_time ? 0 : from, to));
}

/* "cycles" finds perf's "cycles:ppp", and a probe's name finds it without its kind. */
static bool is_short_for(const char *name, const char *full)
{
    size_t length = strlen(name), full_length = strlen(full);
    return length && length < full_length &&
           ((starts_with(full, name) && strchr(":/", full[length])) ||
            (ends_with(full, name) && full[full_length - length - 1] == ':'));
}

size_t view_default_event(const struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (event->flags & EVENT_PREFERRED)
            return (size_t)(event - profile->events.items);
    if (!profile_attribute(profile, ATTRIBUTE_BACKEND))
        vector_for_each (event, &profile->events)
            if (event->count)
                return (size_t)(event - profile->events.items);
    return 0;
}

struct error *view_find_event(const struct profile *profile, const char *name, size_t *event)
{
    if (!profile->events.count)
        return error_create(ERROR_INPUT, "the profile has no events");
    if (!name) {
        *event = view_default_event(profile);
        return NULL;
    }
    ptrdiff_t exact = profile_find_event(profile, name);
    *event = (size_t)MAX(exact, 0);
    if (exact >= 0)
        return NULL;
    if (profile_find_difference(profile, name))
        return error_because(CAUSE_UNKNOWN_EVENT,
                             error_create(ERROR_INPUT,
                                          "%s is a difference, which `wick diff FILE` lists, of "
                                          "the events %s" EVENT_BEFORE_SUFFIX
                                          " and %s" EVENT_AFTER_SUFFIX,
                                          name, name, name));
    cleanup_buffer struct buffer names = {0};
    size_t matches = 0;
    for (size_t i = 0; i < profile->events.count; i++) {
        buffer_printf(&names, "%s%s", i ? ", " : "", profile->events.items[i].name);
        if (is_short_for(name, profile->events.items[i].name) && !matches++)
            *event = i;
    }
    if (matches == 1)
        return NULL;
    return error_because(CAUSE_UNKNOWN_EVENT,
                         error_create(ERROR_INPUT, "the profile has %s event '%s', among: %s",
                                      matches ? "more than one" : "no", name,
                                      buffer_string(&names)));
}

static struct error *create(const struct profile *profile, const struct view_options *options,
                            enum row_kind rows, struct view **result)
{
    size_t index = 0;
    TRY(view_find_event(profile, options->event, &index));
    cleanup(view_destroy_pointer) struct view *view = calloc(1, sizeof(*view));
    TRY_ALLOC(view);
    view->profile = profile;
    view->event = &profile->events.items[index];
    view->wakers = options->wakers;
    view->weighing = weighing_for(view->event, options->weight);
    profile_time_span(profile, &view->first_time, &view->last_time);

    TRY(tree_create(&view->tree));
    struct tree *tree = view->tree;
    snprintf(tree->event, sizeof(tree->event), "%s", view->event->name);
    snprintf(tree->unit, sizeof(tree->unit), "%s", view->weighing.unit);
    tree->scale = view->weighing.scale;
    TRY(find_sample_nodes(view, options, rows));
    if (options->reverse)
        TRY(reverse_paths(view));
    TRY(tree_finish(tree));
    TRY(view->event->flags & EVENT_CURVE ? read_curve(view) : find_waits(view));
    weigh_slice(view, slice_of_options(view->event, options, view->first_time));
    *result = TAKE(view);
    return NULL;
}

struct error *view_create(const struct profile *profile, const struct view_options *options,
                          struct view **result)
{
    return create(profile, options, ROWS_FUNCTION, result);
}

const char *row_kind_name(enum row_kind rows)
{
    static const char *const names[] = {"function", "module", "process", "thread", "line"};
    return names[rows];
}

const char *rows_lack(const struct profile *profile, enum row_kind rows)
{
    if (rows == ROWS_PROCESS || rows == ROWS_THREAD)
        return profile->threads.count > 1 ? NULL : "tasks";
    if (rows == ROWS_MODULE)
        return profile_tells_kinds_of_code(profile) ? NULL : "modules";
    vector_for_each (frame, &profile->frames)
        if (rows != ROWS_LINE || frame->line)
            return NULL;
    return "line numbers";
}

struct error *view_create_for_rows(const struct profile *profile,
                                   const struct view_options *options, enum row_kind rows,
                                   struct view **result)
{
    struct view_options own = *options;
    own.reverse = false;
    if (rows != ROWS_FUNCTION) {
        own.fold_recursion = false;
        own.group = rows == ROWS_PROCESS  ? GROUP_PROCESS
                    : rows == ROWS_THREAD ? GROUP_THREAD
                                          : GROUP_ALL;
    }
    return create(profile, &own, rows, result);
}

void view_destroy(struct view *view)
{
    if (!view)
        return;
    tree_destroy(view->tree);
    free(view->sample_nodes);
    free(view->node_waits);
    curve_reader_deinit(&view->curve);
    free(view);
}
