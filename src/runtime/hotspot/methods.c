#include "runtime/hotspot/methods.h"

#include "runtime/hotspot/numbers.h"

#include <utf8proc.h>

enum { LONGEST_SYMBOL = 4096, MOST_LINE_BYTES = 64 << 10, HAS_LINES = 1, LONG_STEP = 0xff };

void java_methods_deinit(struct java_methods *methods)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&methods->by_address, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&methods->by_address);
    buffer_deinit(&methods->text);
}

/* Java writes a character past U+FFFF as two surrogates, of three bytes each. */
static void append_java_text(struct buffer *out, const uint8_t *text, size_t length)
{
    for (const uint8_t *pair; (pair = memchr(text, 0xed, length));) {
        size_t before = (size_t)(pair - text), taken = 1;
        buffer_append(out, text, before);
        if (length - before >= 6 && (pair[1] & 0xf0) == 0xa0 && pair[3] == 0xed) {
            uint8_t encoded[4];
            int32_t character = 0x10000 + ((pair[1] & 0xf) << 16 | (pair[2] & 0x3f) << 10 |
                                           (pair[4] & 0xf) << 6 | (pair[5] & 0x3f));
            buffer_append(out, encoded, (size_t)utf8proc_encode_char(character, encoded));
            taken = 6;
        } else {
            buffer_append_byte(out, *pair);
        }
        text += before + taken;
        length -= before + taken;
    }
    buffer_append(out, text, length);
}

static bool append_symbol(struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
    uint8_t text[LONGEST_SYMBOL];
    size_t length = read_unsigned(jvm->memory, symbol + jvm->layout.symbol_length, 2);
    if (!length || length > sizeof(text) ||
        !memory_read(jvm->memory, symbol + jvm->layout.symbol_body, text, length) ||
        memchr(text, '\0', length))
        return false;
    append_java_text(out, text, length);
    return !out->failed;
}

/* The symbol of POOL whose index is at the address INDEX_AT. */
static bool append_constant(struct jvm *jvm, uint64_t pool, uint64_t index_at, struct buffer *out)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t index = read_unsigned(jvm->memory, index_at, 2);
    return index && index < read_unsigned(jvm->memory, pool + layout->pool_length, 4) &&
           append_symbol(jvm, read_word(jvm->memory, pool + layout->sizeof_pool + 8 * index), out);
}

/* Makes TEXT the method's name, a NUL, and its source's path within the class path, if known. */
static bool read_names(struct jvm *jvm, uint64_t constant, struct buffer *text)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t pool = read_word(jvm->memory, constant + layout->constant_pool);
    uint64_t owner = read_word(jvm->memory, pool + layout->pool_class);
    buffer_clear(text);
    if (!pool || !owner ||
        !append_symbol(jvm, read_word(jvm->memory, owner + layout->class_name), text))
        return false;
    /* The name of a hidden class, such as a lambda's, ends in an address. */
    const char *address = strstr(buffer_string(text), "+0x");
    if (address)
        text->length = (size_t)(address - buffer_string(text));
    char folder[LONGEST_SYMBOL];
    size_t folder_length = 0;
    memcpy(folder, text->data, text->length);
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] == '/') {
            text->data[i] = '.';
            folder_length = i + 1;
        }
    }
    buffer_append_byte(text, '.');
    if (!append_constant(jvm, pool, constant + layout->constant_name, text))
        return false;
    buffer_append_byte(text, '\0');
    size_t name_size = text->length;
    buffer_append(text, folder, folder_length);
    if (!append_constant(
            jvm, pool,
            layout->pool_source ? pool + layout->pool_source : owner + layout->class_source, text))
        text->length = name_size;
    buffer_append_byte(text, '\0');
    return !text->failed;
}

/* Moves to the next pair of a table of lines. False at its end. */
static bool next_line(struct cursor *table, unsigned release, uint32_t *index, uint32_t *line)
{
    uint8_t step = cursor_u8(table);
    *index += step == LONG_STEP ? cursor_hotspot_difference(table, release) : step >> 3u;
    *line += step == LONG_STEP ? cursor_hotspot_difference(table, release) : step & 7u;
    return step && !table->failed;
}

