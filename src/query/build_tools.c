#include "query/build_tools.h"

#include "ingest/label/title.h"

/* The kernel keeps this much of a program's name. */
enum { TASK_NAME_LENGTH = 15 };

static bool is_build_program(const char *program)
{
    static const char *const others[] = {
        "make",  "gmake",  "ninja",  "samu",        "cmake",   "ctest",
        "meson", "cargo",  "rustup", "rustdoc",     "ccache",  "sccache",
        "ar",    "ranlib", "go",     "lto-wrapper", "compile", "asm",
        "cgo",   "vet",    "javac",  "pkg-config",  "pkgconf", "build-script-build"};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (string_equal(program, others[i]))
            return true;
    return program_is_compiler(program);
}

/* Of a cross tool's name, such as x86_64-linux-gnu-gcc, the kernel keeps only the prefix. */
static bool is_cut_tool_name(const char *name)
{
    return strlen(name) == TASK_NAME_LENGTH &&
           (starts_with(name, "x86_64-") || starts_with(name, "aarch64-") ||
            starts_with(name, "build-script-"));
}

static const char *process_name(const struct profile *profile, const struct thread *thread)
{
    return profile_string(profile, thread->process_name ? thread->process_name : thread->name);
}

/* A script's title names its interpreter, and its process the script: either may be the tool. */
static bool runs_build_program(const struct profile *profile, const struct thread *thread)
{
    const char *title = profile_string(profile, thread->title);
    const char *name = process_name(profile, thread);
    char program[128];
    snprintf(program, sizeof(program), "%.*s", (int)strcspn(title, " "), title);
    return is_build_program(program) || is_build_program(name) || is_cut_tool_name(name);
}

bool thread_is_build_tool(const struct profile *profile, uint32_t id)
{
    const struct thread *threads = profile->threads.items, *thread = &threads[id];
    /* `zig build` compiles build.zig into a program named "build", and runs that. */
    while (thread->parent && string_equal(process_name(profile, thread), "build"))
        thread = &threads[thread->parent];
    return runs_build_program(profile, thread);
}
