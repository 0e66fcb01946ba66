/* Which modules lack names where it matters, and what would mend each. */
#include "object/search.h"
#include "symbol/package.h"
#include "symbol/state.h"

#define DPKG_INFO "/var/lib/dpkg/info"

enum { PROBLEMS_MAX = 3, COMMENT_MAX = 1 << 16 };

/* A module matters if this share of the samples ends in its unnamed code, or of the frames is. */
#define LEAF_SHARE_MIN 0.02
#define FRAME_SHARE_MIN 0.10
#define SAMPLES_MIN 5

struct shortfall {
    uint32_t module;
    uint64_t leaves, frames;
    double severity;
    uint64_t samples; /* that have an unnamed frame of the module's */
    uint32_t thread;  /* of one of them */
};

struct tally {
    uint64_t samples, frames;
    VECTOR(struct shortfall) modules;
};

/* The module of a stack's last location if that has no name, or 0. */
static uint32_t unnamed_module(const struct profile *profile, size_t stack)
{
    uint32_t location = profile->stacks.items[stack].location;
    const struct location *row = &profile->locations.items[location];
    return row->has_address && !location_has_name(profile, location) ? row->module : 0;
}

static int compare_severity(const void *first, const void *second)
{
    const struct shortfall *a = first, *b = second;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity)
                                      : COMPARE(a->module, b->module);
}

/* Leaves in TALLY only the worst modules that matter, worst first. */
static struct error *find_worst(const struct profile *profile, struct tally *tally)
{
    cleanup_vector u64_vector counts = {0};
    TRY_ALLOC(vector_resize(&counts, profile->stacks.count) &&
              vector_resize(&tally->modules, profile->modules.count));
    struct shortfall *modules = tally->modules.items;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        tally->samples += event->count;
        for (size_t sample = 0; sample < event->count; sample++)
            counts.items[event->stacks[sample]]++;
    }
    for (size_t stack = 1; stack < counts.count; stack++)
        modules[unnamed_module(profile, stack)].leaves += counts.items[stack];
    for (size_t stack = counts.count; stack-- > 1;) {
        modules[unnamed_module(profile, stack)].frames += counts.items[stack];
        tally->frames += counts.items[stack];
        counts.items[profile->stacks.items[stack].parent] += counts.items[stack];
    }
    size_t kept = 0;
    for (uint32_t id = 1; id < tally->modules.count; id++) {
        struct shortfall module = modules[id];
        double leaves = (double)module.leaves / (double)MAX(tally->samples, 1);
        double frames = (double)module.frames / (double)MAX(tally->frames, 1);
        module.module = id;
        module.severity = leaves + frames;
        if (leaves >= LEAF_SHARE_MIN || frames >= FRAME_SHARE_MIN)
            modules[kept++] = module;
    }
    tally->modules.count = kept;
    vector_sort(&tally->modules, compare_severity);
    tally->modules.count = MIN(kept, PROBLEMS_MAX);
    return NULL;
}

static struct error *count_samples(const struct profile *profile, struct shortfall *shortfall)
{
    cleanup_free bool *affected = calloc(profile->stacks.count, sizeof(*affected));
    TRY_ALLOC(affected);
    for (size_t stack = 1; stack < profile->stacks.count; stack++)
        affected[stack] = affected[profile->stacks.items[stack].parent] ||
                          unnamed_module(profile, stack) == shortfall->module;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        for (size_t sample = 0; sample < event->count; sample++) {
            if (affected[event->stacks[sample]]) {
                shortfall->samples++;
                shortfall->thread = event->threads[sample];
            }
        }
    }
    return NULL;
}

static const char *kernel_remedy(const struct symbolizer *symbolizer)
{
    if (symbolizer->live && symbolizer->kernel.table.hidden)
        return "the kernel hides its addresses: give wick CAP_SYSLOG (or use sudo), with "
               "`sysctl kernel.kptr_restrict=1`";
    return "copy /proc/kallsyms as root on that machine, in the same boot, and give it with "
           "--kallsyms FILE";
}