/* The table of lines follows the bytecodes. Other tables follow it, up to the struct's end. */
static struct java_method *read_method(struct java_methods *methods, struct jvm *jvm,
                                       uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct memory *memory = jvm->memory;
    uint64_t constant = address % 8 ? 0 : read_word(memory, address + layout->method_constant);
    uint64_t size = 8 * read_unsigned(memory, constant + layout->constant_words, 4);
    uint64_t code_size = read_unsigned(memory, constant + layout->constant_code_size, 2);
    uint64_t lines_at = layout->sizeof_constant + code_size;
    if (!constant || size < lines_at || !read_names(jvm, constant, &methods->text))
        return NULL;
    bool has_lines = read_unsigned(memory, constant + layout->constant_flags, 1) & HAS_LINES;
    size_t lines_size = has_lines ? MIN(size - lines_at, MOST_LINE_BYTES) : 0;
    struct java_method *method = malloc(sizeof(*method) + methods->text.length + lines_size);
    if (!method)
        return NULL;
    uint8_t *lines = (uint8_t *)method->name + methods->text.length;
    *method = (struct java_method){.bytecodes = constant + layout->sizeof_constant,
                                   .bytecode_size = (uint32_t)code_size,
                                   .lines_size = (uint32_t)lines_size,
                                   .lines = lines};
    memcpy(method->name, methods->text.data, methods->text.length);
    method->file = method->name + strlen(method->name) + 1;
    memory_read(memory, constant + lines_at, lines, lines_size);
    return method;
}

static size_t size_of_contents(const struct java_method *method)
{
    return (size_t)((const char *)method->lines - method->name) + method->lines_size;
}

static bool is_same(const struct java_method *a, const struct java_method *b)
{
    return a->bytecodes == b->bytecodes && a->bytecode_size == b->bytecode_size &&
           size_of_contents(a) == size_of_contents(b) &&
           memcmp(a->name, b->name, size_of_contents(a)) == 0;
}

/* KNOWN is what has been kept for ADDRESS, or NULL. */
static struct java_method *renew(struct java_methods *methods, struct jvm *jvm, uint64_t address,
                                 struct java_method *known)
{
    memory_begin_trail(jvm->memory, known ? &known->trail : NULL);
    cleanup_free struct java_method *method =
        jvm->bytes < (size_t)2 * MOST_JVM_BYTES ? read_method(methods, jvm, address) : NULL;
    if (!method)
        return NULL;
    memory_end_trail(jvm->memory, &method->trail);
    if (known && is_same(known, method)) {
        lifetime_extend(jvm, &known->lifetime);
        return known;
    }
    if (known)
        jvm_note_reuse(jvm, known->lifetime.used);
    method->lifetime = lifetime_start(jvm, true);
    method->serial = ++methods->last_serial;
    if (!map_set_pointer(&methods->by_address, address, method))
        return NULL;
    jvm->bytes += sizeof(*method) + size_of_contents(method);
    free(known);
    return TAKE(method);
}

const struct java_method *java_method_at(struct java_methods *methods, struct jvm *jvm,
                                         uint64_t address, uint64_t bytecode)
{
    struct java_method *method = map_get_pointer(&methods->by_address, address);
    if (!method || !lifetime_covers(jvm, &method->lifetime) ||
        (bytecode && method->bytecode_size && !java_method_holds(method, bytecode) &&
         method->lifetime.read < jvm->time))
        method = renew(methods, jvm, address, method);
    return method && jvm->time >= method->lifetime.since ? method : NULL;
}

const struct java_method *java_method_held_at(struct java_methods *methods, struct jvm *jvm,
                                              uint64_t address, uint64_t alive_from)
{
    struct java_method *method = map_get_pointer(&methods->by_address, address);
    if (!method || method->lifetime.read <= alive_from || jvm->time < method->lifetime.since)
        return java_method_at(methods, jvm, address, 0);
    method->lifetime.used = jvm->time;
    return method;
}

/* The pairs are in no order. The one that starts last before INDEX counts. */
static uint32_t line_at(const struct java_method *method, unsigned release, uint32_t index)
{
    struct cursor table = cursor_over(method->lines, method->lines_size);
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    while (index != NO_BYTECODE && next_line(&table, release, &start, &line)) {
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

struct frame java_method_frame(const struct java_method *method, const struct jvm *jvm,
                               uint32_t index)
{
    struct profile *profile = jvm->common.profile;
    return (struct frame){profile_intern_string(profile, method->name),
                          profile_intern_string(profile, method->file),
                          line_at(method, jvm->file->release, index), FRAME_JIT, FRAME_SCRIPT};
}
