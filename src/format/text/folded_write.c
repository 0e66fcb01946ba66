/* Writes folded stacks in bytewise order, by walking the tree with each node's children sorted. */
#include "base/text.h"
#include "format/export.h"
#include "format/text/folded_line.h"
#include "query/options.h"

/*
 * A node stands for two things that sort apart: its own line, whose key ends with the name, and the
 * lines below it, whose keys go on with ";". Siblings such as "f.cold" fall between the two.
 */
struct entry {
    const char *name;
    uint32_t node;
    bool below;
};

struct writer {
    const struct tree *tree;
    struct output *output;
    VECTOR(struct entry) pending; /* the next one last */
    const char **names;           /* by function, as they are written */
    uint32_t *lengths;
    size_t *prefix_lengths; /* by depth */
    struct buffer prefix;
    struct arena arena;
    const char *before_weight;
};

static void writer_deinit(struct writer *writer)
{
    vector_deinit(&writer->pending);
    free(writer->names);
    free(writer->lengths);
    free(writer->prefix_lengths);
    buffer_deinit(&writer->prefix);
    arena_deinit(&writer->arena);
}

static int compare_backwards(const void *a, const void *b)
{
    const struct entry *left = b, *right = a;
    const uint8_t *first = (const uint8_t *)left->name, *second = (const uint8_t *)right->name;
    for (; *first && *first == *second; first++)
        second++;
    int first_byte = *first || !left->below ? *first : ';';
    int second_byte = *second || !right->below ? *second : ';';
    return COMPARE(first_byte, second_byte);
}

static struct error *prepare_names(struct writer *writer)
{
    const struct tree *tree = writer->tree;
    bool terminal = isatty(writer->output->fd);
    cleanup_buffer struct buffer clean = {0};
    TRY_ALLOC(writer->names = calloc(tree->functions.count, sizeof(*writer->names)));
    TRY_ALLOC(writer->lengths = calloc(tree->functions.count, sizeof(*writer->lengths)));
    for (size_t i = 0; i < tree->functions.count; i++) {
        const char *name = tree->functions.items[i].name;
        if (terminal || strpbrk(name, ";\n")) {
            buffer_clear(&clean);
            if (terminal)
                text_append_printable(&clean, name);
            else
                buffer_append_string(&clean, name);
            for (size_t at = 0; at < clean.length; at++)
                clean.data[at] = (char)folded_character(clean.data[at]);
            TRY_ALLOC(name = arena_copy_text(&writer->arena, clean.data, clean.length));
        }
        writer->names[i] = name;
        writer->lengths[i] = (uint32_t)strlen(name);
    }
    return buffer_check(&clean);
}

/* Whether every leaf's name ends in a number that, going by the callers' names, is a weight. */
static bool looks_like_two_columns(const struct writer *writer)
{
    const struct tree *tree = writer->tree;
    bool plain_caller = false;
    for (size_t id = 1; id < tree->nodes.count; id++) {
        bool numbered =
            folded_count_numbers(span_of(writer->names[tree->nodes.items[id].function]), 1);
        if (tree->self[id] && !numbered)
            return false;
        plain_caller |= tree->total[id] && !numbered;
    }
    return plain_caller;
}

static struct error *queue_children(struct writer *writer, uint32_t parent)
{
    const struct tree *tree = writer->tree;
    size_t first = writer->pending.count;
    for (uint32_t node = tree->nodes.items[parent].first_child; node;
         node = tree->nodes.items[node].next_sibling) {
        const char *name = writer->names[tree->nodes.items[node].function];
        uint64_t old_self = tree->old_self ? tree->old_self[node] : 0;
        uint64_t old_total = tree->old_total ? tree->old_total[node] : 0;
        if (tree->total[node] > tree->self[node] || old_total > old_self)
            TRY_ALLOC(vector_push(&writer->pending, (struct entry){name, node, true}));
        if (tree->self[node] || old_self)
            TRY_ALLOC(vector_push(&writer->pending, (struct entry){name, node, false}));
    }
    if (writer->pending.count > first)
        sort_array(writer->pending.items + first, writer->pending.count - first,
                   sizeof(struct entry), compare_backwards);
    return NULL;
}

static void write_line(struct writer *writer, uint32_t node)
{
    const struct tree *tree = writer->tree;
    struct buffer *out = &writer->output->buffer;
    size_t start = out->length;
    buffer_append(out, writer->prefix.data, writer->prefix.length);
    buffer_append_string(out, writer->before_weight);
    if (tree->old_self) {
        decimal_append(out, tree->old_self[node], tree->scale);
        buffer_append_byte(out, ' ');
    }
    decimal_append(out, tree->self[node], tree->scale);
    if (!out->failed && out->data[start] == '#' &&
        folded_is_comment(span_over(out->data + start, out->length - start)) &&
        buffer_reserve(out, 1)) {
        memmove(out->data + start + 1, out->data + start, out->length++ - start);
        out->data[start] = ' ';
    }
    buffer_append_byte(out, '\n');
    output_spill(writer->output);
}

struct error *write_folded(const struct tree *tree, struct output *output)
{
    cleanup(writer_deinit) struct writer writer = {tree, output};
    TRY_ALLOC(writer.prefix_lengths = calloc(tree->max_depth + 2, sizeof(size_t)));
    TRY(prepare_names(&writer));
    writer.before_weight = !tree->old_self && looks_like_two_columns(&writer) ? "  " : " ";
    TRY(queue_children(&writer, 0));
    while (writer.pending.count && !output->failure) {
        struct entry entry = writer.pending.items[--writer.pending.count];
        const struct node *node = &tree->nodes.items[entry.node];
        writer.prefix.length = writer.prefix_lengths[node->depth];
        buffer_append(&writer.prefix, entry.name, writer.lengths[node->function]);
        if (entry.below) {
            buffer_append_byte(&writer.prefix, ';');
            writer.prefix_lengths[node->depth + 1] = writer.prefix.length;
            TRY(queue_children(&writer, entry.node));
        } else {
            write_line(&writer, entry.node);
        }
    }
    return buffer_check(&writer.prefix);
}
