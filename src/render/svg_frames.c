#include "render/svg_frames.h"

#include "base/text.h"
#include "render/label.h"

enum { LABEL_INDENT = 3, SHORTEST_LABEL = 3 };

struct frame_writer {
    struct output *output;
    struct buffer *svg; /* the output's */
    const struct drawing *drawing;
    const struct svg_style *style;
    const struct frame_geometry *geometry;
    size_t frames; /* written so far */
    double pixels; /* for each unit of weight */

    struct escaped_name {
        size_t start, end;
    } * escaped; /* by function, in `names`; empty until it is needed */
    struct buffer names, name, text;
    struct buffer amounts; /* escaped, of the last frame */
    uint32_t last_node;

    /* Neighbours that are each too thin to draw show as one strip, lest they pass for self time. */
    struct buffer strips;
    uint64_t strip_start, strip_end;
    uint32_t strip_depth;
};

void svg_spill(struct output *output, const struct svg_style *style)
{
    if (!style->encoding)
        output_spill(output);
}

void svg_append_color(struct buffer *svg, struct rgb color)
{
    buffer_append_string(svg, "rgb(");
    buffer_append_decimal(svg, color.red);
    buffer_append_byte(svg, ',');
    buffer_append_decimal(svg, color.green);
    buffer_append_byte(svg, ',');
    buffer_append_decimal(svg, color.blue);
    buffer_append_byte(svg, ')');
}

static inline void append_after(struct buffer *svg, const char *before, double value)
{
    buffer_append_string(svg, before);
    append_coordinate(svg, value);
}

static double row_top(const struct frame_writer *writer, uint32_t depth)
{
    return writer->geometry->root_y + writer->geometry->row_y * depth;
}

static double frame_height(const struct svg_style *style)
{
    return MAX(style->frame_height - 1, 1);
}

static void append_tooltip(struct frame_writer *writer, uint32_t node)
{
    const struct tree *tree = writer->drawing->tree;
    uint32_t function = tree->nodes.items[node].function;
    struct escaped_name *name = &writer->escaped[function];
    if (name->start == name->end) {
        name->start = writer->names.length;
        text_append_xml(&writer->names, drawing_name(writer->drawing, function, &writer->name));
        name->end = writer->names.length;
    }
    buffer_append(writer->svg, buffer_string(&writer->names) + name->start,
                  name->end - name->start);

    bool same_as_last = writer->last_node && tree->total[node] == tree->total[writer->last_node] &&
                        !tree->old_total && !tree->waiting;
    if (!same_as_last) {
        buffer_clear(&writer->text);
        buffer_clear(&writer->amounts);
        caption_append_amounts(&writer->text, tree, node, writer->geometry->whole,
                               &writer->style->counting);
        text_append_xml(&writer->amounts, buffer_string(&writer->text));
    }
    writer->last_node = node;
    buffer_append(writer->svg, writer->amounts.data, writer->amounts.length);
}

static void append_label(struct frame_writer *writer, uint32_t node, double x, double width)
{
    const struct svg_style *style = writer->style;
    const struct tree *tree = writer->drawing->tree;
    double columns = (width - LABEL_INDENT - 1) / (style->font_size * style->font_width);
    if (columns < SHORTEST_LABEL) {
        buffer_append_string(writer->svg, "<text/>");
        return;
    }
    buffer_clear(&writer->text);
    label_append(&writer->text,
                 drawing_name(writer->drawing, tree->nodes.items[node].function, &writer->name),
                 (size_t)columns, false);
    append_after(writer->svg, "<text x=\"", x + LABEL_INDENT);
    append_after(writer->svg, "\" y=\"",
                 row_top(writer, tree->nodes.items[node].depth) + frame_height(style) / 2 +
                     style->font_size * 0.35);
    bool gone = tree->old_total && !tree->total[node];
    buffer_append_string(writer->svg, gone ? "\" class=\"gone\">" : "\">");
    text_append_xml(writer->svg, buffer_string(&writer->text));
    buffer_append_string(writer->svg, "</text>");
}

