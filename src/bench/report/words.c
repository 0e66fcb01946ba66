#include "bench/report/words.h"

#include "base/text.h"

#include <math.h>

static struct short_text printf_like(1, 2) short_printf(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

static struct short_text format_size(double ratio)
{
    double percent = fabs(ratio - 1) * 100;
    return short_printf("%.*f%%", percent < 9.95 || (ratio < 1 && percent > 99), percent);
}

struct short_text format_change(double ratio)
{
    return short_printf("%c%s", ratio < 1 ? '-' : '+', format_size(ratio).text);
}

struct short_text format_interval(struct estimate ratio)
{
    if (!ratio.confident)
        return short_printf("too few runs");
    return short_printf("%s to %s", format_change(ratio.low).text, format_change(ratio.high).text);
}

struct short_text format_verdict(const struct comparison *comparison, enum metric metric)
{
    double ratio = comparison->ratios[metric].median;
    const struct metric_words *words = metric_words(metric);
    if (comparison->verdict == VERDICT_SAME)
        return short_printf("the same");
    if (comparison->verdict == VERDICT_UNSURE)
        return short_printf("undecided");
    return short_printf("%s %s", format_size(ratio).text, ratio < 1 ? words->less : words->more);
}

void append_conclusion(struct buffer *text, const struct finding *finding)
{
    const struct comparison *comparison = &finding->comparison;
    struct estimate ratio = comparison->ratios[finding->metric];
    double limit = finding->question.limit * 100;
    if (comparison->gate == GATE_PAST || comparison->gate == GATE_WITHIN)
        buffer_printf(text, "%s its limit of %g%%, ",
                      comparison->gate == GATE_PAST ? "PAST" : "within", limit);
    else if (comparison->gate == GATE_UNDECIDED)
        buffer_printf(text, "undecided whether it is within its limit of %g%%, ", limit);
    if (comparison->verdict != VERDICT_UNSURE)
        buffer_append_string(text, format_verdict(comparison, finding->metric).text);
    else
        buffer_printf(text, "%sabout %s", comparison->gate == GATE_NONE ? "undecided, " : "",
                      format_change(ratio.median).text);
    if (comparison->verdict == VERDICT_SAME)
        buffer_printf(text, " to within %g%%", finding->question.tolerance * 100);
    if (ratio.confident)
        buffer_printf(text, " (%g%% interval: %s)", 100 - ERROR_RATE * 100,
                      format_interval(ratio).text);
    else
        buffer_append_string(text, " (too few runs for an interval)");
}

static const char *advice_when_undecided(const struct finding *finding)
{
    const struct comparison *comparison = &finding->comparison;
    if (finding->metric != METRIC_WALL)
        return "The time budget ended first: give it longer with --budget.";
    if (comparison->verdict == VERDICT_UNSURE &&
        verdict_of(comparison->ratios[METRIC_CPU], &finding->question) >= VERDICT_FASTER)
        return "CPU time did change, but wall time varied too much: try --metric cpu.";
    return "The time budget ended first: give it longer with --budget, or try --metric cpu.";
}

const char *advice_for(const struct finding *finding)
{
    const struct comparison *comparison = &finding->comparison;
    if (comparison->gate == GATE_UNDECIDED ||
        (comparison->gate == GATE_NONE && comparison->verdict == VERDICT_UNSURE))
        return advice_when_undecided(finding);
    double wall = comparison->new.of[METRIC_WALL] - comparison->old.of[METRIC_WALL];
    double cpu = comparison->new.of[METRIC_CPU] - comparison->old.of[METRIC_CPU];
    const struct diff *diff = finding->attribution.diff;
    if (finding->metric == METRIC_WALL && comparison->verdict >= VERDICT_FASTER &&
        fabs(cpu) < fabs(wall) / 5 && diff && string_equal(diff->tree->event, "cpu"))
        return "Most of the change is waiting, not CPU time: -e wall shows where.";
    return NULL;
}

static bool fits(const struct diff_function *function, enum verdict verdict)
{
    return (verdict == VERDICT_SLOWER && function->new_self > function->old_self) ||
           (verdict == VERDICT_FASTER && function->new_self < function->old_self);
}

const struct diff_function *responsible_function(const struct diff *diff, enum verdict verdict)
{
    for (size_t i = 0; diff && i < diff->functions.count; i++)
        if (fits(&diff->functions.items[i], verdict))
            return &diff->functions.items[i];
    return NULL;
}

size_t choose_functions(const struct diff *diff, enum verdict verdict,
                        const struct diff_function *chosen[FUNCTIONS_SHOWN])
{
    size_t count = 0;
    const struct diff_function *all = diff->functions.items;
    const struct diff_function *cause = responsible_function(diff, verdict);
    for (size_t i = 0; i < diff->functions.count && count < FUNCTIONS_SHOWN; i++)
        if (all[i].significant || &all[i] == cause)
            chosen[count++] = &all[i];
    return count;
}

const char *function_name(const struct diff *diff, const struct diff_function *function)
{
    return diff->tree->functions.items[function->function].name;
}

void append_function_change(struct buffer *text, const struct diff *diff,
                            const struct diff_function *function, bool ascii)
{
    if (!function->old_total) {
        buffer_append_string(text, "new, ");
    } else {
        buffer_append_string(text, function->new_total ? "" : "gone, was ");
        text_append_printable(text, tree_format_weight(diff->tree, function->old_self).text);
        buffer_append_string(text, !function->new_total ? "" : ascii ? " -> " : " → ");
    }
    if (function->new_total)
        text_append_printable(text, tree_format_weight(diff->tree, function->new_self).text);
    if (!function->significant)
        buffer_append_string(text, ", within sampling noise");
}

const char *point_excuse(const struct point *point)
{
    static const char *const excuses[] = {"does not build", "lacks it", "fails", NULL, "not built"};
    return excuses[point->state];
}

bool point_is_doubtful(const struct point *point, const struct finding *finding)
{
    return point->comparison.rounds && point->comparison.verdict == VERDICT_UNSURE &&
           looks_changed(point->comparison.ratios[finding->metric], &finding->question);
}
