#include "render/svg.h"

#include "base/os/thread.h"
#include "base/text.h"
#include "render/assets.h"
#include "render/label.h"
#include "render/picture.h"
#include "render/svg_frames.h"
#include "render/tree_data.h"

#include <math.h>
#include <strings.h>

/* XML parsers refuse very long runs of text. */
enum { DATA_PIECE_BYTES = 1 << 16 };
enum { NODES_FOR_A_THREAD = 10000 };

/* From the top: the header, the rows of frames, the footer. */
struct sheet {
    struct frame_geometry frames;
    uint32_t rows;
    double line, header, footer, height;
};

static void choose_least_widths(struct drawing *drawing, const struct svg_style *style,
                                uint64_t whole)
{
    double full = style->least_is_percent ? 100 : style->width - 2 * SVG_MARGIN;
    double least = ceil(style->least_width * (double)whole / full);
    drawing->least_drawn = least >= 0x1p64 ? UINT64_MAX : MAX((uint64_t)least, 1);
    drawing->least_kept = style->omit_narrow ? drawing->least_drawn : 1;
}

/* Painters remember their choices, so the frames' colours are taken before a thread starts. */
static struct error *survey_frames(const struct drawing *drawing, struct sheet *sheet)
{
    const struct tree *tree = drawing->tree;
    uint32_t node = 0;
    do {
        bool drawn = drawing_shows(drawing, node);
        if (drawn) {
            TRY_ALLOC(vector_push(&sheet->frames.colors, drawing_color(drawing, node)));
            sheet->rows = MAX(sheet->rows, tree->nodes.items[node].depth + 1);
        }
        node = tree_next(tree, node, drawn);
    } while (node);
    return NULL;
}

static void sheet_deinit(struct sheet *sheet)
{
    vector_deinit(&sheet->frames.colors);
}

static struct error *measure_sheet(struct drawing *drawing, const struct svg_style *style,
                                   struct sheet *sheet)
{
    sheet->frames.whole = MAX(style->whole, drawing->widths[0]);
    choose_least_widths(drawing, style, sheet->frames.whole);
    TRY(survey_frames(drawing, sheet));
    sheet->line = ceil(style->font_size * 1.7);
    sheet->header = sheet->line * (style->subtitle ? 3 : 2) + 4;
    sheet->footer = sheet->line * (style->legend ? 2 : 1) + 12;
    double body = (double)sheet->rows * style->frame_height;
    sheet->height = sheet->header + body + sheet->footer;
    sheet->frames.root_y = sheet->header + (style->icicle ? 0 : body - style->frame_height);
    sheet->frames.row_y = style->icicle ? style->frame_height : -(double)style->frame_height;
    return NULL;
}

/* A comment must not hold two dashes in a row. */
static void append_notes(struct buffer *svg, const char *notes)
{
    cleanup_buffer struct buffer text = {0};
    for (const char *at = notes; *at; at++) {
        buffer_append_byte(&text, *at);
        if (at[0] == '-' && at[1] == '-')
            buffer_append_byte(&text, ' ');
    }
    buffer_append_string(svg, "<!-- NOTES: ");
    text_append_xml(svg, buffer_string(&text));
    buffer_append_string(svg, " -->\n");
    svg->failed |= text.failed;
}

static bool is_dark(struct rgb color)
{
    return 2 * color.red + 7 * color.green + color.blue < 1150;
}

