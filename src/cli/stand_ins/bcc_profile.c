/* `wick profile`, which stands in for bcc's profile. */
#include "cli/command.h"
#include "cli/console.h"
#include "cli/record/signals.h"
#include "compat/bcc_output.h"

#include <inttypes.h>

enum { DEFAULT_FREQUENCY = 49 };

static void record_options_deinit(struct record_options *options)
{
    vector_deinit(&options->capture.pids);
    vector_deinit(&options->capture.tids);
    vector_deinit(&options->capture.cpus);
}

static struct error *check_flags(const struct invocation *invocation)
{
    static const char *const refused[][2] = {
        {"cgroupmap", "wick reads no pinned BPF map; use `wick record --cgroup PATH`"},
        {"mntnsmap", "wick reads no pinned BPF map; name the container's processes with -p"},
        {"ebpf", "wick's eBPF program is compiled in, so there is no source to print"},
        {"address", "wick keeps offsets in files, not the addresses of a process; leave it out"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        if (option_given(invocation, refused[i][0]))
            return error_create(ERROR_USAGE, "--%s can't be honoured: %s", refused[i][0],
                                refused[i][1]);
    TRY(option_refuse_both(invocation, "pid", "tid"));
    TRY(option_refuse_both(invocation, "user-stacks-only", "kernel-stacks-only"));
    TRY(option_refuse_both(invocation, "frequency", "count"));
    if (invocation->operands.count > 1)
        return error_create(ERROR_USAGE,
                            "'%s' is one argument too many; the only one is the duration, and "
                            "pids are joined by commas",
                            invocation->operands.items[1]);
    uint64_t unused;
    TRY(option_unsigned(invocation, "hash-storage-size", 1, UINT64_MAX, &unused));
    return option_unsigned(invocation, "stack-storage-size", 1, UINT64_MAX, &unused);
}

static struct error *read_options(const struct invocation *invocation,
                                  struct record_options *options)
{
    struct capture_options *capture = &options->capture;
    TRY(check_flags(invocation));
    TRY(option_ids(invocation, "pid", false, &capture->pids));
    TRY(option_ids(invocation, "tid", false, &capture->tids));
    const char *cpu = option_value(invocation, "cpu");
    if (cpu && !string_equal(cpu, "-1")) {
        uint64_t number = 0;
        TRY(option_unsigned(invocation, "cpu", 0, CPU_UNKNOWN - 1, &number));
        TRY_ALLOC(vector_push(&capture->cpus, (uint32_t)number));
    }
    capture->no_children = true;
    capture->all = !capture->pids.count && !capture->tids.count && !capture->cpus.count;
    uint64_t frequency = 0;
    TRY(option_unsigned(invocation, "frequency", 0, INT32_MAX, &frequency));
    TRY(option_unsigned(invocation, "count", 0, INT64_MAX, &capture->period));
    capture->frequency = frequency || capture->period ? (uint32_t)frequency : DEFAULT_FREQUENCY;
    capture->user_only = option_given(invocation, "user-stacks-only");
    capture->kernel_only = option_given(invocation, "kernel-stacks-only");
    capture->idle = option_given(invocation, "include-idle");
    capture->symbols.no_inline = true;
    if (!invocation->operands.count)
        return NULL;
    struct error *error = parse_duration(invocation->operands.items[0], &options->duration);
    if (!error && !options->duration)
        error = error_create(ERROR_USAGE, "it is zero; leave it out to sample until Ctrl-C");
    return error ? error_wrap(error, "the duration") : NULL;
}

static void append_banner(const struct record_options *options, struct buffer *out)
{
    const struct capture_options *capture = &options->capture;
    if (capture->frequency)
        buffer_printf(out, "Sampling at %u Hertz of ", capture->frequency);
    else
        buffer_printf(out, "Sampling at every %" PRIu64 " events of ", capture->period);
    const u32_vector *ids = capture->pids.count ? &capture->pids : &capture->tids;
    buffer_append_string(out, capture->pids.count ? "PID [" : ids->count ? "TID [" : "all threads");
    for (size_t i = 0; i < ids->count; i++)
        buffer_printf(out, "%u%s", ids->items[i], i + 1 < ids->count ? ", " : "]");
    buffer_printf(out, " by %s stack",
                  capture->user_only     ? "user"
                  : capture->kernel_only ? "kernel"
                                         : "user + kernel");
    if (capture->cpus.count)
        buffer_printf(out, " on CPU#%u", capture->cpus.items[0]);
    if (options->duration) {
        buffer_append_string(out, " for ");
        decimal_append(out, options->duration, DECIMAL_MAX_SCALE);
    }
    buffer_append_string(out, options->duration ? " secs.\n" : "... Hit Ctrl-C to end.\n");
}

static struct error *profile(const struct invocation *invocation)
{
    cleanup_console struct console console;
    console_init(&console);
    cleanup(record_options_deinit) struct record_options options = {
        .capture.reporter = &console.reporter,
        .keep_profile = true,
    };
    struct bcc_style style = {
        .folded = option_given(invocation, "folded"),
        .delimited = option_given(invocation, "delimited"),
        .annotated = option_given(invocation, "annotations"),
    };
    cleanup_output struct output output = {0};
    cleanup(session_destroy_pointer) struct session *session = NULL;
    TRY(read_options(invocation, &options));
    TRY(output_open(NULL, NULL, &output));
    TRY(record_with_signals(&options, &session));
    struct error *error = NULL;
    if (!style.folded) {
        append_banner(&options, &output.buffer);
        error = output_flush(&output);
        buffer_append_byte(&output.buffer, '\n');
    }
    if (error)
        session_stop(session, 0);

    cleanup(profile_destroy_pointer) struct profile *recorded = NULL;
    error = error_first(error, session_wait(session, &recorded, NULL));
    release_signals();
    if (!recorded || !recorded->events.count)
        return error;
    error = error_first(error, write_bcc_stacks(recorded, &style, &output));
    error = error_first(error, output_commit(&output));
    say_problems(recorded);
    return error;
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(profile(invocation));
}

static const struct option_group options = {
    "Options",
    (const struct option_row[]){
        {"pid", 'p', "PIDS", "only these processes (default: the whole system)"},
        {"tid", 'L', "TIDS", "only these threads"},
        {"cpu", 'C', "CPU", "only this CPU"},
        {"user-stacks-only", 'U', NULL, "leave kernel frames out"},
        {"kernel-stacks-only", 'K', NULL, "leave user frames out"},
        {"frequency", 'F', "HZ", "samples a second (default: 49)"},
        {"count", 'c', "N", "one sample every N nanoseconds of CPU time"},
        {"delimited", 'd', NULL, "put a mark between user and kernel frames"},
        {"annotations", 'a', NULL, "end kernel frames in _[k]"},
        {"include-idle", 'I', NULL, "keep the idle task's stacks"},
        {"folded", 'f', NULL, "print one line for each stack, for flame graphs"},
        {"hash-storage-size", 0, "N", "accepted and needless: wick's tables grow"},
        {"stack-storage-size", 0, "N", "likewise"},
        {"address", 'A'},
        {"cgroupmap", 0, "FILE"},
        {"mntnsmap", 0, "FILE"},
        {"ebpf"},
        {0},
    },
};

const struct command bcc_profile_command = {
    .name = "profile",
    .script = "profile|profile.py|profile-bpfcc",
    .operands = "[SECONDS]",
    .summary = "Count CPU stacks, with the flags and output of bcc's profile.",
    .description = "Samples for SECONDS, or until Ctrl-C or the end of the processes that were "
                   "named, then prints each stack with its count, the most frequent last. Stacks "
                   "are whole without frame pointers.",
    .examples =
        {
            {"wick profile -p 1234 5", "Five seconds of one process."},
            {"wick profile -F 99 -adf 30 | wick flamegraph > cpu.svg", "Draw the whole system."},
        },
    .groups = {&options},
    .syntax = SYNTAX_ARGPARSE,
    .run = run,
};
