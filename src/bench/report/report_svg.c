#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"

#include <math.h>

enum {
    WIDTH = 1000,
    MARGIN = 20,
    PLOT_LEFT = 100,
    PLOT_WIDTH = WIDTH - PLOT_LEFT - MARGIN,
    PLOT_TOP = 50,
    PLOT_HEIGHT = 220,
    LABELS_HEIGHT = 70, /* for the commits' ids, under the plot */
    LINE_HEIGHT = 20,
    LABEL_SPACING = 18,
    GRID_LINES = 4,
};

/* Orange and blue, which colour-blind readers tell apart. */
#define STYLE                                                                                      \
    "<style>text{font:13px sans-serif;fill:#222}.title{font-size:16px;font-weight:bold}"           \
    ".id{font:11px monospace}.grid{stroke:#ddd}.range{stroke:#999}"                                \
    ".trend{fill:none;stroke:#555;stroke-width:1.5}circle{fill:#555}"                              \
    ".mark{text-anchor:middle;font-weight:bold;stroke:#fff;stroke-width:3;paint-order:stroke}"     \
    ".slower{fill:#d55e00}.faster{fill:#0072b2}.excused{fill:#777}</style>\n"

struct chart {
    const revision_vector *commits;
    const struct finding *finding;
    double highest;
};

static double x_of(const struct chart *chart, size_t commit)
{
    return PLOT_LEFT + ((double)commit + 0.5) * PLOT_WIDTH / (double)chart->commits->count;
}

static double y_of(const struct chart *chart, double cost)
{
    return PLOT_TOP + PLOT_HEIGHT * (1 - MIN(cost / chart->highest, 1));
}

static size_t height_of(const struct bench_results *results, const struct finding *finding)
{
    size_t lines = 1;
    for (size_t i = 0; i < results->commits.count; i++)
        lines += finding->points[i].step ? 2 : 0;
    return PLOT_TOP + PLOT_HEIGHT + LABELS_HEIGHT + lines * LINE_HEIGHT;
}

/* A round top for the axis, which starts at zero so that heights compare truly. */
static double top_of_axis(const revision_vector *commits, const struct finding *finding)
{
    double highest = 1;
    for (size_t i = 0; i < commits->count; i++)
        highest = MAX(highest, finding->points[i].cost.median * 1.12);
    double step = pow(10, floor(log10(highest / GRID_LINES))) / 2;
    return ceil(highest / GRID_LINES / step) * step * GRID_LINES;
}

static void draw_axes(struct buffer *text, const struct chart *chart)
{
    buffer_printf(text, "<text class=\"title\" x=\"%d\" y=\"28\">", MARGIN);
    text_append_xml(text, chart->finding->name);
    buffer_printf(text, ": %s by commit</text>\n", metric_words(chart->finding->metric)->title);
    for (int line = 0; line <= GRID_LINES; line++) {
        double cost = chart->highest * line / GRID_LINES, y = y_of(chart, cost);
        buffer_printf(text,
                      "<path class=\"grid\" d=\"M%d %.1fh%d\"/>"
                      "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                      PLOT_LEFT, y, PLOT_WIDTH, PLOT_LEFT - 8, y + 4,
                      format_metric(chart->finding->metric, cost).text);
    }
    size_t every = 1 + chart->commits->count * LABEL_SPACING / PLOT_WIDTH;
    for (size_t i = 0; i < chart->commits->count; i += every)
        buffer_printf(text,
                      "<text class=\"id\" text-anchor=\"end\" "
                      "transform=\"translate(%.1f %d) rotate(-45)\">%s</text>\n",
                      x_of(chart, i) + 4, PLOT_TOP + PLOT_HEIGHT + 14,
                      chart->commits->items[i].label);
}

