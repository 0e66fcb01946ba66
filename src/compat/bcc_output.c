#include "compat/bcc_output.h"

#include "base/text.h"
#include "query/view.h"

#include <inttypes.h>

struct row {
    uint32_t thread; /* one of those with this name and pid */
    uint32_t node;
    uint64_t count;
};

struct writer {
    const struct profile *profile;
    const struct bcc_style *style;
    struct buffer *out;
    struct view *view;
    struct map tasks, counts;
    VECTOR(struct row) rows;
    u32_vector path; /* leaf first */
};

static void writer_deinit(struct writer *writer)
{
    view_destroy(writer->view);
    map_deinit(&writer->tasks);
    map_deinit(&writer->counts);
    vector_deinit(&writer->rows);
    vector_deinit(&writer->path);
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    if (left->count != right->count)
        return COMPARE(left->count, right->count);
    return COMPARE(pack_pair(left->thread, left->node), pack_pair(right->thread, right->node));
}

static struct error *count_rows(struct writer *writer)
{
    const struct event *event = writer->view->event;
    for (size_t i = 0; i < event->count; i++) {
        const struct thread *thread = &writer->profile->threads.items[event->threads[i]];
        uint64_t *task = map_insert(&writer->tasks, pack_pair(thread->name, thread->pid));
        TRY_ALLOC(task);
        *task = *task ? *task : event->threads[i];
        uint32_t node = event->stacks[i] ? writer->view->sample_nodes[i] : 0;
        uint64_t *count = map_insert(&writer->counts, pack_pair((uint32_t)*task, node));
        TRY_ALLOC(count);
        ++*count;
    }
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&writer->counts, &position));)
        TRY_ALLOC(vector_push(&writer->rows, (struct row){(uint32_t)(slot->key >> 32),
                                                          (uint32_t)slot->key, slot->value}));
    vector_sort(&writer->rows, compare_rows);
    return NULL;
}

static void append_name(struct writer *writer, const char *name)
{
    struct buffer *out = writer->out;
    size_t start = out->length;
    text_append_printable(out, name);
    for (size_t i = start; writer->style->folded && i < out->length; i++)
        out->data[i] = (char)folded_character(out->data[i]);
}

static bool is_kernel(const struct writer *writer, size_t index)
{
    return tree_function(writer->view->tree, writer->path.items[index])->kind == FRAME_KERNEL;
}

/* Whether the delimiter goes between this frame and its caller. */
static bool enters_kernel(const struct writer *writer, size_t index)
{
    return writer->style->delimited && index + 1 < writer->path.count && is_kernel(writer, index) &&
           !is_kernel(writer, index + 1);
}

static void append_frame(struct writer *writer, size_t index)
{
    append_name(writer, tree_function(writer->view->tree, writer->path.items[index])->name);
    if (writer->style->annotated && is_kernel(writer, index))
        buffer_append_string(writer->out, "_[k]");
}

static void append_folded(struct writer *writer, const struct thread *thread, uint64_t count)
{
    append_name(writer, profile_string(writer->profile, thread->name));
    for (size_t i = writer->path.count; i--;) {
        buffer_append_string(writer->out, enters_kernel(writer, i) ? ";-;" : ";");
        append_frame(writer, i);
    }
    buffer_printf(writer->out, " %" PRIu64 "\n", count);
}

static void append_lines(struct writer *writer, const struct thread *thread, uint64_t count)
{
    for (size_t i = 0; i < writer->path.count; i++) {
        buffer_append_string(writer->out, "    ");
        append_frame(writer, i);
        buffer_append_string(writer->out, enters_kernel(writer, i) ? "\n    --\n" : "\n");
    }
    buffer_printf(writer->out, "    %-16s ", "-");
    append_name(writer, profile_string(writer->profile, thread->name));
    buffer_printf(writer->out, " (%u)\n        %" PRIu64 "\n\n", thread->pid, count);
}

struct error *write_bcc_stacks(const struct profile *profile, const struct bcc_style *style,
                               struct output *output)
{
    cleanup(writer_deinit) struct writer writer = {profile, style, &output->buffer};
    struct view_options options = {.group = GROUP_ALL, .no_inline = true};
    TRY(view_create(profile, &options, &writer.view));
    TRY(count_rows(&writer));
    const struct node *nodes = writer.view->tree->nodes.items;
    vector_for_each (row, &writer.rows) {
        writer.path.count = 0;
        for (uint32_t node = row->node; node; node = nodes[node].parent)
            TRY_ALLOC(vector_push(&writer.path, node));
        (style->folded ? append_folded
                       : append_lines)(&writer, &profile->threads.items[row->thread], row->count);
        output_spill(output);
    }
    return NULL;
}
