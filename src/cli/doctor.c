#include "base/text.h"
#include "capture/doctor/diagnosis.h"
#include "cli/console.h"
#include "cli/doctor_remedies.h"
#include "cli/help/help.h"
#include "cli/record/summary.h"
#include "cli/remedies.h"

#include <sys/utsname.h>

enum { TEXT_COLUMN = 21 };

static const char *string_or_null(struct buffer *buffer)
{
    return buffer->length ? buffer_string(buffer) : NULL;
}

static const char *fix_of(struct finding *finding)
{
    return remedy_worded(command_line_wording, buffer_string(&finding->fix));
}

static void append_json(struct diagnosis *diagnosis, const struct utsname *system,
                        struct buffer *text)
{
    text_append_member(text, "{", "kernel", system->release);
    text_append_member(text, ", ", "architecture", system->machine);
    text_append_member(text, ", ", "backend", diagnosis->backend);
    buffer_append_string(text, ",\n \"checks\": [");
    vector_for_each (finding, &diagnosis->findings) {
        text_append_member(text, finding == diagnosis->findings.items ? "\n  {" : ",\n  {", "name",
                           finding->name);
        buffer_printf(text, ", \"ok\": %s", finding->ok ? "true" : "false");
        text_append_member(text, ", ", "what", buffer_string(&finding->what));
        text_append_member(text, ", ", "fix", finding->fix.length ? fix_of(finding) : NULL);
        text_append_member(text, ", ", "command", string_or_null(&finding->command));
        buffer_append_byte(text, '}');
    }
    buffer_append_string(text, "]}\n");
}

/* An earlier finding that the same command mends, or NULL. */
static const struct finding *mended_alike(struct diagnosis *diagnosis, struct finding *finding)
{
    for (struct finding *earlier = diagnosis->findings.items; earlier < finding; earlier++)
        if (finding->command.length &&
            string_equal(buffer_string(&earlier->command), buffer_string(&finding->command)))
            return earlier;
    return NULL;
}

static void append_finding(struct diagnosis *diagnosis, struct finding *finding,
                           struct buffer *text)
{
    buffer_printf(text, "%-5s %s", finding->ok ? "ok" : "LACK", finding->name);
    append_wrapped(text, buffer_string(&finding->what), TEXT_COLUMN);
    if (!finding->fix.length)
        return;
    const struct finding *earlier = mended_alike(diagnosis, finding);
    buffer_printf(text, "%*s", TEXT_COLUMN - 2, "remedy");
    if (earlier) {
        buffer_printf(text, "  as for %s\n", earlier->name);
        return;
    }
    append_wrapped(text, fix_of(finding), TEXT_COLUMN);
    /* On one line, to be copied. */
    if (finding->command.length)
        buffer_printf(text, "\n      %s\n\n", buffer_string(&finding->command));
}

static void append_text(struct diagnosis *diagnosis, const struct utsname *system,
                        struct buffer *text)
{
    cleanup_buffer struct buffer raw = {0};
    buffer_printf(&raw, "Linux %s on %s, as user %u\n\n", system->release, system->machine,
                  geteuid());
    vector_for_each (finding, &diagnosis->findings)
        append_finding(diagnosis, finding, &raw);
    if (!ends_with(buffer_string(&raw), "\n\n"))
        buffer_append_byte(&raw, '\n');
    if (diagnosis->backend)
        buffer_printf(&raw, "wick records here with the %s back end.\n",
                      backend_title(diagnosis->backend));
    else
        buffer_append_string(&raw, "wick can't record here, but it can open any profile.\n");
    text_append_printable_lines(text, buffer_string(&raw));
}

static struct error *doctor(const struct invocation *invocation)
{
    if (invocation->operands.count)
        return error_create(ERROR_USAGE, "doctor examines the machine, and takes no file; for a "
                                         "profile, use `wick info`");
    cleanup(diagnosis_deinit) struct diagnosis diagnosis = {0};
    TRY(diagnose(&diagnosis));
    vector_for_each (finding, &diagnosis.findings)
        word_need(finding);
    struct utsname system = {0};
    uname(&system);
    cleanup_buffer struct buffer text = {0};
    (option_given(invocation, "json") ? append_json : append_text)(&diagnosis, &system, &text);
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(doctor(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){{"json", 0, NULL, "print one JSON object"}, {0}},
};

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what this machine allows, and how to mend each lack.",
    .description =
        "Tries what this kernel and user allow: sampling, eBPF, kernel frames and their names, "
        "the whole system, other users' processes, probes, buffers and counters. For each lack it "
        "prints the command that mends it. It records nothing and changes no setting. The exit "
        "status is 0 whatever it finds.",
    .examples =
        {
            {"wick doctor", "Why are there no kernel frames?"},
            {"wick doctor --json", "The same findings, for a script."},
        },
    .groups = {&options},
    .run = run,
};
