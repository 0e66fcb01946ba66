#include "format/jfr/jfr_constants.h"

#include "base/input_limits.h"
#include "format/code_names.h"
#include "format/stream/span.h"
#include "format/text/printed_names.h"

#define UNKNOWN_NAME "[unknown]"

/* The names of methods may take this many times the size of the file, beyond the free bytes. */
enum { NAME_EXPANSION = 16, FREE_NAME_BYTES = 64 << 20 };

enum { MOST_RECENT_FRAMES = 1 << 15 };

/* The types of frames are numbered by the file, and known by their descriptions. */
enum code { CODE_JAVA, CODE_INLINED, CODE_NATIVE, CODE_KERNEL };

/* A constant that a field refers to. Its `meaning` depends on what kind of thing it is. */
struct reference {
    struct jfr_constant *constant;
    const struct jfr_type *type;
};

/* The constant is NULL unless the field is a key in such a POOL, and the chunk has that key. */
static inline struct reference follow(const struct jfr_constants *constants,
                                      const struct jfr_record *record, enum jfr_name name,
                                      enum jfr_pool pool)
{
    const struct jfr_types *types = &constants->chunk->types;
    const struct jfr_field *field = jfr_field(types, record->type, name);
    if (!field || !field->is_key || field->is_array || types->types.items[field->type].pool != pool)
        return (struct reference){0};
    return (struct reference){
        jfr_find_constant(constants->chunk, field->type, record->values[name]),
        &types->types.items[field->type],
    };
}

static void read_constant(const struct jfr_constants *constants, struct reference reference,
                          struct jfr_record *record)
{
    struct cursor cursor = jfr_cursor_at(constants->chunk, reference.constant->position);
    jfr_read_record(&constants->chunk->types, reference.type, &cursor, record);
}

static uint32_t intern_text(struct jfr_constants *constants)
{
    struct buffer *text = &constants->text;
    return profile_intern_text(constants->profile, buffer_string(text), text->length);
}

/* A string may be the key of a constant string, which may not be a key again. */
static uint32_t read_string(struct jfr_constants *constants, uint32_t type, uint64_t position)
{
    struct cursor cursor = jfr_cursor_at(constants->chunk, position);
    uint64_t key;
    buffer_clear(&constants->text);
    if (!jfr_read_string(&cursor, &constants->text, &key))
        return intern_text(constants);
    struct jfr_constant *constant = jfr_find_constant(constants->chunk, type, key);
    if (constant && !constant->meaning) {
        cursor = jfr_cursor_at(constants->chunk, constant->position);
        jfr_read_string(&cursor, &constants->text, &key);
        constant->meaning = intern_text(constants) + 1;
    }
    return constant ? constant->meaning - 1 : 0;
}

static uint32_t string_field(struct jfr_constants *constants, const struct jfr_record *record,
                             enum jfr_name name)
{
    const struct jfr_types *types = &constants->chunk->types;
    const struct jfr_field *field = jfr_field(types, record->type, name);
    if (!field || field->is_key || field->is_array ||
        types->types.items[field->type].encoding != JFR_STRING)
        return 0;
    return read_string(constants, field->type, record->values[name]);
}

uint32_t jfr_text(struct jfr_constants *constants, const struct jfr_record *record,
                  enum jfr_name name)
{
    struct reference word = follow(constants, record, name, JFR_POOL_WORDS);
    if (!word.constant)
        return string_field(constants, record, name);
    if (!word.constant->meaning) {
        struct jfr_record inner;
        read_constant(constants, word, &inner);
        word.constant->meaning = string_field(constants, &inner, JFR_NAME) + 1;
    }
    return word.constant->meaning - 1;
}

uint32_t jfr_thread(struct jfr_constants *constants, const struct jfr_record *event)
{
    struct reference found = follow(constants, event, JFR_THREAD, JFR_POOL_THREADS);
    if (found.constant && found.constant->meaning)
        return found.constant->meaning - 1;
    struct profile *profile = constants->profile;
    struct thread thread = {
        .pid = constants->pid,
        .process_name = profile_intern_string(profile, "java"),
    };
    const char *unnamed = UNKNOWN_NAME;
    if (found.constant) {
        struct jfr_record record;
        read_constant(constants, found, &record);
        thread.tid = (uint32_t)jfr_value(&record, JFR_OS_THREAD_ID);
        thread.name = jfr_text(constants, &record, JFR_JAVA_NAME);
        if (jfr_value(&record, JFR_VIRTUAL))
            unnamed = "[virtual thread]";
        else if (!thread.name)
            thread.name = jfr_text(constants, &record, JFR_OS_NAME);
    }
    if (!thread.name)
        thread.name = profile_intern_string(profile, unnamed);
    uint32_t id = profile_intern_thread(profile, &thread);
    if (found.constant)
        found.constant->meaning = id + 1;
    return id;
}

