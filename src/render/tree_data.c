#include "render/tree_data.h"

#include "base/text.h"

/*
 * Nodes are written depth first. Each starts with these bits, which say what follows, and above
 * them how many levels the walk climbed before it. A function mostly calls what it called last time
 * and keeps its colour, so most nodes take one character.
 */
enum {
    HAS_FUNCTION = 1,
    HAS_COLOR = 2,
    HAS_WEIGHTS = 4,
    HAS_GAP = 8,
    IS_DRAWN = 16,
    IS_SIGNIFICANT = 32,
    CLIMB_UNIT = 64,
};

enum { NUMBER_BYTES = 13, NUMBERS_IN_NODE = 7 };

struct function_state {
    uint32_t place_plus_one, color, last_callee;
};

struct encoder {
    const struct drawing *drawing;
    const struct tree_data_options *options;
    struct buffer *json;
    struct function_state *states;
    u32_vector functions; /* those in use, by index */
    uint32_t count, next_depth;
    bool left_out;
};

struct weights {
    uint64_t self, old_self, waiting;
};

/* Gives the end of the digits, of which there are at most NUMBER_BYTES. */
static inline char *put_number(char *at, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        *at++ = digits[32 | (number & 31)];
    *at++ = digits[number];
    return at;
}

void data_append_number(struct buffer *json, uint64_t number)
{
    if (buffer_reserve(json, NUMBER_BYTES))
        json->length = (size_t)(put_number(json->data + json->length, number) - json->data);
}

void data_append_member(struct buffer *json, const char *key, const char *text)
{
    buffer_printf(json, "\"%s\":", key);
    text_append_json(json, text);
    buffer_append_byte(json, ',');
}

/* The weight of children that are left out stays with their parent. */
static struct weights own_weights(const struct drawing *drawing, uint32_t node)
{
    const struct tree *tree = drawing->tree;
    if (drawing->least_kept == 1 && !tree->waiting && !tree->old_total)
        return (struct weights){.self = tree->self[node]};
    struct weights own = {tree->total[node], tree->old_total ? tree->old_total[node] : 0,
                          tree->waiting ? tree->waiting[node] : 0};
    for (uint32_t child = tree->nodes.items[node].first_child; child;
         child = tree->nodes.items[child].next_sibling) {
        if (drawing->widths[child] < drawing->least_kept)
            continue;
        own.self -= tree->total[child];
        own.old_self -= tree->old_total ? tree->old_total[child] : 0;
        own.waiting -= tree->waiting ? tree->waiting[child] : 0;
    }
    return own;
}

static char *put_weights(char *at, const struct tree *tree, const struct weights *own)
{
    at = put_number(at, own->self);
    if (tree->old_total)
        at = put_number(at, own->old_self);
    return tree->waiting ? put_number(at, own->waiting) : at;
}

static void append_node(struct encoder *encoder, uint32_t id, uint64_t gap)
{
    const struct drawing *drawing = encoder->drawing;
    const struct tree *tree = drawing->tree;
    const struct node *node = &tree->nodes.items[id];
    struct function_state *state = &encoder->states[node->function];
    struct function_state *caller = &encoder->states[tree->nodes.items[node->parent].function];
    if (!state->place_plus_one) {
        encoder->functions.items[encoder->functions.count++] = node->function;
        state->place_plus_one = (uint32_t)encoder->functions.count;
    }
    uint32_t color = rgb_pack(drawing_color(drawing, id));
    struct weights own = own_weights(drawing, id);

    uint64_t head = (uint64_t)(encoder->next_depth - node->depth) * CLIMB_UNIT;
    head |= node->function != caller->last_callee ? HAS_FUNCTION : 0;
    head |= color != state->color ? HAS_COLOR : 0;
    head |= own.self || own.old_self ? HAS_WEIGHTS : 0;
    head |= gap ? HAS_GAP : 0;
    head |= drawing_shows(drawing, id) ? IS_DRAWN : 0;
    head |= node->flags & NODE_SIGNIFICANT ? IS_SIGNIFICANT : 0;
    struct buffer *json = encoder->json;
    if (!buffer_reserve(json, (size_t)NUMBERS_IN_NODE * NUMBER_BYTES))
        return;
    char *at = put_number(json->data + json->length, head);
    at = head & HAS_FUNCTION ? put_number(at, state->place_plus_one - 1) : at;
    at = head & HAS_COLOR ? put_number(at, color) : at;
    at = head & HAS_WEIGHTS ? put_weights(at, tree, &own) : at;
    at = head & HAS_GAP ? put_number(at, gap) : at;
    json->length = (size_t)(at - json->data);

    caller->last_callee = node->function;
    state->color = color;
    encoder->next_depth = node->depth + 1;
    if (encoder->options->data_indexes)
        encoder->options->data_indexes[id] = encoder->count;
    encoder->count++;
}

