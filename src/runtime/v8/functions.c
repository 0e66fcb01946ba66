#include "runtime/v8/functions.h"

#include <utf8proc.h>

enum { MOST_STRING_NODES = 256 };

void v8_functions_deinit(struct v8_functions *functions)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&functions->by_stamp, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&functions->by_stamp);
    functions->bytes = 0;
}

/* From Latin-1 or UTF-16 to UTF-8. */
static void append_piece(const struct v8_piece *piece, const uint8_t *bytes, struct buffer *out)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF = 0x400, REPLACEMENT = 0xfffd };
    size_t width = piece->width;
    if (piece->is_cut)
        buffer_append_string(out, "...");
    for (size_t at = 0; at + width <= piece->size; at += width) {
        int32_t character = 0, next = 0;
        uint8_t encoded[4];
        memcpy(&character, bytes + at, width);
        if (character >= HIGH && character < LOW && at + 4 <= piece->size)
            memcpy(&next, bytes + at + 2, 2);
        if (next >= LOW && next < LOW + HALF) {
            character = 0x10000 + (character - HIGH) * HALF + next - LOW;
            at += 2;
        }
        if (!character || !utf8proc_codepoint_valid(character))
            character = REPLACEMENT;
        buffer_append(out, encoded, (size_t)utf8proc_encode_char(character, encoded));
    }
}

static bool join_pieces(const struct v8_description *description, struct buffer texts[V8_TEXTS])
{
    struct v8_piece piece;
    for (size_t at = 0; at < description->size; at += (piece.size + 7U) / 8 * 8) {
        memcpy(&piece, description->pieces + at, sizeof(piece));
        at += sizeof(piece);
        if (piece.text >= V8_TEXTS || (piece.width != 1 && piece.width != 2) ||
            at + piece.size > description->size)
            return false;
        append_piece(&piece, description->pieces + at, &texts[piece.text]);
    }
    return true;
}

/* The file's name; with its folder, if the name alone says nothing. node's own keep their whole. */
static const char *short_path(const char *path)
{
    const char *name = path_base(path);
    if (starts_with(path, "node:"))
        return path;
    if (name == path || !starts_with(name, "index."))
        return name;
    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    return slash ? slash + 1 : path;
}

/* For `Parser.prototype.feed = function () {}`, V8 infers the name Parser.feed. */
static void compose_name(struct buffer texts[V8_TEXTS], const char *path, struct buffer *out)
{
    const char *name = buffer_string(&texts[V8_NAME]);
    const char *inferred = buffer_string(&texts[V8_INFERRED_NAME]), *dot = strrchr(inferred, '.');
    if (!*name || (dot && string_equal(dot + 1, name)))
        name = inferred;
    buffer_append_string(out, *name ? name : "(anonymous)");
    if (*path)
        buffer_printf(out, " (%s)", short_path(path));
}

static const struct v8_function *add(struct v8_functions *functions,
                                     const struct v8_description *description)
{
    struct buffer texts[V8_TEXTS] = {0};
    cleanup_buffer struct buffer name = {0};
    bool is_whole = join_pieces(description, texts);
    const char *path = buffer_string(&texts[V8_PATH]);
    path += starts_with(path, "file:///") ? strlen("file://") : 0;
    compose_name(texts, path, &name);
    size_t path_at = name.length + 1;
    buffer_append_byte(&name, 0);
    buffer_append(&name, path, strlen(path) + 1);
    for (size_t i = 0; i < V8_TEXTS; i++) {
        is_whole &= !texts[i].failed;
        buffer_deinit(&texts[i]);
    }
    size_t size = sizeof(struct v8_function) + name.length;
    cleanup_free struct v8_function *function = is_whole && !name.failed ? malloc(size) : NULL;
    if (!function || !map_set_pointer(&functions->by_stamp, description->stamp, function))
        return NULL;
    *function =
        (struct v8_function){description->stamp,     description->shared, description->script,
                             description->script_id, description->number, function->name + path_at};
    memcpy(function->name, name.data, name.length);
    functions->bytes += size;
    return TAKE(function);
}

void v8_functions_learn(struct v8_functions *functions, const void *bytes, size_t size)
{
    struct v8_description description;
    size_t fixed = offsetof(struct v8_description, pieces);
    if (size < fixed || size > fixed + V8_PIECES_SIZE)
        return;
    memcpy(&description, bytes, size);
    if (description.size == size - fixed && size % 8 == 0 && description.stamp & 1 &&
        !map_find(&functions->by_stamp, description.stamp))
        add(functions, &description);
}

const struct v8_function *v8_functions_read(struct v8_functions *functions, struct v8_heap *heap,
                                            uint64_t shared)
{
    struct v8_walk *walk = &heap->walk;
    struct v8_description description;
    description.stamp = v8_heap_stamp(heap, shared);
    const struct v8_function *known = map_get_pointer(&functions->by_stamp, description.stamp);
    if (known || !v8_begin_description(walk, &description))
        return known;
    v8_open_scope(walk);
    for (size_t nodes = 0; v8_has_more_text(walk); nodes++)
        if (nodes == MOST_STRING_NODES || !v8_take_string(walk) || !v8_copy_run(walk, &description))
            return NULL;
    /* The collector may have taken it, or the process may have ended, while it was read. */
    v8_heap_begin(heap, (uint32_t)walk->tid);
    return v8_heap_stamp(heap, shared) == description.stamp ? add(functions, &description) : NULL;
}

const struct v8_function *v8_functions_find(struct v8_functions *functions, struct v8_heap *heap,
                                            const struct v8_frame *frame)
{
    const struct v8_function *function = map_get_pointer(&functions->by_stamp, frame->stamp);
    if (!function)
        function = v8_functions_read(functions, heap, frame->shared);
    return function && function->stamp == frame->stamp ? function : NULL;
}
