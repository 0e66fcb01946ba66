#include "cli/record/record_flags.h"

#include "base/clock.h"

const struct option_group record_option_group = {
    "Recording",
    (const struct option_row[]){
        {"pid", 'p', "PIDS", "running processes, with their threads and all their descendants",
         .repeatable = true},
        {"no-children", 0, NULL, "with -p: only those processes, and none that they start"},
        {"tid", 't', "TIDS", "running threads", .repeatable = true},
        {"all", 'a', NULL, "the whole system", .alias = "all-cpus"},
        {"cpu", 'C', "CPUS", "only these CPUs, such as 0,2-3", .repeatable = true},
        {"cgroup", 0, "PATH", "the processes of a cgroup, and of those below it"},
        {"record-event", 'e', "EVENT",
         "what to record: cpu (the default), off-cpu, wall, lock, alloc, leaks, heap, io, one of "
         "perf's names such as cycles or page-faults, tracepoint:CATEGORY:NAME, kprobe:FUNCTION or "
         "uprobe:BINARY:SYMBOL",
         .hints = "cpu|off-cpu|wall|lock|alloc|leaks|heap|io|cycles|instructions|cache-misses|page-"
                  "faults",
         .repeatable = true},
        {"frequency", 'F', "HZ", "samples a second (default: 999; 99 for the whole system)",
         .alias = "freq"},
        {"count", 'c', "N", "one sample every N events"},
        {"duration", 'd', "TIME", "stop after TIME, such as 10, 2.5s, 500ms or 3m"},
        {"output", 'o', "FILE",
         "where to write; the ending tells the format, and - is standard output",
         .repeatable = true},
        {"format", 'f', "FORMAT", "write this format, whatever the ending", OUTPUT_FORMATS},
        {"user-only", 'U', NULL, "user frames only"},
        {"kernel-only", 'K', NULL, "kernel frames only"},
        {"idle", 0, NULL, "keep the idle task"},
        {"call-graph", 'g', NULL, "changes nothing: stacks are always recorded"},
        {"backend", 0, "BACKEND", "how to sample (default: auto)", "auto|bpf|perf"},
        {"window", 0, "TIME", "keep only the last TIME; SIGUSR1 saves a numbered copy"},
        {"trigger", 0, "EVENT", "stop when EVENT fires, keeping the window before it"},
        {"rotate", 0, "TIME", "start a new, numbered output file every TIME"},
        {"alloc-interval", 0, "BYTES", "for alloc, leaks and heap: the mean bytes between samples"},
        {"command-lines", 0, NULL, "store whole command lines, which may hold secrets"},
        {"keep-root", 0, NULL, "under sudo, run the command as root rather than as you"},
        {0},
    },
};

bool names_target(const struct invocation *invocation)
{
    return option_given(invocation, "pid") || option_given(invocation, "tid") ||
           option_given(invocation, "all") || option_given(invocation, "cpu") ||
           option_given(invocation, "cgroup");
}

const char *first_record_option(const struct invocation *invocation)
{
    for (const struct option_row *row = record_option_group.rows; row->name; row++)
        if (option_given(invocation, row->name) && !string_equal(row->name, "window") &&
            !ends_with(row->name, "-only"))
            return row->name;
    return NULL;
}

static struct error *read_time(const struct invocation *invocation, const char *name,
                               uint64_t shortest, uint64_t *time)
{
    TRY(option_duration(invocation, name, time));
    if (!option_given(invocation, name) || *time >= shortest)
        return NULL;
    return error_create(ERROR_USAGE, "--%s must be at least %s", name,
                        format_duration((double)shortest).text);
}

static struct error *read_capture_options(struct record_flags *flags,
                                          const struct invocation *invocation)
{
    struct capture_options *capture = &flags->options.capture;
    uint64_t frequency = 0;
    TRY(option_ids(invocation, "pid", false, &capture->pids));
    TRY(option_ids(invocation, "tid", false, &capture->tids));
    TRY(option_ids(invocation, "cpu", true, &capture->cpus));
    TRY(option_values(invocation, "record-event", &flags->events));
    TRY(option_unsigned(invocation, "frequency", 1, 1000000, &frequency));
    TRY(option_unsigned(invocation, "count", 1, INT64_MAX, &capture->period));
    TRY(option_size(invocation, "alloc-interval", &capture->alloc_interval));
    capture->command = invocation->operands.count ? invocation->operands.items : NULL;
    capture->no_children = option_given(invocation, "no-children");
    if (capture->no_children && !capture->pids.count)
        return error_create(ERROR_USAGE, "--no-children needs -p");
    capture->all = option_given(invocation, "all");
    capture->cgroup = option_value(invocation, "cgroup");
    capture->events = flags->events.items;
    capture->event_count = flags->events.count;
    capture->trigger = option_value(invocation, "trigger");
    capture->frequency = (uint32_t)frequency;
    capture->user_only = option_given(invocation, "user-only");
    capture->kernel_only = option_given(invocation, "kernel-only");
    capture->idle = option_given(invocation, "idle");
    capture->backend = (enum capture_backend)MAX(option_choice(invocation, "backend"), 0);
    capture->keep_command_lines = option_given(invocation, "command-lines");
    if (!option_given(invocation, "keep-root"))
        capture->run_as = identity_of_invoker();
    return NULL;
}

