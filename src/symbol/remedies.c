/* What would give a module the names that it lacks. */
#include "base/cause.h"
#include "base/os/file.h"
#include "symbol/fetch/package.h"
#include "symbol/state.h"

#define DPKG_INFO "/var/lib/dpkg/info"

enum { COMMENT_MAX = 1 << 16 };

const char *kernel_remedy(const struct symbolizer *symbolizer)
{
    if (!symbolizer->live || !symbolizer->kernel.table.hidden)
        return remedy_for(CAUSE_NO_KALLSYMS);
    long long restriction;
    if (read_integer_file("/proc/sys/kernel/kptr_restrict", &restriction) && restriction >= 2)
        return remedy_for(CAUSE_KPTR_RESTRICT);
    return remedy_for(geteuid() ? CAUSE_HIDDEN_KERNEL : CAUSE_CONTAINER);
}

const char *jit_remedy(const struct symbolizer *symbolizer, const char *program)
{
    static const char *const runtimes[][2] = {
        {"node", "run node with --perf-basic-prof"},
        {"deno", "run deno with --v8-flags=--perf-basic-prof"},
        {"chrom", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
        {"java", "wick itself records JDK 11, 17, 21 and 25 with their names, if it may read the "
                 "process; for another, run `jcmd PID Compiler.perfmap` while recording"},
        {"dotnet", "run it with DOTNET_PerfMapEnabled=1"},
        {"ruby", "run ruby with --yjit-perf"},
        {"beam", "run erl with +JPperf true"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (starts_with(program, runtimes[i][0]))
            return runtimes[i][1];
    return symbolizer->live ? "have its JIT compiler write /tmp/perf-PID.map or a jitdump"
                            : remedy_for(CAUSE_NO_PERF_MAP);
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

/* NAME_PACKAGE searches all of dpkg's lists, which is too much to do for every interval. */
static char *work_out_symbols_remedy(const struct module_names *names, bool name_package)
{
    const struct object *object = names->file.object;
    cleanup_buffer struct buffer package = {0};
    bool in_system_folder = starts_with(names->path, "/usr/") || starts_with(names->path, "/lib") ||
                            starts_with(names->path, "/bin/") || starts_with(names->path, "/sbin/");
    if (string_equal(names->path, "[vdso]"))
        return strdup("install this kernel's debug package, linux-image-$(uname -r)-dbg");
    if (name_package && in_system_folder && is_installed_here(names) &&
        append_debug_package(&package, DPKG_INFO, names->path))
        return string_printf("install the package %s, or set DEBUGINFOD_URLS",
                             buffer_string(&package));
    if (was_built_by(object, "rustc"))
        return strdup("in Cargo.toml, set strip = false and debug = true under [profile.release]");
    if (was_built_by(object, "zig") || was_built_by(object, "Zig"))
        return strdup("build it with -fno-strip (.strip = false in build.zig)");
    if (in_system_folder)
        return strdup(remedy_for(CAUSE_STRIPPED_SYSTEM_FILE));
    return strdup(remedy_for(CAUSE_STRIPPED));
}

void append_native_remedy(const struct symbolizer *symbolizer, struct module_names *names,
                          struct buffer *what, struct buffer *fix)
{
    const struct module *module = &names->module;
    if (names->fetch_timed_out && module->build_id_size) {
        buffer_printf(fix,
                      "debuginfod was too slow: fetch it first with `debuginfod-find debuginfo %s`",
                      format_build_id(module->build_id, module->build_id_size).text);
    } else if (names->failure || !names->file.object) {
        if (names->failure)
            buffer_printf(what, ": %s", names->failure);
        buffer_append_string(fix, remedy_for(CAUSE_MISSING_FILE));
    } else {
        if (!names->remedy)
            names->remedy = work_out_symbols_remedy(names, !symbolizer->options.for_server);
        buffer_append_string(fix, names->remedy ? names->remedy : "");
    }
}
