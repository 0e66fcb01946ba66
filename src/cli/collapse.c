/* `wick collapse`, which stands in for stackcollapse-perf.pl. */
#include "cli/collapse_inline.h"
#include "cli/view_flags.h"
#include "format/perf_script/perf_script_read.h"
#include "model/copy.h"
#include "query/view.h"

struct collapse {
    bool pid, tid, kernel, jit, expand, context;
    struct perf_script_options text;
    struct view_flags flags;
};

static struct error *read_as_script(struct import *import)
{
    return perf_script_read(import, import->context);
}

static struct error *add_source_lines(struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    vector_for_each (frame, &profile->frames) {
        if (!frame->file)
            continue;
        buffer_clear(&name);
        buffer_printf(&name, "%s:%s:%u", profile_string(profile, frame->name),
                      path_base(profile_string(profile, frame->file)), frame->line);
        frame->name = profile_intern_string(profile, buffer_string(&name));
    }
    return buffer_check(&name);
}

static struct error *load(struct collapse *self, const char *path, struct profile **result)
{
    const struct load_options *options = &self->flags.load;
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(input_destroy_pointer) struct input *input = NULL;
    const struct importer *importer;
    TRY(profile_create(&profile));
    TRY(input_open(path, &(struct input_options){.reporter = options->reporter}, &input));
    TRY(import_detect(input, &importer));
    bool is_text = importer == &perf_script_importer;
    struct importer as_script = perf_script_importer;
    as_script.read = read_as_script;
    struct import import = {input, profile,    &options->symbols, options->reporter,
                            NULL,  &self->text};
    TRY(import_run(&import, is_text ? &as_script : importer));
    if (is_text && self->expand)
        TRY(expand_inlined_frames(profile, options->reporter));
    if (is_text ? self->expand && (self->context || self->text.source_lines)
                : self->context || self->text.source_lines)
        TRY(add_source_lines(profile));
    *result = TAKE(profile);
    return NULL;
}

static struct error *load_all(struct collapse *self, const char *const *paths, size_t count,
                              struct profile **result)
{
    if (!count && isatty(STDIN_FILENO))
        return error_create(ERROR_USAGE, "no profile was given; name a file, or pipe one in, as in "
                                         "`perf script | wick collapse`");
    if (count <= 1) {
        TRY(load(self, count ? paths[0] : "-", result));
        say_problems(*result);
        return NULL;
    }
    TRY(profile_create(result));
    for (size_t i = 0; i < count; i++) {
        cleanup(profile_destroy_pointer) struct profile *profile = NULL;
        TRY(load(self, paths[i], &profile));
        if (profile->truncated || profile->problems.count)
            say("in %s:", paths[i]);
        say_problems(profile);
        TRY(profile_merge(*result, profile));
    }
    return NULL;
}

/* "NAME-PID" or "NAME-PID/TID", with "?" for a pid that the input does not give. */
static struct error *add_ids(const struct collapse *self, struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    bool any_pid = false;
    for (size_t id = 1; id < profile->threads.count; id++) {
        struct thread *thread = &profile->threads.items[id];
        any_pid |= thread->pid != 0;
        buffer_clear(&name);
        buffer_append_string(&name, profile_string(profile, thread->name));
        if (thread->pid)
            buffer_printf(&name, "-%d", (int32_t)thread->pid);
        else
            buffer_append_string(&name, "-?");
        if (self->tid)
            buffer_printf(&name, "/%d", (int32_t)thread->tid);
        thread->name = profile_intern_string(profile, buffer_string(&name));
    }
    if (!any_pid && !self->tid)
        say("the input gives no pids; for perf's text, run `perf script -F +pid`");
    return buffer_check(&name);
}

static struct error *annotate(const struct collapse *self, struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    vector_for_each (frame, &profile->frames) {
        const char *suffix = self->kernel && frame->kind == FRAME_KERNEL ? "_[k]"
                             : self->jit && frame->kind == FRAME_JIT     ? "_[j]"
                                                                         : NULL;
        const char *text = profile_string(profile, frame->name);
        if (!suffix || strstr(text, suffix) || strstr(text, "_[i]"))
            continue;
        buffer_clear(&name);
        buffer_printf(&name, "%s%s", text, suffix);
        frame->name = profile_intern_string(profile, buffer_string(&name));
    }
    return buffer_check(&name);
}

static struct error *choose_event(const struct profile *profile, const char *wanted)
{
    if (!wanted) {
        if (!profile->differential)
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
    self->pid = option_given(invocation, "pid");
    self->tid = option_given(invocation, "tid");
    self->kernel = all || option_given(invocation, "kernel");
    self->jit = all || option_given(invocation, "jit");
    self->expand = option_given(invocation, "inline");
    self->context = option_given(invocation, "context");
    self->text = (struct perf_script_options){
        .as_script = true,
        .unknown_addresses = option_given(invocation, "addrs"),
        .source_lines = option_given(invocation, "srcline"),
        .locate = self->expand,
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
    /* Nothing is interned after this, so names can change in place. */
    if (self->pid || self->tid)
        TRY(add_ids(self, profile));
    if (self->kernel || self->jit)
        TRY(annotate(self, profile));
    TRY(profile_check(profile));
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
    .groups = {&options},
    .syntax = SYNTAX_PERL,
    .run = run,
};