static uint32_t class_name(struct jfr_constants *constants, const struct jfr_record *record,
                           enum jfr_name name)
{
    struct reference found = follow(constants, record, name, JFR_POOL_CLASSES);
    if (found.constant && !found.constant->meaning) {
        struct jfr_record class;
        read_constant(constants, found, &class);
        found.constant->meaning = jfr_text(constants, &class, JFR_NAME) + 1;
    }
    return found.constant ? found.constant->meaning - 1 : 0;
}

static struct span string_span(const struct profile *profile, uint32_t id)
{
    return span_over(profile_string(profile, id), string_table_length(&profile->strings, id));
}

/* Many methods can share one long name, and so make names far larger than the file. */
static bool may_build_name(struct jfr_constants *constants, size_t length)
{
    const struct cursor *bytes = &constants->chunk->bytes;
    constants->name_bytes += length;
    if (constants->name_bytes > FREE_NAME_BYTES &&
        constants->name_bytes / NAME_EXPANSION > bytes->origin + bytes->size && !constants->error)
        constants->error = error_create(ERROR_INPUT,
                                        "its methods' names take more than the limit of %d times "
                                        "its size; check that a JVM wrote it",
                                        NAME_EXPANSION);
    return !constants->error;
}

static uint32_t java_name(struct jfr_constants *constants, struct span class, struct span method)
{
    struct buffer *text = &constants->text;
    buffer_clear(text);
    class = java_class_without_address(class);
    for (const char *at = class.start; at < class.end; at++)
        buffer_append_byte(text, *at == '/' ? '.' : *at);
    if (text->length && !span_empty(method))
        buffer_append_byte(text, '.');
    buffer_append(text, method.start, span_length(method));
    return intern_text(constants);
}

/* async-profiler writes a native function as a method whose class is the library. */
static uint32_t native_module(struct jfr_constants *constants, uint32_t library, enum code code)
{
    struct profile *profile = constants->profile;
    struct module module = {.path = library, .kind = FRAME_KERNEL};
    if (code == CODE_KERNEL)
        module.path = profile_intern_string(profile, "[kernel]");
    else
        module.kind = (uint8_t)kind_of_module_path(profile_string(profile, library));
    return module.path ? profile_intern_module(profile, &module) : 0;
}

static struct jfr_method method_of(struct jfr_constants *constants, const struct jfr_record *frame,
                                   enum code code)
{
    struct profile *profile = constants->profile;
    struct reference found = follow(constants, frame, JFR_METHOD, JFR_POOL_METHODS);
    if (found.constant && found.constant->meaning)
        return constants->methods.items[found.constant->meaning - 1];
    struct jfr_method method = {.kind = FRAME_JIT};
    if (found.constant) {
        struct jfr_record record;
        read_constant(constants, found, &record);
        uint32_t class = class_name(constants, &record, JFR_TYPE);
        method.name = jfr_text(constants, &record, JFR_NAME);
        struct span first = string_span(profile, class), last = string_span(profile, method.name);
        if (!may_build_name(constants, span_length(first) + span_length(last)))
            return method;
        if (code == CODE_JAVA || code == CODE_INLINED) {
            method.name = java_name(constants, first, last);
        } else {
            method.module = native_module(constants, class, code);
            method.kind = profile->modules.items[method.module].kind;
        }
    }
    if (!method.name)
        method.name = profile_intern_string(profile, UNKNOWN_NAME);
    if (found.constant && vector_push(&constants->methods, method))
        found.constant->meaning = (uint32_t)constants->methods.count;
    else if (found.constant)
        profile->out_of_memory = true;
    return method;
}

static enum code code_of(const struct jfr_constants *constants, const struct jfr_record *frame)
{
    struct jfr_constant *type = follow(constants, frame, JFR_TYPE, JFR_POOL_FRAME_TYPES).constant;
    enum code code = type ? type->meaning : CODE_JAVA;
    /* To the JDK, a native frame is that of a Java method which is declared `native`. */
    return code == CODE_NATIVE && !constants->from_async_profiler ? CODE_JAVA : code;
}

/* The same few frames come again and again, so the latest are kept at hand. */
static uint32_t intern_frame(struct jfr_constants *constants, const struct jfr_record *record)
{
    struct jfr_frame wanted = {jfr_value(record, JFR_METHOD), jfr_value(record, JFR_TYPE),
                               (int32_t)jfr_value(record, JFR_LINE_NUMBER)};
    uint64_t hash =
        hash_pair(wanted.method, pack_pair((uint32_t)wanted.type, (uint32_t)wanted.line));
    struct jfr_frame *known = &constants->recent.items[hash & (constants->recent.count - 1)];
    if (known->location && known->method == wanted.method && known->type == wanted.type &&
        known->line == wanted.line)
        return known->location;
    enum code code = code_of(constants, record);
    struct jfr_method method = method_of(constants, record, code);
    struct frame frame = {
        .name = method.name,
        .line = (uint32_t)MAX(wanted.line, 0),
        .kind = method.kind,
        .flags = code == CODE_INLINED ? FRAME_INLINED : 0,
    };
    wanted.location = profile_intern_named(constants->profile, method.module, &frame, 1);
    *known = wanted;
    return wanted.location;
}

