#include "runtime/python/codes.h"

#include "runtime/python/lines.h"

#include <utf8proc.h>

#define EPOCH (UINT64_C(1) << PYTHON_EPOCH_BITS)

enum { MOST_BYTES = 64 << 20, MOST_LOCATIONS = 1 << 17 };

struct known_code {
    uint64_t time; /* when it was last described */
    size_t size;
    bool is_internal;
    const char *name, *file; /* all three point into `bytes` */
    struct python_lines lines;
    char bytes[];
};

void python_codes_deinit(struct python_codes *codes)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&codes->codes, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&codes->codes);
    map_deinit(&codes->locations);
}

bool python_codes_touch(struct python_codes *codes, uint64_t stamp, uint64_t time)
{
    struct known_code *known = map_get_pointer(&codes->codes, stamp);
    if (known)
        known->time = MAX(known->time, time);
    return known != NULL;
}

/* Whatever is still in use has been described again since. */
static struct error *forget_old(struct python_codes *codes, uint64_t time)
{
    if (time < codes->next_sweep)
        return NULL;
    codes->next_sweep = time + EPOCH;
    cleanup_vector u64_vector old = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&codes->codes, &position));)
        if (((struct known_code *)map_value_pointer(slot->value))->time + 2 * EPOCH < time)
            TRY_ALLOC(vector_push(&old, slot->key));
    vector_for_each (stamp, &old) {
        struct known_code *known = map_get_pointer(&codes->codes, *stamp);
        codes->bytes -= known->size;
        free(known);
        map_remove(&codes->codes, *stamp);
    }
    return NULL;
}

/* As UTF-8. False if it is no text. */
static bool append_text(const struct python_text *text, struct buffer *out)
{
    enum { ESCAPED_BYTES = 0xdc00 }; /* how Python holds those of a path that are no UTF-8 */
    size_t width = text->width;
    if ((width != 1 && width != 2 && width != 4) || text->size > sizeof(text->bytes))
        return false;
    if (text->is_cut)
        buffer_append_string(out, "...");
    for (size_t at = 0; at + width <= text->size; at += width) {
        int32_t character = 0;
        uint8_t encoded[4];
        memcpy(&character, text->bytes + at, width);
        if (character >= ESCAPED_BYTES + 0x80 && character <= ESCAPED_BYTES + 0xff)
            buffer_append_byte(out, character - ESCAPED_BYTES);
        else if (character > 0 && utf8proc_codepoint_valid(character))
            buffer_append(out, encoded, (size_t)utf8proc_encode_char(character, encoded));
        else
            return false;
    }
    return true;
}

/* The file's name; with its folder, if the name alone says nothing. */
static const char *short_path(const char *path)
{
    const char *name = path_base(path);
    if (name == path || !string_equal(name, "__init__.py"))
        return name;
    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    return slash ? slash + 1 : path;
}

static bool is_in_file(const struct runtime_process *process, uint64_t address, const char *text)
{
    const struct python_file *file = (const struct python_file *)process->file;
    char found[8];
    return object_read(file->object, address - process->bias, found, strlen(text) + 1) &&
           memcmp(found, text, strlen(text) + 1) == 0;
}

struct error *python_codes_add(struct python_codes *codes, const struct runtime_process *process,
                               const struct python_code *code, uint64_t time)
{
    if (python_codes_touch(codes, code->stamp, time))
        return NULL;
    TRY(forget_old(codes, time));
    cleanup_buffer struct buffer name = {0}, path = {0};
    if (codes->bytes > MOST_BYTES || !is_in_file(process, code->type_name, "code") ||
        !append_text(&code->name, &name) || !append_text(&code->file, &path))
        return NULL;
    /* The frame that checks what __init__ returns, from 3.13. Tracebacks leave it out too. */
    bool is_internal =
        code->name.object == code->file.object && string_equal(buffer_string(&name), "__init__");
    buffer_printf(&name, " (%s)", short_path(buffer_string(&path)));
    TRY(buffer_check(&name));
    TRY(buffer_check(&path));
    size_t size = sizeof(struct known_code) + name.length + path.length + 2 + code->lines_size;
    struct known_code *known = malloc(size);
    TRY_ALLOC(known);
    char *file = stpcpy(known->bytes, buffer_string(&name)) + 1;
    char *lines = stpcpy(file, buffer_string(&path)) + 1;
    known->time = time;
    known->size = size;
    known->is_internal = is_internal;
    known->name = known->bytes;
    known->file = file;
    known->lines =
        (struct python_lines){memcpy(lines, code->lines, code->lines_size), code->lines_size,
                              code->lines_size == sizeof(code->lines), code->first_line};
    if (!map_set_pointer(&codes->codes, code->stamp, known)) {
        free(known);
        return error_no_memory();
    }
    codes->bytes += size;
    return NULL;
}

enum frame_finding python_codes_locate(struct python_codes *codes,
                                       const struct runtime_process *process,
                                       const struct python_frame *frame, uint32_t *location)
{
    struct profile *profile = process->profile;
    if (codes->epoch != profile->epoch || codes->locations.count > MOST_LOCATIONS) {
        map_deinit(&codes->locations);
        codes->epoch = profile->epoch;
    }
    uint64_t key = hash_pair(frame->stamp, (uint32_t)frame->offset);
    const uint64_t *cached = map_find(&codes->locations, key);
    if (likely(cached)) {
        *location = (uint32_t)*cached;
        return FRAME_IS_NAMED;
    }
    const struct known_code *known = map_get_pointer(&codes->codes, frame->stamp);
    if (!known || known->is_internal)
        return known ? FRAME_IS_INTERNAL : FRAME_IS_UNKNOWN;
    unsigned minor = ((const struct python_file *)process->file)->layout.minor;
    const struct module module = {profile_intern_string(profile, "[python]"), FRAME_JIT};
    const struct frame named = {
        profile_intern_string(profile, known->name), profile_intern_string(profile, known->file),
        python_line(&known->lines, minor, frame->offset), FRAME_JIT, FRAME_SCRIPT};
    *location = profile_intern_named(profile, profile_intern_module(profile, &module), &named, 1);
    profile->out_of_memory |= !map_set(&codes->locations, key, *location);
    return FRAME_IS_NAMED;
}
