#include "symbol/kernel/kernel_names.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "object/elf.h"
#include "object/search.h"
#include "object/untrusted.h"

#define RUNNING_SYMBOLS "/proc/kallsyms"
#define LIFETIME_MAX (60 * SECOND)

enum { ANNOUNCED_MAX = 4096, NOTES_MAX = 1 << 16, CACHED_MAX = 256 << 20, LARGE_PAGE = 2 << 20 };

struct announced_symbol {
    uint64_t address, size;
    char *name;
};

void kernel_names_deinit(struct kernel_names *names)
{
    kallsyms_deinit(&names->table);
    vector_for_each (symbol, &names->announced)
        free(symbol->name);
    vector_deinit(&names->announced);
    buffer_deinit(&names->answer);
}

struct error *kernel_names_announce(struct kernel_names *names, uint64_t address, uint64_t size,
                                    const char *name)
{
    TRY_ALLOC(vector_resize(&names->announced, MIN(names->announcements + 1, ANNOUNCED_MAX)));
    struct announced_symbol *symbol =
        &names->announced.items[names->announcements++ % ANNOUNCED_MAX];
    free(symbol->name);
    *symbol = (struct announced_symbol){address, size, strdup(name)};
    TRY_ALLOC(symbol->name);
    return NULL;
}

static const char *find_announced(const struct kernel_names *names, uint64_t address)
{
    for (size_t age = 1; age <= names->announced.count; age++) {
        const struct announced_symbol *symbol =
            &names->announced.items[(names->announcements - age) % ANNOUNCED_MAX];
        if (address - symbol->address < symbol->size)
            return symbol->name;
    }
    return NULL;
}

static const struct module *find_kernel_image(const struct profile *profile)
{
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.items[id];
        if (module->kind == FRAME_KERNEL && module->identity &&
            starts_with(profile_string(profile, module->path), "[kernel"))
            return module;
    }
    return NULL;
}

size_t running_kernel_build_id(uint8_t *id)
{
    cleanup_buffer struct buffer notes = {0};
    error_destroy(read_file("/sys/kernel/notes", NOTES_MAX, &notes));
    return elf_build_id_in_notes(cursor_over(notes.data, notes.length), id);
}

static bool is_running(const struct module *image)
{
    uint8_t id[OBJECT_BUILD_ID_MAX];
    size_t size = running_kernel_build_id(id);
    return size && size <= image->build_id_size && memcmp(id, image->build_id, size) == 0;
}

/* The copy that `perf record` keeps. */
static void read_perf_cache(struct kernel_names *names, const struct module *image)
{
    struct build_id_text id = format_build_id(image->build_id, image->build_id_size);
    cleanup_free char *cache = perf_cache_folder();
    cleanup_free char *path =
        cache ? string_printf("%s/.build-id/%.2s/%s/kallsyms", cache, id.text, id.text + 2) : NULL;
    cleanup_buffer struct buffer text = {0};
    if (path)
        error_destroy(untrusted_read(path, NULL, CACHED_MAX, &text));
    error_destroy(kallsyms_parse(&names->table, text.data, text.length));
}

/* A boot moves the image by whole large pages. An old perf recorded _stext rather than _text. */
static uint64_t find_shift(const struct kallsyms *table, uint64_t recorded)
{
    const uint64_t marks[] = {table->text, table->text_start};
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (marks[i] && (marks[i] - recorded) % LARGE_PAGE == 0)
            return marks[i] - recorded;
    return table->text ? table->text - recorded : 0;
}

static struct error *load(struct kernel_names *names, const struct profile *profile)
{
    const char *given = names->options->kallsyms;
    const struct module *image = names->live ? NULL : find_kernel_image(profile);
    if (given) {
        TRY(kallsyms_read(&names->table, given));
        if (!names->table.symbols.count)
            reporter_notice(names->reporter, "%s %s; copy /proc/kallsyms as root", given,
                            names->table.hidden ? "has only zeros for addresses"
                                                : "lists no kernel symbols");
    } else if (names->live) {
        error_destroy(kallsyms_read(&names->table, RUNNING_SYMBOLS));
    } else if (image && image->build_id_size) {
        if (is_running(image))
            error_destroy(kallsyms_read(&names->table, RUNNING_SYMBOLS));
        if (!names->table.symbols.count)
            read_perf_cache(names, image);
    }
    names->shift = image ? find_shift(&names->table, image->identity) : 0;
    return NULL;
}

static bool is_in_image(const struct kallsyms *table, uint64_t address)
{
    return address - table->text < table->text_end - table->text;
}

struct error *kernel_names_find(struct kernel_names *names, const struct profile *profile,
                                uint64_t address, const char **name)
{
    struct kallsyms *table = &names->table;
    if (!is_in_image(table, address) && (*name = find_announced(names, address)))
        return NULL;
    const struct symbol_options *options = names->options;
    buffer_clear(&names->answer);
    if (options->ask_kernel && !options->kallsyms &&
        options->ask_kernel(options->asker_context, address, &names->answer)) {
        *name = names->answer.length ? buffer_string(&names->answer) : NULL;
        return buffer_check(&names->answer);
    }
    /* Modules and eBPF programs come and go. Reading again is slow, so it gets rarer. */
    bool stale = names->live && !options->kallsyms && table->symbols.count &&
                 !is_in_image(table, address) && clock_now() - names->read_time > names->lifetime;
    if (!names->tried || stale) {
        names->tried = true;
        TRY(load(names, profile));
        names->read_time = clock_now();
        names->lifetime = CLAMP(2 * names->lifetime, 2 * SECOND, LIFETIME_MAX);
    }
    /* Another boot has the image elsewhere, and the modules anywhere. */
    uint64_t shift = names->shift;
    *name = !shift || is_in_image(table, address + shift) ? kallsyms_find(table, address + shift)
                                                          : NULL;
    return NULL;
}
