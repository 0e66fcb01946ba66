#include "capture/event/lock_names.h"

#include "symbol/code_file.h"

#include <inttypes.h>

void lock_names_deinit(struct lock_names *names)
{
    map_deinit(&names->variables);
    buffer_deinit(&names->name);
}

/* Two source files may each have a static `lock`. All but the first get their place added. */
static struct error *tell_apart(struct lock_names *names, const char *module, uint64_t start)
{
    uint64_t variable = hash_pair(hash_bytes(module, strlen(module)), start) | 1;
    uint64_t *first =
        map_insert(&names->variables, hash_bytes(buffer_string(&names->name), names->name.length));
    TRY_ALLOC(first);
    *first = *first ?: variable;
    if (*first != variable)
        buffer_printf(&names->name, " (%s+0x%" PRIx64 ")", module, start);
    return NULL;
}

/* gcc numbers the static variables of functions, and the numbers change from build to build. */
static void drop_number(struct buffer *name)
{
    const char *dot = strrchr(buffer_string(name), '.');
    if (dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        name->length = (size_t)(dot - name->data);
}

struct error *name_lock(struct lock_names *names, uint32_t pid, uint64_t address, const char **name)
{
    struct recording *recording = names->recording;
    struct code_file *file;
    uint32_t module;
    uint64_t inside, start;
    TRY(ingest_find_data(recording->ingest, pid, address, &module, &file, &inside));
    buffer_clear(&names->name);
    if (file && code_file_append_variable(file, inside, &names->name, &start)) {
        drop_number(&names->name);
        TRY(tell_apart(names, profile_module_name(recording->profile, module), start));
        if (inside != start)
            buffer_printf(&names->name, "+0x%" PRIx64, inside - start);
    } else {
        buffer_printf(&names->name, "0x%" PRIx64, address);
    }
    *name = buffer_string(&names->name);
    return buffer_check(&names->name);
}
