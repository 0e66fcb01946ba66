/* `wick collapse`, which stands in for stackcollapse-perf.pl. */
#include "compat/collapse.h"
#include "cli/view_flags.h"
#include "model/copy.h"
#include "model/difference.h"
#include "query/view.h"

struct collapse {
    struct collapse_options options;
    struct view_flags flags;
};

static struct error *load_all(struct collapse *self, const char *const *paths, size_t count,
                              struct profile **result)
{
    if (!count && isatty(STDIN_FILENO))
        return error_create(ERROR_USAGE, "no profile was given; name a file, or pipe one in, as in "
                                         "`perf script | wick collapse`");
    if (count <= 1) {
        TRY(collapse_load(count ? paths[0] : "-", &self->flags.load, &self->options, result));
        say_problems(*result);
        return NULL;
    }
    TRY(profile_create(result));
    for (size_t i = 0; i < count; i++) {
        cleanup(profile_destroy_pointer) struct profile *profile = NULL;
        TRY(collapse_load(paths[i], &self->flags.load, &self->options, &profile));
        if (profile->truncated || profile->problems.count)
            say("in %s:", paths[i]);
        say_problems(profile);
        TRY(profile_merge(*result, profile));
    }
    return NULL;
}

static bool has_pids(const struct profile *profile)
{
    vector_for_each (thread, &profile->threads)
        if (thread->pid)
            return true;
    return false;
}

static struct error *choose_event(const struct profile *profile, const char *wanted)
{
    if (profile_find_difference(profile, wanted))
        return NULL;
    if (!wanted) {
        say_default_event(profile, "--event-filter");
        return NULL;
    }
    size_t index;
    cleanup(error_destroy_pointer) struct error *error = view_find_event(profile, wanted, &index);
    if (!error)
        return NULL;
    cleanup_buffer struct buffer names = {0};
    vector_for_each (event, &profile->events)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", event->name);
    return error_create(ERROR_INPUT, "no one event is called '%s'; give --event-filter one of: %s",
                        wanted, buffer_string(&names));
}

static void read_options(struct collapse *self, const struct invocation *invocation)
{
    bool all = option_given(invocation, "all");
    self->options = (struct collapse_options){
        .pid = option_given(invocation, "pid"),
        .tid = option_given(invocation, "tid"),
        .kernel = all || option_given(invocation, "kernel"),
        .jit = all || option_given(invocation, "jit"),
        .addresses = option_given(invocation, "addrs"),
        .find_inlined = option_given(invocation, "inline"),
        .context = option_given(invocation, "context"),
        .source_lines = option_given(invocation, "srcline"),
    };
    const char *event = option_value(invocation, "event-filter");
    self->flags.export.view.event = event && *event ? event : NULL;
}

static struct error *collapse(const struct invocation *invocation, struct console *console,
                              struct collapse *self)
{
    TRY(view_flags_init(&self->flags, invocation, console));
    read_options(self, invocation);
    const struct exporter *exporter = exporter_named("folded");
    cleanup_output struct output output = {0};
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(export_open(exporter, NULL, &output));
    TRY(load_all(self, invocation->operands.items, invocation->operands.count, &profile));
    TRY(choose_event(profile, self->flags.export.view.event));
    if (self->options.pid && !self->options.tid && !has_pids(profile))
        say("the input gives no pids; for perf's text, run `perf script -F +pid`");
    TRY(collapse_rename(profile, &self->options));
    output.reporter = isatty(output.fd) ? NULL : &console->reporter;
    return export_profile(exporter, profile, &self->flags.export, &output);
}

static int run(const struct invocation *invocation)
{
    struct console console;
    struct collapse self = {0};
    console_init(&console);
    struct error *error = collapse(invocation, &console, &self);
    view_flags_deinit(&self.flags);
    console_deinit(&console);
    return exit_status_of(error);
}

static const struct option_group options = {
    "Options",
    (const struct option_row[]){
        {"pid", 0, NULL, "add the pid to each task's name (needs `perf script -F +pid`)"},
        {"tid", 0, NULL, "add the pid and the tid"},
        {"kernel", 0, NULL, "mark kernel frames _[k]"},
        {"jit", 0, NULL, "mark JIT frames _[j]"},
        {"all", 0, NULL, "both --kernel and --jit"},
        {"addrs", 0, NULL, "give the address of code that has no symbol"},
        {"inline", 0, NULL, "find inlined frames in the programs that the text names"},
        {"context", 0, NULL, "with --inline, add each frame's file and line"},
        {"srcline", 0, NULL, "add the files and lines of `perf script -F +srcline`"},
        {"event-filter", 0, "EVENT", "which event to fold (default: the first)"},
        {"no-inline", 0, NULL, "leave inlined frames out"},
        {0},
    },
};

const struct command collapse_command = {
    .name = "collapse",
    .script = "stackcollapse-perf.pl|stackcollapse-perf",
    .operands = "[FILE...]",
    .summary = "Fold stacks, with the flags of stackcollapse-perf.pl.",
    .description = "Prints one line for each distinct stack of `perf script` text, or of any other "
                   "format that wick reads. It reads standard input if no file is given.",
    .examples =
        {
            {"perf script | wick collapse > out.folded", "Fold what perf recorded."},
            {"wick collapse --all perf.data",
             "The same without perf, marking kernel and JIT code."},
        },
    .groups = {&options, &input_option_group},
    .syntax = SYNTAX_PERL,
    .run = run,
};