static void append_frame(struct frame_writer *writer, uint32_t node, uint64_t start)
{
    struct buffer *svg = writer->svg;
    const struct drawing *drawing = writer->drawing;
    const struct frame_markup *markup = NULL;
    if (writer->style->find_markup)
        markup = writer->style->find_markup(writer->style->markup_context,
                                            node ? tree_function(drawing->tree, node)->name : "");
    buffer_append_string(svg, markup ? markup->opening : "<g>");
    buffer_append_string(svg, "<title>");
    if (markup && markup->title)
        buffer_append_string(svg, markup->title);
    else
        append_tooltip(writer, node);

    double x = SVG_MARGIN + (double)start * writer->pixels;
    double width = node ? (double)drawing->widths[node] * writer->pixels
                        : writer->style->width - 2 * SVG_MARGIN;
    append_after(svg, "</title><rect x=\"", x);
    append_after(svg, "\" y=\"", row_top(writer, drawing->tree->nodes.items[node].depth));
    append_after(svg, "\" width=\"", width);
    append_after(svg, "\" height=\"", frame_height(writer->style));
    buffer_append_string(svg, "\" fill=\"");
    svg_append_color(svg, writer->geometry->colors.items[writer->frames++]);
    buffer_append_string(svg, "\"/>");
    append_label(writer, node, x, width);
    buffer_append_string(svg, markup ? markup->closing : "</g>");
    buffer_append_byte(svg, '\n');
    svg_spill(writer->output, writer->style);
}

static void end_strip(struct frame_writer *writer)
{
    double width = (double)(writer->strip_end - writer->strip_start) * writer->pixels;
    if (width < 1)
        return;
    append_after(&writer->strips, "M", SVG_MARGIN + (double)writer->strip_start * writer->pixels);
    append_after(&writer->strips, " ",
                 row_top(writer, writer->strip_depth) + frame_height(writer->style) / 2);
    append_after(&writer->strips, "h", width);
}

static void add_to_strip(struct frame_writer *writer, uint32_t depth, uint64_t start, uint64_t end)
{
    if (depth != writer->strip_depth || start != writer->strip_end) {
        end_strip(writer);
        writer->strip_depth = depth;
        writer->strip_start = start;
    }
    writer->strip_end = end;
}

/* NEXT holds, by depth, where the next frame starts. */
static void append_all(struct frame_writer *writer, uint64_t *next)
{
    const struct drawing *drawing = writer->drawing;
    const struct tree *tree = drawing->tree;
    buffer_append_string(writer->svg, "<g id=\"frames\">\n");
    uint32_t node = 0;
    do {
        uint32_t depth = tree->nodes.items[node].depth;
        uint64_t start = next[depth] + drawing_gap(drawing, node);
        next[depth] = start + drawing->widths[node];
        next[depth + 1] = start;
        bool drawn = drawing_shows(drawing, node);
        if (drawn)
            append_frame(writer, node, start);
        else if (!writer->style->omit_narrow)
            add_to_strip(writer, depth, start, next[depth]);
        node = tree_next(tree, node, drawn);
    } while (node);
    end_strip(writer);
    append_after(writer->svg, "</g>\n<g id=\"strips\" stroke-width=\"",
                 frame_height(writer->style));
    buffer_printf(writer->svg, "\"><path id=\"thin\" d=\"%s\"/><path id=\"thin-matches\"/></g>\n",
                  buffer_string(&writer->strips));
}

struct error *svg_append_frames(struct output *output, const struct drawing *drawing,
                                const struct svg_style *style,
                                const struct frame_geometry *geometry)
{
    const struct tree *tree = drawing->tree;
    struct buffer *svg = &output->buffer;
    cleanup_free uint64_t *next = calloc((size_t)tree->max_depth + 2, sizeof(*next));
    cleanup_free struct escaped_name *escaped = calloc(tree->functions.count, sizeof(*escaped));
    TRY_ALLOC(next && escaped);
    struct frame_writer writer = {output, svg, drawing, style, geometry, .escaped = escaped};
    writer.pixels = (style->width - 2 * SVG_MARGIN) / (double)MAX(geometry->whole, 1);
    append_all(&writer, next);

    struct buffer *buffers[] = {&writer.names, &writer.name, &writer.text, &writer.amounts,
                                &writer.strips};
    for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
        svg->failed |= buffers[i]->failed;
        buffer_deinit(buffers[i]);
    }
    return buffer_check(svg);
}