static void append_nodes(struct encoder *encoder)
{
    const struct drawing *drawing = encoder->drawing;
    const struct tree *tree = drawing->tree;
    buffer_append_string(encoder->json, "\"nodes\":\"");
    uint64_t gap = 0;
    uint32_t node = 0;
    do {
        bool kept = node == 0 || drawing->widths[node] >= drawing->least_kept;
        gap += drawing_gap(drawing, node);
        if (kept)
            append_node(encoder, node, gap);
        else
            encoder->left_out |= drawing->widths[node] > 0;
        gap = !kept && tree->nodes.items[node].next_sibling ? gap + drawing->widths[node] : 0;
        node = tree_next(tree, node, kept);
    } while (node);
    buffer_printf(encoder->json, "\",\"count\":%u,\"partial\":%s,", encoder->count,
                  encoder->left_out ? "true" : "false");
}

void data_end_array(struct buffer *json)
{
    if (json->length && json->data[json->length - 1] == ',')
        json->length--;
    buffer_append_string(json, "],");
}

static void append_names(struct encoder *encoder)
{
    cleanup_buffer struct buffer scratch = {0};
    buffer_append_string(encoder->json, "\"names\":[");
    vector_for_each (function, &encoder->functions) {
        text_append_json(encoder->json, drawing_name(encoder->drawing, *function, &scratch));
        buffer_append_byte(encoder->json, ',');
    }
    data_end_array(encoder->json);
    encoder->json->failed |= scratch.failed;
}

static uint32_t activity_color(const struct function *function, enum activity activity)
{
    return rgb_pack(family_shade(function_family(function, false, activity), function->name));
}

static void append_details(struct encoder *encoder)
{
    struct buffer *json = encoder->json;
    const bool *significant = encoder->options->significant;
    buffer_append_string(json, "\"details\":[");
    vector_for_each (id, &encoder->functions) {
        const struct function *function = &encoder->drawing->tree->functions.items[*id];
        buffer_append_byte(json, '[');
        text_append_json(json, function->module);
        buffer_append_byte(json, ',');
        text_append_json(json, function->file);
        buffer_printf(json, ",%u,%d,%d,%u,%u],", function->line,
                      *id == 0 || function->kind == FRAME_GROUP, significant && significant[*id],
                      activity_color(function, ACTIVITY_RUNNING),
                      activity_color(function, ACTIVITY_WAITING));
    }
    data_end_array(json);
}

struct error *tree_data_append(struct buffer *json, const struct drawing *drawing,
                               const struct tree_data_options *options)
{
    const struct tree *tree = drawing->tree;
    cleanup_free struct function_state *states = calloc(tree->functions.count, sizeof(*states));
    cleanup_free uint32_t *functions = calloc(tree->functions.count, sizeof(*functions));
    TRY_ALLOC(states && functions);
    for (size_t node = 0; options->data_indexes && node < tree->nodes.count; node++)
        options->data_indexes[node] = NOT_IN_DATA;

    struct encoder encoder = {drawing, options, json, states, .functions.items = functions};
    append_nodes(&encoder);
    append_names(&encoder);
    if (options->details)
        append_details(&encoder);
    data_append_member(json, "unit", tree->unit);
    buffer_printf(json, "\"scale\":%u,\"differential\":%s,\"vanished\":%s,\"waits\":%s,",
                  tree->scale, tree->old_total ? "true" : "false",
                  drawing->own_widths ? "true" : "false", tree->waiting ? "true" : "false");
    buffer_printf(json, "\"leavesFirst\":%s,", tree->reversed ? "true" : "false");
    return buffer_check(json);
}
