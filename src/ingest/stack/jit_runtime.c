#include "ingest/stack/jit_runtime.h"

#include "base/os/file.h"
#include "object/elf.h"

#include <inttypes.h>

enum { PROC_FILE_MAX = 8 << 20 };

static const struct {
    const char *symbol; /* or how its name starts */
    enum jit_frames frames;
} runtimes[] = {
    {"v8dbg_", JIT_KEEPS_FP},
    {"coreclr_initialize", JIT_KEEPS_FP},
    {"gHotSpotVMStructs", JIT_SAVES_FP},
    {"luaJIT_setmode", JIT_LUAJIT},
};

static enum jit_frames frames_of_file(struct mapped_file *file)
{
    if (file->jit)
        return file->jit;
    error_destroy(mapped_file_load(file));
    size_t size = 0;
    cleanup_free uint8_t *names =
        file->object
            ? elf_section_read_new(file->object, elf_find_section(file->object, ".dynstr"), &size)
            : NULL;
    file->jit = JIT_UNKNOWN;
    for (size_t i = 0; names && i < ARRAY_SIZE(runtimes) && file->jit == JIT_UNKNOWN; i++)
        if (memmem(names, size, runtimes[i].symbol, strlen(runtimes[i].symbol)))
            file->jit = runtimes[i].frames;
    if (file->jit > JIT_UNKNOWN && file->table)
        unwind_table_mark_runtime(file->table);
    return file->jit;
}

/* Of several such options, the last counts. */
static void read_java_option(const char *word, size_t length, bool *preserves)
{
    static const char on[] = "-XX:+PreserveFramePointer", off[] = "-XX:-PreserveFramePointer";
    if (length == strlen(on) && (memcmp(word, on, length) == 0 || memcmp(word, off, length) == 0))
        *preserves = memcmp(word, on, length) == 0;
}

static void read_java_variable(struct buffer *environment, const char *assignment, bool *preserves)
{
    const char *start = buffer_string(environment), *end = start + environment->length;
    for (const char *entry = start; entry < end; entry += strlen(entry) + 1) {
        if (!starts_with(entry, assignment))
            continue;
        for (const char *word = entry + strlen(assignment); *word; word += strspn(word, " \t\n")) {
            size_t length = strcspn(word, " \t\n");
            read_java_option(word, length, preserves);
            word += length;
        }
        return;
    }
}

static bool takes_next_word(const char *option)
{
    return string_equal(option, "-cp") || string_equal(option, "-classpath") ||
           string_equal(option, "-p") ||
           (!strchr(option, '=') && (starts_with(option, "--add-") || ends_with(option, "-path")));
}

/* What follows the main class is the program's own, but tools such as javac pass on each -J. */
static void read_java_arguments(struct buffer *arguments, bool *preserves)
{
    const char *last = buffer_string(arguments), *end = last + arguments->length;
    bool is_java = string_equal(path_base(last), "java");
    for (const char *word = last + strlen(last) + 1; word < end; word += strlen(word) + 1) {
        if (is_java && word[0] != '-' && word[0] != '@' && !takes_next_word(last))
            return;
        const char *option = word + (!is_java && starts_with(word, "-J") ? 2 : 0);
        read_java_option(option, strlen(option), preserves);
        last = word;
    }
}

static void read_process_file(uint32_t pid, const char *name, struct buffer *contents)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
    error_destroy(read_file(path, PROC_FILE_MAX, contents));
}

static bool java_preserves_frame_pointer(uint32_t pid)
{
    cleanup_buffer struct buffer arguments = {0}, environment = {0};
    bool preserves = false;
    read_process_file(pid, "cmdline", &arguments);
    read_process_file(pid, "environ", &environment);
    if (arguments.failed || environment.failed)
        return false;
    read_java_variable(&environment, "JAVA_TOOL_OPTIONS=", &preserves);
    if (string_equal(path_base(buffer_string(&arguments)), "java"))
        read_java_variable(&environment, "JDK_JAVA_OPTIONS=", &preserves);
    read_java_arguments(&arguments, &preserves);
    read_java_variable(&environment, "_JAVA_OPTIONS=", &preserves);
    return preserves;
}

enum jit_frames jit_frames_of(struct address_space *space, uint32_t live_pid)
{
    if (!space || !space->has_generated_code)
        return JIT_NONE;
    if (space->jit > JIT_UNKNOWN || space->jit_revision == space->revision)
        return space->jit;
    space->jit_revision = space->revision;
    space->jit = JIT_UNKNOWN;
    vector_for_each (mapping, &space->mappings)
        if (mapping->file && !mapping->file->compiled_just_in_time && space->jit <= JIT_UNKNOWN &&
            frames_of_file(mapping->file) != JIT_UNKNOWN)
            space->jit = mapping->file->jit;
    if (space->jit == JIT_SAVES_FP && live_pid && java_preserves_frame_pointer(live_pid))
        space->jit = JIT_KEEPS_FP;
    return space->jit;
}
