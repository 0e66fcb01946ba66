#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"

/* Appends a member that follows another. VALUE may be NULL. */
static void append_text(struct buffer *text, const char *key, const char *value)
{
    text_append_member(text, ", ", key, value);
}

static void append_weight(struct buffer *text, const char *key, const struct diff *diff,
                          uint64_t weight)
{
    buffer_printf(text, ", \"%s\": ", key);
    decimal_append(text, weight, diff->tree->scale);
}

void report_functions_json(const struct diff *diff, size_t limit, struct buffer *text)
{
    buffer_append_byte(text, '[');
    for (size_t i = 0; diff && i < MIN(diff->functions.count, limit); i++) {
        const struct diff_function *function = &diff->functions.items[i];
        buffer_append_string(text, i ? ",\n    {\"name\": " : "\n    {\"name\": ");
        text_append_json(text, function_name(diff, function));
        append_text(text, "module", diff->tree->functions.items[function->function].module);
        append_weight(text, "old", diff, function->old_self);
        append_weight(text, "new", diff, function->new_self);
        append_weight(text, "old_total", diff, function->old_total);
        append_weight(text, "new_total", diff, function->new_total);
        buffer_printf(text, ", \"significant\": %s}", function->significant ? "true" : "false");
    }
    buffer_append_byte(text, ']');
}

static void append_attribution(struct buffer *text, const struct diff *diff)
{
    append_text(text, "unit", diff ? diff->tree->unit : NULL);
    buffer_append_string(text, ", \"functions\": ");
    report_functions_json(diff, SIZE_MAX, text);
}

static void append_ratio(struct buffer *text, struct estimate ratio)
{
    buffer_printf(text, ", \"ratio\": %.6f, \"interval\": [%.6f, %.6f]", ratio.median, ratio.low,
                  ratio.high);
}

static void append_comparison(struct buffer *text, const struct comparison *comparison,
                              enum metric metric)
{
    append_text(text, "verdict", verdict_name(comparison->verdict));
    append_ratio(text, comparison->ratios[metric]);
    if (comparison->ratios[metric].confident)
        buffer_printf(text, ", \"confidence\": %g", 1 - ERROR_RATE);
    else
        append_text(text, "confidence", NULL);
    buffer_printf(text, ", \"runs\": %zu", comparison->rounds);
}

static void append_metrics(struct buffer *text, const struct finding *finding, bool alone)
{
    const struct comparison *comparison = &finding->comparison;
    const char *separator = "";
    buffer_append_string(text, ", \"metrics\": {");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if ((alone ? finding->own : comparison->ratios)[metric].median <= 0)
            continue;
        buffer_printf(text, "%s\n    \"%s\": {\"new\": %.0f", separator, metric_words(metric)->key,
                      comparison->new.of[metric]);
        if (alone) {
            buffer_printf(text, ", \"low\": %.0f, \"high\": %.0f", finding->own[metric].low,
                          finding->own[metric].high);
        } else {
            buffer_printf(text, ", \"old\": %.0f", comparison->old.of[metric]);
            append_ratio(text, comparison->ratios[metric]);
        }
        buffer_append_byte(text, '}');
        separator = ",";
    }
    buffer_append_byte(text, '}');
}

static void open_commit(struct buffer *text, const struct revision *commit, bool first)
{
    buffer_printf(text, "%s\n   {\"commit\": \"%s\"", first ? "" : ",", commit->commit);
    append_text(text, "subject", commit->subject);
}

static void append_history(struct buffer *text, const struct bench_results *results,
                           const struct finding *finding)
{
    static const char *const states[] = {"build_failed", "absent", "run_failed", "measured",
                                         "not_built"};
    const struct revision *commits = results->commits.items;
    buffer_append_string(text, ", \"commits\": [");
    for (size_t i = 0; i < results->commits.count; i++) {
        const struct point *point = &finding->points[i];
        open_commit(text, &commits[i], i == 0);
        append_text(text, "status", states[point->state]);
        if (point->state == POINT_MEASURED)
            buffer_printf(text, ", \"value\": %.0f", point->cost.median);
        if (point->comparison.rounds)
            append_comparison(text, &point->comparison, finding->metric);
        buffer_append_byte(text, '}');
    }
    buffer_append_string(text, "], \"steps\": [");
    for (size_t i = 0, steps = 0; i < results->commits.count; i++) {
        const struct point *point = &finding->points[i];
        if (!point->step)
            continue;
        const struct diff *diff = point->attribution.diff;
        const struct diff_function *cause = responsible_function(diff, point->comparison.verdict);
        open_commit(text, &commits[i], steps++ == 0);
        append_text(text, "previous", commits[point->previous].commit);
        append_comparison(text, &point->comparison, finding->metric);
        append_text(text, "function", cause ? function_name(diff, cause) : NULL);
        append_attribution(text, diff);
        buffer_append_byte(text, '}');
    }
    buffer_append_byte(text, ']');
}

static void append_revision(struct buffer *text, const char *key, const struct revision *revision)
{
    const char *const names[] = {revision->commit, WORK_TREE_NAME, STAGED_NAME};
    append_text(text, key, names[revision->kind]);
}

static void append_finding(struct buffer *text, const struct bench_results *results,
                           const struct finding *finding)
{
    static const char *const gates[] = {"undecided", "undecided", "within", "past"};
    buffer_append_string(text, "{\"name\": ");
    text_append_json(text, finding->name);
    append_text(text, "metric", metric_words(finding->metric)->name);
    append_revision(text, "old", &finding->old);
    append_revision(text, "new", &finding->new);
    struct comparison comparison = finding->comparison;
    if (finding->problem || results->kind == BENCH_RUN)
        comparison.ratios[finding->metric] = (struct estimate){1, 1, 1};
    append_comparison(text, &comparison, finding->metric);
    if (finding->problem)
        append_text(text, finding->failed ? "error" : "skipped", finding->problem);
    if (finding->question.has_limit) {
        buffer_printf(text, ", \"max_increase\": %g", finding->question.limit);
        append_text(text, "limit", gates[comparison.gate]);
    }
    append_metrics(text, finding, results->kind == BENCH_RUN);
    append_attribution(text, finding->attribution.diff);
    if (results->kind == BENCH_HISTORY)
        append_history(text, results, finding);
    buffer_append_byte(text, '}');
}

void report_json(const struct bench_results *results, struct buffer *text)
{
    buffer_append_string(text, "{\"benchmarks\": [");
    for (size_t i = 0; i < results->findings.count; i++) {
        buffer_append_string(text, i ? ",\n  " : "\n  ");
        append_finding(text, results, &results->findings.items[i]);
    }
    buffer_append_string(text, "]}\n");
}
