#include "bench/checkout/build_key.h"

#include "base/os/environment.h"

#include <ctype.h>
#include <sys/stat.h>

static void describe_tool(const char *name, struct buffer *description)
{
    const char *path = getenv("PATH");
    for (const char *at = path ? path : ""; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        cleanup_free char *file = string_printf("%.*s/%s", (int)length, at, name);
        struct stat status;
        if (file && stat(file, &status) == 0) {
            buffer_printf(description, "%s %lld %lld\n", file, (long long)status.st_size,
                          (long long)status.st_mtime);
            return;
        }
        at += length;
    }
}

static void describe_variable(const char *name, struct buffer *description)
{
    const char *value = command_variable(name);
    if (value)
        buffer_printf(description, "%s=%s%c", name, value, '\0');
}

/* A build by another compiler, or with other flags, would be blamed on the commit. */
static void describe_toolchain(const char *command, struct buffer *description)
{
    static const char *const tools[] = {"cc", "c++",   "gcc", "g++", "clang", "clang++",
                                        "ld", "rustc", "go",  "zig", "javac"};
    static const char *const variables[] = {
        "CC",      "CXX",       "CFLAGS",  "CXXFLAGS",         "CPPFLAGS",
        "LDFLAGS", "RUSTFLAGS", "GOFLAGS", "RUSTUP_TOOLCHAIN", "CMAKE_BUILD_TYPE"};
    for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
        describe_tool(tools[i], description);
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        describe_variable(variables[i], description);
    for (const char *at = command; (at = strchr(at, '$'));) {
        char name[128] = "";
        at += 1 + (at[1] == '{');
        for (size_t i = 0; i + 1 < sizeof(name) && (isalnum((uint8_t)at[i]) || at[i] == '_'); i++)
            name[i] = at[i];
        if (!string_equal(name, "PWD") && !string_equal(name, "PATH"))
            describe_variable(name, description);
    }
}

struct error *build_key_of(const struct source *source, const char *command, const char *folder,
                           enum key_kind kind, struct cache_key *key)
{
    cleanup_buffer struct buffer description = {0};
    if (kind != KEY_OF_BUILD)
        buffer_append_string(&description, "incremental ");
    vector_for_each (part, &source->parts)
        buffer_printf(&description, "%s %s%c", kind == KEY_OF_BUILD_FOLDER ? "" : part->tree,
                      part->path, '\0');
    if (command) {
        buffer_printf(&description, "%s%c%s%c", folder, '\0', command, '\0');
        describe_toolchain(command, &description);
    }
    *key = cache_key_of(buffer_string(&description), description.length);
    return buffer_check(&description);
}