static const char *jit_remedy(const struct symbolizer *symbolizer, const char *program)
{
    static const char *const runtimes[][2] = {
        {"node", "run node with --perf-basic-prof"},
        {"deno", "run deno with --v8-flags=--perf-basic-prof"},
        {"chrom", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
        {"java", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                 "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` while recording"},
        {"dotnet", "run it with DOTNET_PerfMapEnabled=1"},
        {"ruby", "run ruby with --yjit-perf"},
        {"beam", "run erl with +JPperf true"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (starts_with(program, runtimes[i][0]))
            return runtimes[i][1];
    return symbolizer->live ? "have its JIT compiler write /tmp/perf-PID.map or a jitdump"
                            : "give its perf map with --perf-map FILE";
}

static bool was_built_by(const struct object *object, const char *tool)
{
    const struct elf_section *section = elf_find_section(object, ".comment");
    size_t size = section ? MIN(section->size, COMMENT_MAX) : 0;
    cleanup_free uint8_t *text = size ? object_copy_new(object, section->offset, size) : NULL;
    return text && memmem(text, size, tool, strlen(tool));
}

/* Whether the module is this system's own file, rather than a container's or a board's. */
static bool is_installed_here(const struct module_names *names)
{
    struct object_request request = {.path = names->path,
                                     .identity = object_identity(names->file.object)};
    cleanup(object_destroy_pointer) struct object *installed = NULL;
    error_destroy(object_open(&request, &installed));
    return installed != NULL;
}

static char *work_out_symbols_remedy(const struct module_names *names)
{
    const struct object *object = names->file.object;
    cleanup_buffer struct buffer package = {0};
    bool in_system_folder = starts_with(names->path, "/usr/") || starts_with(names->path, "/lib") ||
                            starts_with(names->path, "/bin/") || starts_with(names->path, "/sbin/");
    if (string_equal(names->path, "[vdso]"))
        return strdup("install this kernel's debug package, linux-image-$(uname -r)-dbg");
    if (in_system_folder && is_installed_here(names) &&
        append_debug_package(&package, DPKG_INFO, names->path))
        return string_printf("install the package %s, or set DEBUGINFOD_URLS",
                             buffer_string(&package));
    if (was_built_by(object, "rustc"))
        return strdup("in Cargo.toml, set strip = false and debug = true under [profile.release]");
    if (was_built_by(object, "zig") || was_built_by(object, "Zig"))
        return strdup("build it with -fno-strip (.strip = false in build.zig)");
    if (in_system_folder)
        return strdup("install its debug package, set DEBUGINFOD_URLS, or give its debug file "
                      "with --symbols DIR");
    return strdup("build it with -g and don't strip it (no -s), or give an unstripped copy with "
                  "--symbols DIR");
}

static void append_native_remedy(struct module_names *names, struct buffer *fix)
{
    const struct module *module = &names->module;
    if (names->fetch_timed_out && module->build_id_size) {
        buffer_printf(fix,
                      "debuginfod was too slow: fetch it first with `debuginfod-find debuginfo %s`",
                      format_build_id(module->build_id, module->build_id_size).text);
    } else if (names->failure || !names->file.object) {
        buffer_printf(fix, "%s%sgive the file that ran with --symbols DIR or --sysroot DIR",
                      names->failure ? names->failure : "", names->failure ? "; " : "");
    } else {
        if (!names->remedy)
            names->remedy = work_out_symbols_remedy(names);
        buffer_append_string(fix, names->remedy ? names->remedy : "");
    }
}

static void describe(struct symbolizer *symbolizer, const struct shortfall *shortfall,
                     uint64_t total, struct buffer *what, struct buffer *fix)
{
    const struct profile *profile = symbolizer->profile;
    struct module_names *names = map_get_pointer(&symbolizer->module_by_id, shortfall->module);
    if (!names)
        return;
    buffer_printf(what, "%s of samples have frames without names in ",
                  format_share((double)shortfall->samples, (double)total).text);
    if (names->module.kind == FRAME_KERNEL) {
        buffer_append_string(what, "the kernel");
        buffer_append_string(fix, kernel_remedy(symbolizer));
    } else if (names->jit) {
        const struct thread *thread = &profile->threads.items[shortfall->thread];
        const char *program =
            profile_string(profile, thread->process_name ? thread->process_name : thread->name);
        buffer_printf(what, "the JIT code of %s", program[0] ? program : "a process");
        buffer_append_string(fix, jit_remedy(symbolizer, program));
    } else {
        buffer_append_string(what, profile_module_name(profile, shortfall->module));
        append_native_remedy(names, fix);
    }
}

struct error *renew_name_problems(struct symbolizer *symbolizer)
{
    struct profile *profile = symbolizer->profile;
    struct tally tally = {0};
    struct error *error = find_worst(profile, &tally);
    for (size_t i = 0; i < PROBLEMS_MAX && !error; i++) {
        cleanup_buffer struct buffer what = {0};
        cleanup_buffer struct buffer fix = {0};
        struct shortfall *shortfall = i < tally.modules.count ? &tally.modules.items[i] : NULL;
        if (shortfall && !(error = count_samples(profile, shortfall)) &&
            shortfall->samples >= SAMPLES_MIN)
            describe(symbolizer, shortfall, tally.samples, &what, &fix);
        char key[16];
        snprintf(key, sizeof(key), "names-%zu", i + 1);
        profile_set_problem(profile, key, what.length ? buffer_string(&what) : NULL,
                            buffer_string(&fix));
    }
    vector_deinit(&tally.modules);
    return error_first(error, profile_check(profile));
}
