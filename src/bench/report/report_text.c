#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"
#include "render/label.h"

#include <math.h>

enum { NAME_WIDTH = 56, SUBJECT_WIDTH = 40, BAR_WIDTH = 20, EIGHTHS = 8 };

static void append_functions(struct buffer *text, const struct diff *diff, enum verdict verdict,
                             int indent, bool ascii)
{
    const struct diff_function *chosen[FUNCTIONS_SHOWN];
    size_t count = choose_functions(diff, verdict, chosen);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(text, "%*s", indent, "");
        label_append(text, function_name(diff, chosen[i]), NAME_WIDTH, ascii);
        buffer_append_string(text, "  ");
        append_function_change(text, diff, chosen[i], ascii);
        buffer_append_byte(text, '\n');
    }
    if (!count)
        buffer_printf(text, "%*sNo function changed by more than sampling noise.\n", indent, "");
}

static void append_problem(struct buffer *text, const struct finding *finding)
{
    buffer_append_string(text, finding->failed ? "FAILED: " : "not compared: ");
    text_append_printable_lines(text, finding->problem);
    buffer_append_byte(text, '\n');
}

static void append_sides(struct buffer *text, const struct finding *finding, bool ascii)
{
    text_append_printable(text, finding->old.label);
    buffer_append_string(text, ascii ? " -> " : " → ");
    text_append_printable(text, finding->new.label);
}

static void append_comparison(struct buffer *text, const struct finding *finding, bool ascii)
{
    const struct comparison *comparison = &finding->comparison;
    append_conclusion(text, finding);
    buffer_append_string(text, "\n  ");
    append_sides(text, finding, ascii);
    buffer_printf(text, ", %s run%s of each\n", format_count(comparison->rounds).text,
                  comparison->rounds == 1 ? "" : "s");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (comparison->ratios[metric].median > 0)
            buffer_printf(text, "  %-12s %10s %s %-10s %7s  (%s)\n", metric_words(metric)->title,
                          format_metric(metric, comparison->old.of[metric]).text,
                          ascii ? "->" : "→",
                          format_metric(metric, comparison->new.of[metric]).text,
                          format_change(comparison->ratios[metric].median).text,
                          format_interval(comparison->ratios[metric]).text);
    if (finding->attribution.diff) {
        buffer_append_string(text, "  By function, in one run:\n");
        append_functions(text, finding->attribution.diff, comparison->verdict, 4, ascii);
    }
    if (advice_for(finding))
        buffer_printf(text, "  %s\n", advice_for(finding));
}

static void append_hottest(struct buffer *text, const struct diff *diff, bool ascii)
{
    buffer_append_string(text, "  By function, in one run:\n");
    for (size_t i = 0; i < MIN(diff->functions.count, FUNCTIONS_SHOWN); i++) {
        const struct diff_function *function = &diff->functions.items[i];
        if (!function->new_self)
            break;
        buffer_printf(text, "  %7s %10s  ",
                      format_share((double)function->new_self, (double)diff->tree->total[0]).text,
                      tree_format_weight(diff->tree, function->new_self).text);
        label_append(text, function_name(diff, function), NAME_WIDTH, ascii);
        buffer_append_byte(text, '\n');
    }
}

static void append_run(struct buffer *text, const struct finding *finding, bool ascii)
{
    buffer_printf(text, "%s %s in ",
                  format_metric(finding->metric, finding->own[finding->metric].median).text,
                  metric_words(finding->metric)->title);
    text_append_printable(text, finding->new.label);
    buffer_printf(text, ", the median of %s run%s\n", format_count(finding->comparison.rounds).text,
                  finding->comparison.rounds == 1 ? "" : "s");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        struct estimate own = finding->own[metric];
        if (own.median > 0)
            buffer_printf(
                text, "  %-12s %10s  (%s: %s to %s)\n", metric_words(metric)->title,
                format_metric(metric, own.median).text, own.confident ? "99% interval" : "range",
                format_metric(metric, own.low).text, format_metric(metric, own.high).text);
    }
    if (finding->attribution.diff)
        append_hottest(text, finding->attribution.diff, ascii);
}

static void append_bar(struct buffer *text, double share, bool ascii)
{
    static const char *const ends[EIGHTHS] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int left = (int)lround(share * BAR_WIDTH * EIGHTHS);
    for (int cell = 0; cell < BAR_WIDTH; cell++, left -= EIGHTHS)
        if (ascii)
            buffer_append_byte(text, left >= EIGHTHS / 2 ? '#' : ' ');
        else
            buffer_append_string(text, left >= EIGHTHS ? "█" : ends[MAX(left, 0)]);
}