/* Sets `path` to the locations of a stack, the innermost first. */
static struct error *read_frames(struct jfr_constants *constants, const struct jfr_record *trace)
{
    const struct jfr_types *types = &constants->chunk->types;
    const struct jfr_field *field = jfr_field(types, trace->type, JFR_FRAMES);
    if (!field || !field->is_array || field->is_key)
        return NULL;
    struct cursor frames = jfr_cursor_at(constants->chunk, trace->values[JFR_FRAMES]);
    uint64_t count = jfr_varint(&frames);
    if (count > LIMIT_STACK_DEPTH)
        return error_create(
            ERROR_INPUT, "a stack is deeper than the limit of %u; record with a lower stackdepth",
            LIMIT_STACK_DEPTH);
    for (; count; count--) {
        struct jfr_record frame;
        jfr_read_record(types, &types->types.items[field->type], &frames, &frame);
        TRY_ALLOC(vector_push(&constants->path, intern_frame(constants, &frame)));
    }
    return NULL;
}

uint32_t jfr_stack(struct jfr_constants *constants, const struct jfr_record *event, bool *truncated)
{
    struct reference found = follow(constants, event, JFR_STACK_TRACE, JFR_POOL_STACKS);
    *truncated = found.constant && found.constant->truncated;
    if (found.constant && found.constant->meaning)
        return found.constant->meaning - 1;
    struct profile *profile = constants->profile;
    uint32_t stack = 0;
    constants->path.count = 0;
    if (found.constant) {
        struct jfr_record trace;
        read_constant(constants, found, &trace);
        struct error *error = read_frames(constants, &trace);
        constants->error = error_first(constants->error, error);
        *truncated = jfr_value(&trace, JFR_TRUNCATED);
    }
    if (*truncated || !constants->path.count) {
        const char *name = *truncated ? TRUNCATED_NAME : UNKNOWN_NAME;
        stack =
            profile_intern_stack(profile, 0, profile_intern_marker(profile, name, FRAME_MARKER));
    }
    for (size_t i = constants->path.count; i--;)
        stack = profile_intern_stack(profile, stack, constants->path.items[i]);
    if (found.constant)
        *found.constant = (struct jfr_constant){found.constant->position, *truncated, stack + 1};
    return stack;
}

/* Only async-profiler has a type for the kernel's frames. */
static void read_frame_types(struct jfr_constants *constants, const struct jfr_type *type)
{
    struct jfr_chunk *chunk = constants->chunk;
    const struct map *pool = &chunk->pools.items[type - chunk->types.types.items];
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(pool, &position));) {
        struct jfr_constant *constant = &chunk->constants.items[slot->value];
        struct jfr_record record;
        read_constant(constants, (struct reference){constant, type}, &record);
        const char *name =
            profile_string(constants->profile, string_field(constants, &record, JFR_NAME));
        constant->meaning = string_equal(name, "Inlined")  ? CODE_INLINED
                            : string_equal(name, "Kernel") ? CODE_KERNEL
                            : string_equal(name, "Native") || string_equal(name, "C++")
                                ? CODE_NATIVE
                                : CODE_JAVA;
        constants->from_async_profiler |= constant->meaning == CODE_KERNEL;
    }
}

struct error *jfr_constants_begin(struct jfr_constants *constants, struct jfr_chunk *chunk)
{
    size_t slots = 1;
    while (slots < MIN(chunk->constants.count, MOST_RECENT_FRAMES))
        slots *= 2;
    constants->recent.count = 0;
    TRY_ALLOC(vector_resize(&constants->recent, slots));
    constants->chunk = chunk;
    constants->methods.count = 0;
    constants->from_async_profiler = false;
    vector_for_each (type, &chunk->types.types)
        if (type->pool == JFR_POOL_FRAME_TYPES)
            read_frame_types(constants, type);
    return NULL;
}

struct error *jfr_constants_check(struct jfr_constants *constants)
{
    return error_first(TAKE(constants->error), buffer_check(&constants->text));
}

void jfr_constants_deinit(struct jfr_constants *constants)
{
    error_destroy(constants->error);
    vector_deinit(&constants->methods);
    vector_deinit(&constants->recent);
    vector_deinit(&constants->path);
    buffer_deinit(&constants->text);
}
