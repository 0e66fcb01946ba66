#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"

/* A code span, where nothing is a link, a mention or a tag. It may stand in a table's cell. */
static void append_code(struct buffer *text, const char *name, bool in_table)
{
    cleanup_buffer struct buffer printable = {0};
    text_append_printable(&printable, name);
    const char *code = buffer_string(&printable);
    size_t longest = 0;
    for (const char *at = code; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    for (size_t i = 0; i <= longest; i++)
        buffer_append_byte(text, '`');
    buffer_append_string(text, longest ? " " : "");
    for (const char *at = code; *at; at++) {
        if (*at == '|' && in_table)
            buffer_append_string(text, at > code && at[-1] == '\\' ? " \\" : "\\");
        buffer_append_byte(text, *at);
    }
    buffer_append_string(text, longest ? " " : "");
    for (size_t i = 0; i <= longest; i++)
        buffer_append_byte(text, '`');
    text->failed |= printable.failed;
}

static void append_summary_row(struct buffer *text, const struct finding *finding)
{
    const struct comparison *comparison = &finding->comparison;
    buffer_append_string(text, "| ");
    append_code(text, finding->name, true);
    if (finding->problem) {
        buffer_printf(text, " | %s | | |\n", finding->failed ? "**failed**" : "not compared");
        return;
    }
    const char *stress = comparison->verdict == VERDICT_SLOWER ? "**" : "";
    buffer_printf(text, " | %s", stress);
    append_conclusion(text, finding);
    buffer_printf(text, "%s | %s | %s |\n", stress,
                  format_metric(finding->metric, comparison->old.of[finding->metric]).text,
                  format_metric(finding->metric, comparison->new.of[finding->metric]).text);
}

static void append_functions(struct buffer *text, const struct diff *diff, enum verdict verdict)
{
    const struct diff_function *chosen[FUNCTIONS_SHOWN];
    size_t count = choose_functions(diff, verdict, chosen);
    if (count)
        buffer_append_string(text, "\n| Function | In one run |\n| --- | --- |\n");
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(text, "| ");
        append_code(text, function_name(diff, chosen[i]), true);
        buffer_append_string(text, " | ");
        append_function_change(text, diff, chosen[i], false);
        buffer_append_string(text, " |\n");
    }
}

static void append_details(struct buffer *text, const struct finding *finding)
{
    const struct comparison *comparison = &finding->comparison;
    buffer_append_string(text, "\n### ");
    append_code(text, finding->name, false);
    buffer_append_string(text, "\n\n");
    if (finding->problem) {
        /* An indented block: the lines of a command's log are indented already. */
        buffer_append_string(text, "    ");
        text_append_printable_lines(text, finding->problem);
        buffer_append_byte(text, '\n');
        return;
    }
    append_code(text, finding->old.label, false);
    buffer_append_string(text, " → ");
    append_code(text, finding->new.label, false);
    buffer_printf(text,
                  ", %s runs of each.\n\n| Typical run | Old | New | Change | Interval |\n"
                  "| --- | ---: | ---: | ---: | --- |\n",
                  format_count(comparison->rounds).text);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (comparison->ratios[metric].median > 0)
            buffer_printf(text, "| %s | %s | %s | %s | %s |\n", metric_words(metric)->title,
                          format_metric(metric, comparison->old.of[metric]).text,
                          format_metric(metric, comparison->new.of[metric]).text,
                          format_change(comparison->ratios[metric].median).text,
                          format_interval(comparison->ratios[metric]).text);
    if (finding->attribution.diff)
        append_functions(text, finding->attribution.diff, comparison->verdict);
}

void report_markdown(const struct bench_results *results, struct buffer *text)
{
    buffer_append_string(text, "## Benchmarks\n\n| Benchmark | Result | Old | New |\n"
                               "| --- | --- | ---: | ---: |\n");
    for (size_t i = 0; i < results->findings.count; i++)
        append_summary_row(text, &results->findings.items[i]);
    for (size_t i = 0; i < results->findings.count; i++)
        append_details(text, &results->findings.items[i]);
}
