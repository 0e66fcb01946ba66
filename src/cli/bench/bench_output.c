/* Giving out the results of the `wick bench` commands. */
#include "bench/report/report.h"
#include "cli/bench/bench_flags.h"
#include "cli/remedies.h"
#include "tui/viewer.h"

#include <ctype.h>

/* With several benchmarks, diff.svg becomes diff.NAME.svg. */
static void append_path(struct buffer *own, const char *path, const struct bench_results *results,
                        size_t index)
{
    const char *ending = strchrnul(path_base(path) + 1, '.');
    buffer_append(own, path, (size_t)(ending - path));
    if (results->findings.count > 1) {
        const char *name = results->findings.items[index].name;
        bool altered = false;
        buffer_append_byte(own, '.');
        for (size_t i = 0; name[i]; i++) {
            bool plain = isalnum((uint8_t)name[i]) || strchr("-_:", name[i]);
            altered |= !plain;
            buffer_append_byte(own, plain ? name[i] : '_');
        }
        /* Two names may differ only in what was replaced. */
        if (altered)
            buffer_printf(own, ".%zu", index + 1);
    }
    buffer_append_string(own, ending);
}

/* A string to free, or NULL. */
static char *title_of(const struct finding *finding)
{
    return finding->attribution.old ? string_printf("%s: %s to %s", finding->name,
                                                    finding->old.label, finding->new.label)
                                    : string_printf("%s: %s", finding->name, finding->new.label);
}

static struct error *write_graph(const char *path, const struct bench_results *results,
                                 size_t index)
{
    const struct finding *finding = &results->findings.items[index];
    const struct attribution *attribution = &finding->attribution;
    cleanup_buffer struct buffer own = {0};
    append_path(&own, path, results, index);
    TRY(buffer_check(&own));
    if (!attribution->diff && (finding->problem || results->kind == BENCH_CHECK))
        return NULL;
    if (!attribution->diff)
        return error_create(ERROR_FAILED, "%s was not written, since there is no profile",
                            buffer_string(&own));
    const struct exporter *exporter = exporter_for_path(path);
    cleanup_free char *title = title_of(finding);
    cleanup_free char *runs = string_printf(
        "%s %u profiled runs", attribution->old ? "the mean of" : "the sum of", attribution->runs);
    struct export_options options = {.picture = {title, runs}};
    cleanup_output struct output output = {0};
    TRY(export_open(exporter, buffer_string(&own), &output));
    if (attribution->old)
        TRY(export_diff(exporter, attribution->diff, &options.picture, &output));
    else
        TRY(export_profile(exporter, attribution->new, &options, &output));
    say("wrote %s", buffer_string(&own));
    return NULL;
}

static struct error *write_output(const char *path, const struct bench_results *results)
{
    if (results->kind != BENCH_HISTORY && !is_markdown(path)) {
        struct error *error = NULL;
        for (size_t i = 0; i < results->findings.count; i++)
            error = error_first(error, write_graph(path, results, i));
        return error;
    }
    cleanup_output struct output output = {0};
    TRY(output_open(path, &(struct output_options){.owner = identity_of_invoker()}, &output));
    (is_markdown(path) ? report_markdown : report_svg)(results, &output.buffer);
    TRY(output_commit(&output));
    say("wrote %s", path);
    return NULL;
}

/* One benchmark after the other, as each is quit. */
static struct error *open_viewer(const struct bench_results *results, bool ascii)
{
    int signal = 0;
    for (size_t i = 0; i < results->findings.count && !signal; i++) {
        const struct attribution *attribution = &results->findings.items[i].attribution;
        if (!attribution->new)
            continue;
        cleanup_free char *name = title_of(&results->findings.items[i]);
        TRY_ALLOC(name);
        cleanup_free char *title = string_printf("%s, the sum of %u runs", name, attribution->runs);
        TRY(viewer_run(&(struct viewer_options){.title = title,
                                                .wording = command_line_wording,
                                                .profile = attribution->new,
                                                .old_profile = attribution->old,
                                                .ascii = ascii},
                       &signal));
    }
    return NULL;
}

int bench_conclude(const struct bench_flags *flags, const struct invocation *invocation,
                   const struct bench_results *results)
{
    cleanup_buffer struct buffer text = {0};
    bool json = option_given(invocation, "json"), markdown = option_given(invocation, "markdown");
    if (json)
        report_json(results, &text);
    else if (markdown)
        report_markdown(results, &text);
    else
        report_text(results, option_given(invocation, "ascii"), &text);
    struct error *error = print_result(&text);
    for (size_t i = 0; i < flags->outputs.count; i++)
        error = error_first(error, write_output(flags->outputs.items[i], results));
    if (!error && option_given(invocation, "open"))
        error = open_viewer(results, option_given(invocation, "ascii"));

    int status = exit_status_of(error);
    bool reason_shown = !json && !markdown && isatty(STDOUT_FILENO);
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct finding *finding = &results->findings.items[i];
        if (finding->failed) {
            say("the benchmark %s failed%s%s", finding->name, reason_shown ? "" : ": ",
                reason_shown ? "" : finding->problem);
            status = MAX(status, EXIT_FAILED);
        }
        if (finding->comparison.gate == GATE_PAST)
            status = EXIT_PAST_LIMIT;
    }
    return status;
}