static void draw_point(struct buffer *text, const struct chart *chart, size_t commit)
{
    const struct point *point = &chart->finding->points[commit];
    enum metric metric = chart->finding->metric;
    double x = x_of(chart, commit), y = y_of(chart, point->cost.median);
    const char *excuse = point_excuse(point);
    buffer_printf(text, "<g><title>%s ", chart->commits->items[commit].label);
    text_append_xml(text, chart->commits->items[commit].subject);
    buffer_printf(text, ": %s</title>",
                  excuse ? excuse : format_metric(metric, point->cost.median).text);
    if (excuse) {
        buffer_printf(text,
                      "<text class=\"excused\" transform=\"translate(%.1f %.1f) rotate(-90)\">"
                      "× %s</text></g>\n",
                      x + 4, y - 2, excuse);
        return;
    }
    const char *kind = point->step ? verdict_name(point->comparison.verdict) : "level";
    buffer_printf(text,
                  "<path class=\"range\" d=\"M%.1f %.1fV%.1f\"/>"
                  "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%d\"/>",
                  x, y_of(chart, point->cost.low), y_of(chart, point->cost.high), kind, x, y,
                  point->step ? 6 : 3);
    if (point->step || point_is_doubtful(point, chart->finding))
        buffer_printf(
            text, "<text class=\"%s mark\" x=\"%.1f\" y=\"%.1f\">%s</text>", kind, x, y - 11,
            point->step ? format_change(point->comparison.ratios[metric].median).text : "?");
    buffer_append_string(text, "</g>\n");
}

static void sum_up(struct buffer *text, const struct chart *chart, int y)
{
    const struct finding *finding = chart->finding;
    cleanup_buffer struct buffer line = {0};
    bool doubts = false;
    for (size_t i = 0; i < chart->commits->count; i++)
        doubts |= point_is_doubtful(&finding->points[i], finding);
    buffer_append_string(&line, "Over the range: ");
    if (finding->problem)
        buffer_append_string(&line, finding->problem);
    else
        append_conclusion(&line, finding);
    buffer_append_string(&line, doubts ? ". A ? marks what may be a step." : ".");
    buffer_printf(text, "<text x=\"%d\" y=\"%d\">", MARGIN, y);
    text_append_xml(text, buffer_string(&line));
    buffer_append_string(text, "</text>\n");
}

static void list_steps(struct buffer *text, const struct chart *chart)
{
    int y = PLOT_TOP + PLOT_HEIGHT + LABELS_HEIGHT + LINE_HEIGHT / 2;
    for (size_t i = 0; i < chart->commits->count; i++) {
        const struct point *point = &chart->finding->points[i];
        if (!point->step)
            continue;
        buffer_printf(text, "<text class=\"%s\" x=\"%d\" y=\"%d\">%s, %s: ",
                      verdict_name(point->comparison.verdict), MARGIN, y,
                      chart->commits->items[i].label,
                      format_verdict(&point->comparison, chart->finding->metric).text);
        text_append_xml(text, chart->commits->items[i].subject);
        buffer_append_string(text, "</text>\n");
        const struct diff *diff = point->attribution.diff;
        const struct diff_function *cause = responsible_function(diff, point->comparison.verdict);
        if (cause) {
            cleanup_buffer struct buffer line = {0};
            buffer_printf(&line, "%s: ", function_name(diff, cause));
            append_function_change(&line, diff, cause, false);
            buffer_printf(text, "<text x=\"%d\" y=\"%d\">", 2 * MARGIN, y + LINE_HEIGHT);
            text_append_xml(text, buffer_string(&line));
            buffer_append_string(text, "</text>\n");
        }
        y += 2 * LINE_HEIGHT;
    }
    sum_up(text, chart, y);
}

static void draw_chart(struct buffer *text, const struct chart *chart)
{
    draw_axes(text, chart);
    buffer_append_string(text, "<polyline class=\"trend\" points=\"");
    for (size_t i = 0; i < chart->commits->count; i++)
        if (chart->finding->points[i].state == POINT_MEASURED)
            buffer_printf(text, "%.1f,%.1f ", x_of(chart, i),
                          y_of(chart, chart->finding->points[i].cost.median));
    buffer_append_string(text, "\"/>\n");
    for (size_t i = 0; i < chart->commits->count; i++)
        if (chart->finding->points[i].state != POINT_UNTRIED)
            draw_point(text, chart, i);
    list_steps(text, chart);
}

void report_svg(const struct bench_results *results, struct buffer *text)
{
    size_t height = 0, top = 0;
    for (size_t i = 0; i < results->findings.count; i++)
        height += height_of(results, &results->findings.items[i]);
    buffer_printf(text,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                  "viewBox=\"0 0 %d %zu\">\n" STYLE
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height);
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct finding *finding = &results->findings.items[i];
        buffer_printf(text, "<g transform=\"translate(0 %zu)\">\n", top);
        draw_chart(text, &(struct chart){&results->commits, finding,
                                         top_of_axis(&results->commits, finding)});
        buffer_append_string(text, "</g>\n");
        top += height_of(results, finding);
    }
    buffer_append_string(text, "</svg>\n");
}
