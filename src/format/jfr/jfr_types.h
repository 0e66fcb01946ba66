/*
 * A flight recording describes itself: its metadata lists every type with its fields, and these
 * differ from one JDK to the next. So records are read by that list, and fields are found by name.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/string_table.h"

/* The fields that wick uses, of whichever type. */
enum jfr_name {
    JFR_UNUSED,
    JFR_START_TIME,
    JFR_DURATION,
    JFR_THREAD,
    JFR_STACK_TRACE,
    JFR_STATE,
    JFR_SAMPLES,
    JFR_TIME_SPAN,
    JFR_SAMPLING_PERIOD,
    JFR_LOST_SAMPLES,
    JFR_WEIGHT,
    JFR_SIZE,
    JFR_ALLOCATION_SIZE,
    JFR_TLAB_SIZE,
    JFR_AMOUNT,
    JFR_PID,
    JFR_NAME,
    JFR_VALUE,
    JFR_OS_NAME,
    JFR_OS_THREAD_ID,
    JFR_JAVA_NAME,
    JFR_VIRTUAL,
    JFR_TRUNCATED,
    JFR_FRAMES,
    JFR_METHOD,
    JFR_LINE_NUMBER,
    JFR_TYPE,
    JFR_NAME_COUNT,
};

enum jfr_encoding {
    JFR_UNDEFINED, /* a type that the metadata uses, but does not describe */
    JFR_VARINT,
    JFR_ONE_BYTE,
    JFR_FLOAT,
    JFR_DOUBLE,
    JFR_STRING,
    JFR_RECORD,
};

/* What the constants of a type are, for the types that wick looks into. */
enum jfr_pool {
    JFR_POOL_OTHER,
    JFR_POOL_WORDS, /* symbols, and the states of threads */
    JFR_POOL_THREADS,
    JFR_POOL_CLASSES,
    JFR_POOL_METHODS,
    JFR_POOL_FRAME_TYPES,
    JFR_POOL_STACKS,
};

struct jfr_field {
    uint32_t type; /* index in `types` */
    uint8_t name;  /* enum jfr_name */
    bool is_key;   /* it holds the key of a constant of that type, not the value */
    bool is_array;
    bool is_in_ticks; /* a span of time that is counted in the chunk's ticks, not in nanoseconds */
};

struct jfr_type {
    const char *name; /* "jdk.ExecutionSample" */
    enum jfr_encoding encoding;
    enum jfr_pool pool;
    uint32_t first_field, field_count;
    bool is_flat;                   /* a record of nothing but varints, as a stack's frame is */
    uint32_t named[JFR_NAME_COUNT]; /* one more than the field's index in `fields`, or 0 */
};

/* Zeroed, it is empty. */
struct jfr_types {
    VECTOR(struct jfr_type) types;
    VECTOR(struct jfr_field) fields;
    struct map indexes; /* by the file's id of a type */
    struct string_table strings;
};

/* The values of a record's fields. For a string, an array or a record, that is its position. */
struct jfr_record {
    const struct jfr_type *type;
    uint64_t values[JFR_NAME_COUNT];
};

/* Reads the body of a metadata event. Damage makes the cursor fail. */
must_check struct error *jfr_types_read(struct jfr_types *types, struct cursor *cursor);
void jfr_types_deinit(struct jfr_types *types);
/* NULL if the metadata does not describe a type with this id. */
const struct jfr_type *jfr_find_type(const struct jfr_types *types, uint64_t id);

/* Like LEB128, but a ninth byte is the last, and gives all its eight bits. */
static inline uint64_t jfr_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    size_t left = cursor_left(cursor);
    for (size_t i = 0; i < left; i++) {
        uint64_t byte = cursor->data[cursor->position + i];
        value |= (i < 8 ? byte & 0x7f : byte) << (7 * i);
        if (byte < 0x80 || i == 8) {
            cursor->position += i + 1;
            return value;
        }
    }
    cursor->failed = true;
    return 0;
}

/*
 * Steps over a string, and appends it to TEXT as UTF-8 unless that is NULL. Gives true if it is
 * only the *KEY of a constant string.
 */
bool jfr_read_string(struct cursor *cursor, struct buffer *text, uint64_t *key);

/* Reads one value of TYPE, which takes at least one byte or makes the cursor fail. */
void jfr_read_record(const struct jfr_types *types, const struct jfr_type *type,
                     struct cursor *cursor, struct jfr_record *record);

/* NULL if the type has no such field. */
static inline const struct jfr_field *jfr_field(const struct jfr_types *types,
                                                const struct jfr_type *type, enum jfr_name name)
{
    return type->named[name] ? &types->fields.items[type->named[name] - 1] : NULL;
}

/* 0 if the record has no such field. */
static inline uint64_t jfr_value(const struct jfr_record *record, enum jfr_name name)
{
    return record->type->named[name] ? record->values[name] : 0;
}