static void append_opening(struct buffer *svg, const struct svg_style *style, double height)
{
    buffer_printf(svg,
                  "<?xml version=\"1.0\" encoding=\"%s\"?>\n"
                  "<svg version=\"1.1\" width=\"%u\" height=\"%.0f\" viewBox=\"0 0 %u %.0f\" "
                  "xmlns=\"http://www.w3.org/2000/svg\"%s font-size=\"%g\" font-family=\"",
                  style->encoding ? style->encoding : "UTF-8", style->width, height, style->width,
                  height, style->find_markup ? " xmlns:xlink=\"http://www.w3.org/1999/xlink\"" : "",
                  style->font_size);
    text_append_xml(svg, style->font);
    buffer_printf(svg, "\" color=\"%s\">\n", is_dark(style->background[0]) ? "#eee" : "#24211e");
    if (style->notes)
        append_notes(svg, style->notes);
    buffer_append_string(svg, "<defs><linearGradient id=\"background\" x2=\"0\" y2=\"1\">");
    for (int i = 0; i < 2; i++)
        buffer_printf(svg, "<stop offset=\"%d\" stop-color=\"#%06x\"/>", i,
                      rgb_pack(style->background[i]));
    buffer_append_string(svg, "</linearGradient></defs>\n<style>\n");
    asset_append(svg, ASSET_SVG_STYLE);
    buffer_append_string(
        svg, "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"url(#background)\"/>\n");
}

static void append_text(struct buffer *svg, const char *attributes, double y, const char *text)
{
    buffer_printf(svg, "<text %s y=\"%.0f\">", attributes, y);
    text_append_xml(svg, text);
    buffer_append_string(svg, "</text>\n");
}

/* The header and the footer follow a window that scrolls, and then need a ground of their own. */
static void open_bar(struct buffer *svg, const char *id, double y, double height, struct rgb color)
{
    buffer_printf(svg,
                  "<g id=\"%s\" class=\"bar\"><rect class=\"ground\" y=\"%.0f\" width=\"100%%\" "
                  "height=\"%.0f\" opacity=\"0\" fill=\"",
                  id, y, height);
    svg_append_color(svg, color);
    buffer_append_string(svg, "\"/>\n");
}

static void append_header(struct buffer *svg, const struct svg_style *style,
                          const struct sheet *sheet)
{
    open_bar(svg, "header", 0, sheet->header, style->background[0]);
    append_text(svg, "id=\"title\" x=\"50%\" text-anchor=\"middle\"", sheet->line * 1.4,
                style->title);
    if (style->subtitle)
        append_text(svg, "id=\"subtitle\" x=\"50%\" text-anchor=\"middle\"", sheet->line * 2.4,
                    style->subtitle);
    buffer_append_string(svg, "</g>\n");
}

static void append_legend(struct buffer *svg, const struct drawing *drawing,
                          const struct svg_style *style, double y)
{
    unsigned families = drawing_families(drawing);
    double x = SVG_MARGIN, size = style->font_size, column = size * style->font_width;
    buffer_append_string(svg, "<g id=\"legend\">");
    for (enum color_family family = 0; family < FAMILY_COUNT; family++) {
        if (!(families & 1U << family))
            continue;
        buffer_printf(svg,
                      "<rect x=\"%.0f\" y=\"%.0f\" width=\"%g\" height=\"%g\" rx=\"2\" fill=\"", x,
                      y - size * 0.85, size, size);
        svg_append_color(svg, family_color(family));
        buffer_printf(svg, "\"/><text x=\"%.0f\" y=\"%.0f\">%s</text>", x + size + column, y,
                      family_name(family));
        x += size + column * (double)(label_width(family_name(family)) + 4);
    }
    if (drawing->own_widths)
        buffer_printf(svg, "<text x=\"%.0f\" y=\"%.0f\">%s</text>", x, y, CAPTION_UNION_WIDTHS);
    buffer_append_string(svg, "</g>\n");
}

static void append_footer(struct buffer *svg, const struct drawing *drawing,
                          const struct svg_style *style, const struct sheet *sheet)
{
    double top = sheet->height - sheet->footer;
    open_bar(svg, "footer", top, sheet->footer, style->background[1]);
    append_text(svg, "id=\"details\" x=\"10\"", top + sheet->line, "");
    append_text(svg, "id=\"matched\" x=\"100%\" dx=\"-10\" text-anchor=\"end\"", top + sheet->line,
                "");
    if (style->legend)
        append_legend(svg, drawing, style, top + 2 * sheet->line);
    buffer_append_string(svg, "</g>\n");
}

static void append_settings(struct buffer *json, const struct svg_style *style,
                            const struct sheet *sheet)
{
    data_append_member(json, "nameType", style->name_type);
    if (style->counting.name) {
        buffer_append_string(json, "\"counting\":{");
        data_append_member(json, "name", style->counting.name);
        buffer_printf(json, "\"factor\":%.17g,\"negate\":%s},", style->counting.factor,
                      style->counting.negate ? "true" : "false");
    }
    buffer_printf(json,
                  "\"whole\":%.0f,\"width\":%u,\"height\":%.0f,\"fluid\":%s,\"rows\":%u,"
                  "\"rootY\":%.0f,\"rowY\":%.0f,\"line\":%.0f,\"fontSize\":%g,\"fontWidth\":%g",
                  (double)style->whole, style->width, sheet->height,
                  style->fluid ? "true" : "false", sheet->rows, sheet->frames.root_y,
                  sheet->frames.row_y, sheet->line, style->font_size, style->font_width);
}

/* What the script needs to know. In a large tree, it takes longer to make than the frames do. */
struct script_data {
    const struct drawing *drawing;
    const struct svg_style *style;
    const struct sheet *sheet;
    struct buffer json;
    struct error *error;
};

static void *make_data(void *context)
{
    struct script_data *data = context;
    buffer_append_byte(&data->json, '{');
    data->error = tree_data_append(&data->json, data->drawing, &(struct tree_data_options){0});
    append_settings(&data->json, data->style, data->sheet);
    buffer_append_byte(&data->json, '}');
    return NULL;
}

/* Appends the frames, and gives the data, which another thread makes meanwhile if that pays. */
static struct error *append_frames_and_make_data(struct output *output, struct script_data data,
                                                 struct buffer *json)
{
    pthread_t thread;
    cleanup(error_destroy_pointer) struct error *no_thread = NULL;
    bool aside = data.drawing->tree->nodes.count >= NODES_FOR_A_THREAD && usable_cpu_count() > 1 &&
                 !(no_thread = thread_start("wick-worker", make_data, &data, &thread));
    struct error *error = svg_append_frames(output, data.drawing, data.style, &data.sheet->frames);
    if (aside)
        pthread_join(thread, NULL);
    else
        make_data(&data);
    *json = data.json;
    return error_first(error_first(error, data.error), buffer_check(json));
}

static void append_script(struct output *output, const struct buffer *json,
                          const struct svg_style *style)
{
    struct buffer *svg = &output->buffer;
    for (size_t start = 0, end; start < json->length; start = end) {
        end = MIN(start + DATA_PIECE_BYTES, json->length);
        while (end < json->length && (json->data[end] & 0xc0) == 0x80)
            end++;
        buffer_append_string(svg, "<metadata>");
        buffer_append(svg, json->data + start, end - start);
        buffer_append_string(svg, "</metadata>\n");
        svg_spill(output, style);
    }
    buffer_append_string(svg, "<script><![CDATA[\n");
    asset_append(svg, ASSET_SVG_SCRIPT);
    buffer_append_string(svg, "]]></script>\n");
}

/* Under any encoding but UTF-8, all from START on becomes ASCII, with character references. */
static struct error *finish(struct buffer *svg, size_t start, const struct svg_style *style)
{
    buffer_append_string(svg, "</svg>\n");
    TRY(buffer_check(svg));
    if (!style->encoding || strcasecmp(style->encoding, "UTF-8") == 0)
        return NULL;
    cleanup_buffer struct buffer ascii = {0};
    for (size_t at = start; at < svg->length;) {
        uint32_t character;
        at += text_decode(svg->data + at, svg->length - at, &character);
        if (character < 0x80)
            buffer_append_byte(&ascii, (int)character);
        else
            buffer_printf(&ascii, "&#%u;", character);
    }
    TRY(buffer_check(&ascii));
    svg->length = start;
    buffer_append(svg, ascii.data, ascii.length);
    return buffer_check(svg);
}

struct error *write_styled_svg(struct drawing *drawing, const struct svg_style *style,
                               struct output *output)
{
    struct buffer *svg = &output->buffer;
    size_t start = svg->length;
    cleanup(sheet_deinit) struct sheet sheet = {0};
    cleanup_buffer struct buffer json = {0};
    TRY(measure_sheet(drawing, style, &sheet));
    append_opening(svg, style, sheet.height);
    TRY(append_frames_and_make_data(output, (struct script_data){drawing, style, &sheet}, &json));
    append_header(svg, style, &sheet);
    append_footer(svg, drawing, style, &sheet);
    append_script(output, &json, style);
    return finish(svg, start, style);
}

struct error *write_message_svg(const char *message, const struct svg_style *style,
                                struct output *output)
{
    struct buffer *svg = &output->buffer;
    size_t start = svg->length;
    append_opening(svg, style, ceil(style->font_size * 5));
    append_text(svg, "x=\"10\" fill=\"currentColor\"", style->font_size * 3, message);
    return finish(svg, start, style);
}

struct error *write_svg(const struct tree *tree, const struct picture_options *options,
                        struct output *output)
{
    cleanup_buffer struct buffer subtitle = {0};
    caption_append_subtitle(&subtitle, options);
    if (subtitle.length)
        buffer_append_string(&subtitle, " · ");
    caption_append_summary(&subtitle, tree);
    struct svg_style style = {
        .title = caption_title(options, tree->old_total),
        .subtitle = buffer_string(&subtitle),
        .name_type = "",
        .font = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
        .font_size = 11,
        .font_width = 0.61,
        .width = 1200,
        .frame_height = 18,
        .background = {{255, 254, 252}, {250, 246, 240}},
        .icicle = options->icicle,
        .fluid = true,
        .legend = true,
        .least_width = 0.25,
    };
    TRY(buffer_check(&subtitle));
    cleanup(drawing_deinit) struct drawing drawing = {0};
    TRY(drawing_init(&drawing, tree, true));
    return write_styled_svg(&drawing, &style, output);
}
