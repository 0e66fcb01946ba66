#include "fuzz.h"

#include <elf.h>

fuzz_target *fuzz_target_named(const char *name)
{
    /* Each has its seeds in seeds.py. */
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {
        {"any_format", fuzz_any_format},
        {"backtraces", fuzz_backtraces},
        {"command_line", fuzz_command_line},
        {"ctf", fuzz_ctf},
        {"demangle", fuzz_demangle},
        {"elf_names", fuzz_elf_names},
        {"firefox", fuzz_firefox},
        {"heap_channel", fuzz_heap_channel},
        {"hotspot", fuzz_hotspot},
        {"jfr", fuzz_jfr},
        {"json_profiles", fuzz_json_profiles},
        {"machine_code", fuzz_machine_code},
        {"perf_data", fuzz_perf_data},
        {"perf_script", fuzz_perf_script},
        {"pprof", fuzz_pprof},
        {"printed_stacks", fuzz_printed_stacks},
        {"python", fuzz_python},
        {"runtime_file", fuzz_runtime_file},
        {"settings", fuzz_settings},
        {"split_dwarf", fuzz_split_dwarf},
        {"symbol_lists", fuzz_symbol_lists},
        {"system_text", fuzz_system_text},
        {"terminal", fuzz_terminal},
        {"trace", fuzz_trace},
        {"unwind", fuzz_unwind},
        {"v8", fuzz_v8},
        {"wick_file", fuzz_wick_file},
    };
    for (size_t i = 0; name && i < ARRAY_SIZE(targets); i++)
        if (string_equal(targets[i].name, name))
            return targets[i].run;
    fprintf(stderr, "there is no fuzz target '%s'\n", name ? name : "");
    exit(2);
}

bool read_image(const uint8_t *image, size_t image_size, uint64_t offset, void *bytes, size_t size)
{
    if (offset > image_size || size > image_size - offset)
        return false;
    memcpy(bytes, image + offset, size);
    return true;
}

bool succeeded(struct error *error)
{
    PROMISE(!error || error->message[0]);
    bool none = !error;
    error_destroy(error);
    return none;
}

char *copy_as_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    PROMISE(text);
    return memcpy(text, data, size);
}

struct object *wrap_in_elf(uint16_t machine, uint64_t address, const uint8_t *bytes, size_t size)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } headers = {
        {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_EXEC,
         .e_machine = machine,
         .e_version = EV_CURRENT,
         .e_entry = address,
         .e_phoff = offsetof(struct headers, segment),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1},
        {PT_LOAD, PF_R | PF_X, sizeof(headers), address, address, size, size, 1},
    };
    cleanup_free uint8_t *file = malloc(sizeof(headers) + size);
    PROMISE(file);
    memcpy(file, &headers, sizeof(headers));
    memcpy(file + sizeof(headers), bytes, size);
    struct object *object = NULL;
    PROMISE(succeeded(object_from_memory(file, sizeof(headers) + size, "input", &object)));
    return object;
}
