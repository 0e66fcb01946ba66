#include "cli/view_flags.h"

#include "query/selection.h"

const struct option_group view_option_group = {
    "View options",
    (const struct option_row[]){
        {"event", 0, "NAME",
         "which event of the profile (default: the first, or the one that it prefers)"},
        {"from", 0, "TIME", "leave out what came before TIME, counted from the first sample"},
        {"to", 0, "TIME", "leave out what came after TIME"},
        {"only-pid", 0, "PIDS", "only these processes", .repeatable = true},
        {"only-tid", 0, "TIDS", "only these threads", .repeatable = true},
        {"only-comm", 0, "REGEX", "only tasks whose name matches", .repeatable = true},
        {"ignore-comm", 0, "REGEX", "leave out tasks whose name matches", .repeatable = true},
        {"no-build-tools", 0, NULL, "leave out compilers, linkers and build systems"},
        {"group", 0, "ROOTS", "the root frames (default: comm)",
         "all|comm|process|thread|cpu|tree|container|file|lock"},
        {"focus", 0, "REGEX", "keep only stacks that hold a matching function", .repeatable = true},
        {"ignore", 0, "REGEX", "drop stacks that hold a matching function", .repeatable = true},
        {"hide", 0, "REGEX", "drop matching frames, and keep their stacks", .repeatable = true},
        {"reverse", 0, NULL, "merge stacks from the leaves"},
        {"frames", 0, "FRAMES",
         "a language runtime's functions among the native ones (default), or only one kind",
         "mixed|script|native", .whole_name_only = true},
        {"wakers", 0, NULL, "above each wait, show the stack that ended it"},
        {"no-inline", 0, NULL, "leave inlined frames out"},
        {"weight", 0, "WEIGHT", "sum the event's unit, or count samples", "value|samples"},
        {"annotate", 0, NULL, "mark frames _[k] kernel, _[j] JIT, _[i] inlined"},
        {0},
    },
};

const struct option_group input_option_group = {
    "Input",
    (const struct option_row[]){
        {"input-format", 0, "NAME", "read the input as this format, named as in wick info",
         .whole_name_only = true},
        {0},
    },
};

const struct option_group side_option_group = {
    "User or kernel",
    (const struct option_row[]){
        {"user-only", 'U', NULL, "user frames only"},
        {"kernel-only", 'K', NULL, "kernel frames only"},
        {0},
    },
};

const struct option_group symbol_option_group = {
    "Where to find names",
    (const struct option_row[]){
        {"symbols", 0, "DIR", "a folder of programs, libraries or debug files", .repeatable = true},
        {"sysroot", 0, "DIR", "a copy of the recorded machine's root folder"},
        {"kallsyms", 0, "FILE", "a copy of the recorded machine's /proc/kallsyms"},
        {"perf-map", 0, "FILE", "a JIT's perf map or jitdump file"},
        {0},
    },
};

const struct option_group picture_option_group = {
    "Pictures",
    (const struct option_row[]){
        {"title", 0, "TEXT", "the title of an SVG or HTML picture"},
        {"icicle", 0, NULL, "draw it with the root at the top"},
        {0},
    },
};

const struct option_group viewer_option_group = {
    "Viewer",
    (const struct option_row[]){
        {"ascii", 0, NULL, "draw with plain ASCII, as for a serial console"},
        {"theme", 0, "THEME", "the terminal's background (default: ask it)", "dark|light"},
        {0},
    },
};

static struct error *read_list(const struct invocation *invocation, const char *name,
                               string_vector *storage, struct string_list *list)
{
    TRY(option_values(invocation, name, storage));
    *list = (struct string_list){storage->items, storage->count};
    return NULL;
}