static struct error *add_output(struct record_flags *flags, const char *path, const char *format,
                                bool keep_old)
{
    const struct exporter *exporter = format ? exporter_named(format) : exporter_for_path(path);
    vector_for_each (earlier, &flags->outputs)
        if (string_equal(earlier->path, path))
            return error_create(ERROR_USAGE, "-o %s is given twice", path);
    if (string_equal(path, "-") || string_equal(path, "/dev/stdout")) {
        if (flags->options.rotate)
            return error_create(ERROR_USAGE, "--rotate needs files; give -o a name");
        flags->options.capture.command_output = STDERR_FILENO;
    }
    struct record_output output = {path, exporter ? exporter : exporter_named("wick"), keep_old};
    TRY_ALLOC(vector_push(&flags->outputs, output));
    return NULL;
}

static struct error *read_outputs(struct record_flags *flags, const struct invocation *invocation,
                                  bool save)
{
    const char *format = option_value(invocation, "format");
    cleanup_vector string_vector paths = {0};
    TRY(option_values(invocation, "output", &paths));
    if (format && !paths.count)
        return error_create(ERROR_USAGE, "-f needs -o; -o - is standard output");
    vector_for_each (path, &paths)
        TRY(add_output(flags, *path, format, string_equal(*path, DEFAULT_RECORDING)));
    if (!paths.count && save)
        TRY(add_output(flags, DEFAULT_RECORDING, NULL, true));
    flags->options.outputs = flags->outputs.items;
    flags->options.output_count = flags->outputs.count;
    return NULL;
}

static struct error *check_alloc_interval(const struct capture_options *capture)
{
    for (size_t i = 0; i < capture->event_count; i++)
        if (is_memory_event(capture->events[i]))
            return NULL;
    return capture->alloc_interval
               ? error_create(ERROR_USAGE, "--alloc-interval needs -e alloc, -e leaks or -e heap")
               : NULL;
}

bool records_event(const struct capture_options *capture, const char *event)
{
    for (size_t i = 0; i < capture->event_count; i++)
        if (string_equal(capture->events[i], event))
            return true;
    return false;
}

/* These would otherwise fail only once there are samples to show. */
static struct error *check_view(const struct capture_options *capture,
                                const struct view_options *view)
{
    bool locks = records_event(capture, "lock");
    bool files = records_event(capture, "io") || records_event(capture, "io-time");
    bool waits = records_event(capture, "off-cpu") || records_event(capture, "wall");
    if (view->group == GROUP_FILE && !files)
        return error_create(ERROR_USAGE, "--group file needs -e io");
    if (view->group == GROUP_LOCK && !locks)
        return error_create(ERROR_USAGE, "--group lock needs -e lock");
    if (view->wakers && !locks && !waits)
        return error_create(ERROR_USAGE, "--wakers needs -e lock, -e off-cpu or -e wall");
    return NULL;
}

struct error *record_flags_init(struct record_flags *flags, const struct invocation *invocation,
                                const struct view_flags *view, bool save)
{
    *flags = (struct record_flags){.options.export = view->export};
    struct record_options *options = &flags->options;
    options->capture.symbols = view->load.symbols;
    options->capture.reporter = view->load.reporter;
    TRY(option_refuse_both(invocation, "user-only", "kernel-only"));
    TRY(option_refuse_both(invocation, "window", "rotate"));
    TRY(read_time(invocation, "duration", MILLISECOND, &options->duration));
    TRY(read_time(invocation, "window", MILLISECOND, &options->window));
    TRY(read_time(invocation, "rotate", 100 * MILLISECOND, &options->rotate));
    TRY(read_capture_options(flags, invocation));
    TRY(check_alloc_interval(&options->capture));
    TRY(check_view(&options->capture, &view->export.view));
    options->capture.needs_wakers = view->export.view.wakers;
    TRY(read_outputs(flags, invocation, save));
    /* --no-inline shapes pictures; a .wick file keeps everything. */
    bool native = false;
    vector_for_each (output, &flags->outputs)
        native |= exporter_is_native(output->exporter);
    options->capture.symbols.no_inline = view->load.symbols.no_inline && !native;
    return NULL;
}

void record_flags_deinit(struct record_flags *flags)
{
    vector_deinit(&flags->options.capture.pids);
    vector_deinit(&flags->options.capture.tids);
    vector_deinit(&flags->options.capture.cpus);
    vector_deinit(&flags->events);
    vector_deinit(&flags->outputs);
}