static void append_chart(struct buffer *text, const struct bench_results *results,
                         const struct finding *finding, bool ascii)
{
    double highest = 1;
    for (size_t i = 0; i < results->commits.count; i++)
        highest = MAX(highest, finding->points[i].cost.median);
    for (size_t i = 0, untried = 0; i < results->commits.count; i++) {
        const struct point *point = &finding->points[i];
        if (point->state == POINT_UNTRIED) {
            untried++;
            if (i + 1 == results->commits.count || point[1].state != POINT_UNTRIED)
                buffer_printf(text, "    ... %zu not built\n", untried);
            continue;
        }
        untried = 0;
        struct short_text mark = {""};
        if (point->step || point_is_doubtful(point, finding))
            snprintf(mark.text, sizeof(mark.text), "%.32s%s",
                     format_change(point->comparison.ratios[finding->metric].median).text,
                     point->step ? "" : "?");
        buffer_printf(text, "  %s ", results->commits.items[i].label);
        if (point_excuse(point)) {
            buffer_printf(text, "%9s %-*s", "", BAR_WIDTH, point_excuse(point));
        } else {
            buffer_printf(text, "%9s ", format_metric(finding->metric, point->cost.median).text);
            append_bar(text, point->cost.median / highest, ascii);
        }
        buffer_printf(text, " %6s  ", mark.text);
        cleanup_buffer struct buffer subject = {0};
        const char *whole = results->commits.items[i].subject, *end = whole;
        uint32_t character;
        for (int count = 0; *end && count < SUBJECT_WIDTH; count++)
            end += text_decode(end, strlen(end), &character);
        buffer_printf(&subject, "%.*s%s", (int)(end - whole), whole, *end ? "..." : "");
        text_append_printable(text, buffer_string(&subject));
        buffer_append_byte(text, '\n');
    }
}

static void append_step(struct buffer *text, const struct bench_results *results,
                        const struct finding *finding, size_t commit, bool ascii)
{
    const struct point *point = &finding->points[commit];
    buffer_printf(text, "  Step at %s: %s (%s): ", results->commits.items[commit].label,
                  format_verdict(&point->comparison, finding->metric).text,
                  format_interval(point->comparison.ratios[finding->metric]).text);
    text_append_printable(text, results->commits.items[commit].subject);
    buffer_append_byte(text, '\n');
    if (point->previous + 1 < commit)
        buffer_printf(text, "    or at a commit since %s that was passed over\n",
                      results->commits.items[point->previous].label);
    if (point->attribution.diff)
        append_functions(text, point->attribution.diff, point->comparison.verdict, 4, ascii);
}

static void append_history(struct buffer *text, const struct bench_results *results,
                           const struct finding *finding, bool ascii)
{
    buffer_printf(text, "%s by commit, oldest first\n", metric_words(finding->metric)->title);
    append_chart(text, results, finding, ascii);
    buffer_append_byte(text, '\n');
    size_t steps = 0, undecided = 0, doubtful = 0, untried = 0;
    for (size_t i = 0; i < results->commits.count; i++) {
        const struct point *point = &finding->points[i];
        steps += point->step;
        untried += point->state == POINT_UNTRIED;
        undecided += point->comparison.rounds && point->comparison.verdict == VERDICT_UNSURE;
        doubtful += point_is_doubtful(point, finding);
        if (point->step)
            append_step(text, results, finding, i, ascii);
    }
    if (!steps && !finding->problem)
        buffer_printf(text, "  No step of %g%% or more was found.\n",
                      finding->question.tolerance * 100);
    if (untried)
        buffer_printf(text,
                      "  Steps that cancel each other between two built commits are not seen.\n");
    if (undecided)
        buffer_printf(text,
                      "  Undecided at %zu commit%s when the budget ended%s.\n"
                      "  Give it longer with --budget%s.\n",
                      undecided, undecided == 1 ? "" : "s",
                      doubtful ? "; ? marks what may be a step" : "",
                      finding->metric == METRIC_WALL ? ", or try --metric cpu" : "");
    buffer_append_string(text, "  Over the range, ");
    if (finding->problem) {
        append_problem(text, finding);
        return;
    }
    append_sides(text, finding, ascii);
    buffer_append_string(text, ": ");
    append_conclusion(text, finding);
    buffer_append_byte(text, '\n');
    if (!steps && finding->attribution.diff)
        append_functions(text, finding->attribution.diff, finding->comparison.verdict, 4, ascii);
}

void report_text(const struct bench_results *results, bool ascii, struct buffer *text)
{
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct finding *finding = &results->findings.items[i];
        buffer_append_string(text, i ? "\n" : "");
        text_append_printable(text, finding->name);
        buffer_append_string(text, ": ");
        if (results->kind == BENCH_HISTORY)
            append_history(text, results, finding, ascii);
        else if (finding->problem)
            append_problem(text, finding);
        else if (results->kind == BENCH_RUN)
            append_run(text, finding, ascii);
        else
            append_comparison(text, finding, ascii);
    }
}