static struct error *read_view_options(struct view_flags *flags,
                                       const struct invocation *invocation)
{
    struct view_options *view = &flags->export.view;
    view->event = option_value(invocation, "event");
    TRY(option_duration(invocation, "from", &view->from));
    TRY(option_duration(invocation, "to", &view->to));
    if (option_given(invocation, "to") && view->to <= view->from)
        return error_create(ERROR_USAGE, "--to must be later than --from");
    TRY(option_ids(invocation, "only-pid", false, &view->pids));
    TRY(option_ids(invocation, "only-tid", false, &view->tids));
    TRY(read_list(invocation, "only-comm", &flags->only_comm, &view->only_comm));
    TRY(read_list(invocation, "ignore-comm", &flags->ignore_comm, &view->ignore_comm));
    view->no_build_tools = option_given(invocation, "no-build-tools");
    view->group = (enum grouping)(option_choice(invocation, "group") + 1);
    view->frames = (enum shown_frames)(option_choice(invocation, "frames") + 1);
    view->weight = (enum weighting)(option_choice(invocation, "weight") + 1);
    TRY(option_refuse_both(invocation, "user-only", "kernel-only"));
    view->user_only = option_given(invocation, "user-only");
    view->kernel_only = option_given(invocation, "kernel-only");
    view->reverse = option_given(invocation, "reverse");
    view->wakers = option_given(invocation, "wakers");
    view->no_inline = option_given(invocation, "no-inline");
    view->annotate = option_given(invocation, "annotate");
    TRY(read_list(invocation, "focus", &flags->focus, &view->focus));
    TRY(read_list(invocation, "ignore", &flags->ignore, &view->ignore));
    TRY(read_list(invocation, "hide", &flags->hide, &view->hide));

    /* A faulty pattern is told now, rather than after a long recording. */
    cleanup(profile_destroy_pointer) struct profile *empty = NULL;
    cleanup(selection_deinit) struct selection selection = {0};
    TRY(profile_create(&empty));
    return selection_init(&selection, empty, view);
}

struct error *read_input_format(const struct invocation *invocation,
                                const struct importer **importer)
{
    const char *name = option_value(invocation, "input-format");
    return name ? importer_named(name, importer) : NULL;
}

struct error *view_flags_init(struct view_flags *flags, const struct invocation *invocation,
                              struct console *console)
{
    *flags = (struct view_flags){
        .export.picture = {.title = option_value(invocation, "title"),
                           .icicle = option_given(invocation, "icicle")},
        .load.reporter = console ? &console->reporter : NULL,
        .ascii = option_given(invocation, "ascii"),
        .theme = option_value(invocation, "theme"),
    };
    TRY(read_input_format(invocation, &flags->load.importer));
    TRY(option_values(invocation, "symbols", &flags->directories));
    flags->load.symbols = (struct symbol_options){
        .directories = flags->directories.items,
        .directory_count = flags->directories.count,
        .sysroot = option_value(invocation, "sysroot"),
        .kallsyms = option_value(invocation, "kallsyms"),
        .perf_map = option_value(invocation, "perf-map"),
        .no_inline = option_given(invocation, "no-inline"),
    };
    return read_view_options(flags, invocation);
}

void view_flags_deinit(struct view_flags *flags)
{
    vector_deinit(&flags->export.view.pids);
    vector_deinit(&flags->export.view.tids);
    vector_deinit(&flags->only_comm);
    vector_deinit(&flags->ignore_comm);
    vector_deinit(&flags->focus);
    vector_deinit(&flags->ignore);
    vector_deinit(&flags->hide);
    vector_deinit(&flags->directories);
}

struct error *load_inputs_quietly(const struct view_flags *flags, const char *const *paths,
                                  size_t count, struct profile **profile)
{
    static const char *const standard_input[] = {"-"};
    if (!count && isatty(STDIN_FILENO))
        return error_create(ERROR_USAGE, "no profile was given; name a file, or pipe one in");
    return load_profiles(count ? paths : standard_input, MAX(count, 1), &flags->load, profile);
}

struct error *load_inputs(const struct view_flags *flags, const char *const *paths, size_t count,
                          struct profile **profile)
{
    TRY(load_inputs_quietly(flags, paths, count, profile));
    say_problems(*profile);
    return NULL;
}
