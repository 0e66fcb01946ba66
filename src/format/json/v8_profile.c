#include "format/json/v8_profile.h"

#include "base/input_limits.h"

#include <inttypes.h>

void v8_tree_deinit(struct v8_tree *tree)
{
    vector_deinit(&tree->nodes);
    map_deinit(&tree->indexes);
    map_deinit(&tree->parents);
    vector_deinit(&tree->path);
}

/* A function without a name is told from others by where it starts. */
static uint32_t intern_call(struct profile *profile, const json_t *call, bool lines_from_zero)
{
    const json_t *line = json_object_get(call, "lineNumber");
    struct frame frame = {
        .name = json_intern(profile, json_object_get(call, "functionName")),
        .file = json_intern(profile, json_object_get(call, "url")),
    };
    if (string_equal(profile_string(profile, frame.name), "(root)"))
        return 0;
    if (frame.file && json_is_number(line) && json_number_value(line) >= 0)
        frame.line = json_small_number(line) + lines_from_zero;
    frame.kind = frame.file ? FRAME_JIT : FRAME_USER;
    if (!frame.name && !frame.file) {
        frame.name = profile_intern_string(profile, "(anonymous)");
    } else if (!frame.name) {
        const char *file = path_base(profile_string(profile, frame.file));
        cleanup_free char *name = frame.line ? string_printf("(anonymous %s:%u)", file, frame.line)
                                             : string_printf("(anonymous %s)", file);
        profile->out_of_memory |= !name;
        frame.name = profile_intern_string(profile, name);
    }
    return profile_intern_named(profile, 0, &frame, 1);
}

struct error *v8_add_node(struct v8_tree *tree, struct span at, struct v8_node node)
{
    if (map_find(&tree->indexes, node.id))
        json_fail(tree->json, at, "two nodes have the id %u", node.id);
    TRY_ALLOC(map_set(&tree->indexes, node.id, tree->nodes.count));
    TRY_ALLOC(vector_push(&tree->nodes, node));
    return json_reader_check(tree->json);
}

struct error *v8_read_node(struct v8_tree *tree, struct span at, const json_t *object, uint32_t id)
{
    const json_t *call = json_object_get(object, "callFrame");
    if (!json_is_string(json_object_get(call ? call : object, "functionName")))
        json_fail(tree->json, at, "a node has no \"functionName\"");
    struct v8_node node = {
        .id = id,
        .location = intern_call(tree->profile, call ? call : object, call != NULL),
        .hits = json_small_number(json_object_get(object, "hitCount")),
    };
    return v8_add_node(tree, at, node);
}

struct error *v8_read_nodes(struct v8_tree *tree, struct span nodes)
{
    struct json_walk walk = json_elements(tree->json, nodes, "\"nodes\"");
    for (struct span element; json_next(tree->json, &walk, &element);) {
        cleanup_json json_t *object = json_read_tree(tree->json, element);
        uint32_t id = json_small_number(json_object_get(object, "id"));
        TRY(v8_read_node(tree, element, object, id));
        const json_t *parent = json_object_get(object, "parent");
        const json_t *children = json_object_get(object, "children");
        if (json_is_number(parent))
            TRY_ALLOC(map_set(&tree->parents, id, json_small_number(parent)));
        for (size_t i = 0; i < json_array_size(children); i++) {
            const json_t *child = json_array_get(children, i);
            if (!json_is_number(child))
                json_fail(tree->json, element, "a node's child is not an id");
            TRY_ALLOC(map_set(&tree->parents, json_small_number(child), id));
        }
    }
    return json_reader_check(tree->json);
}

/* Climbs to the nearest ancestor whose stack is known, and comes down again. */
struct error *v8_find_stack(struct v8_tree *tree, struct span at, uint64_t id, uint32_t *stack)
{
    const size_t most = LIMIT_STACK_DEPTH + 1; /* "(root)" is no frame */
    struct profile *profile = tree->profile;
    struct v8_node known = {0};
    tree->path.count = 0;
    for (const uint64_t *next = &id; next; next = map_find(&tree->parents, *next)) {
        const uint64_t *index = map_find(&tree->indexes, *next);
        tree->lacked_nodes |= !index;
        if (!index && tree->may_lack_nodes)
            known.stack = profile_intern_stack(
                profile, 0, profile_intern_marker(profile, TRUNCATED_NAME, FRAME_MARKER));
        else if (!index)
            json_fail(tree->json, at, "there is no node %" PRIu64, *next);
        else
            known = tree->nodes.items[*index];
        if (!index || known.depth || tree->path.count > most)
            break;
        TRY_ALLOC(vector_push(&tree->path, (uint32_t)*index));
    }
    if (known.depth + tree->path.count > most)
        json_fail(tree->json, at,
                  "the callers of node %" PRIu64 " form a loop or pass the limit of %u", id,
                  LIMIT_STACK_DEPTH);
    TRY(json_reader_check(tree->json));
    for (size_t i = tree->path.count; i--;) {
        struct v8_node *node = &tree->nodes.items[tree->path.items[i]];
        node->depth = known.depth + 1;
        node->stack = node->location ? profile_intern_stack(profile, known.stack, node->location)
                                     : known.stack;
        known = *node;
    }
    *stack = known.stack;
    return NULL;
}

static int compare_ticks(const void *first, const void *second)
{
    const struct v8_tick *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

void v8_sort_ticks(v8_tick_vector *ticks)
{
    vector_sort(ticks, compare_ticks);
}
