/*
 * Reads a large JSON document in pieces. Jansson's tree takes some twenty times the bytes of its
 * text and holds numbers as doubles, so long arrays are walked in place, their numbers are read
 * exactly, and only small objects go to Jansson. The first fault is remembered with its line and
 * column, and ends every walk: read on, then call json_reader_check.
 */
#pragma once

#include "format/import.h"
#include "format/stream/span.h"

#include <jansson.h>

/* Counted from 0. */
struct json_position {
    size_t line, column;
};

struct json_reader {
    const char *title; /* of the format, for messages */
    struct span document, root;
    struct json_position origin; /* where `document` starts, if it is only a part of the input */
    struct error *error;
};

/* Billionths, which is as fine as weights get. */
__extension__ typedef __int128 json_fixed;
#define JSON_FIXED_ONE ((json_fixed)1000000000)

static inline bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline const char *json_skip_space(const char *position, const char *end)
{
    while (position < end && json_is_space(*position))
        position++;
    return position;
}

struct json_position json_position_after(struct json_position position, struct span text);

/* Whether HEAD starts a JSON object. */
bool json_head_is_object(const struct input_head *head);
/* Whether it holds TEXT anywhere. */
bool json_head_holds(const struct input_head *head, const char *text);
/* Whether it holds a member of this name, at any depth. */
bool json_head_has_key(const struct input_head *head, const char *name);

/* Takes all of the input, which must be one object. Call json_reader_deinit in any case. */
must_check struct error *json_reader_init(struct input *input, const char *title,
                                          struct json_reader *reader);
void json_reader_deinit(struct json_reader *reader);
must_check struct error *json_reader_check(struct json_reader *reader);

/* Remembers a fault at a value, unless there is one already. */
void json_fail(struct json_reader *reader, struct span at, const char *format, ...)
    printf_like(3, 4);

/* A value is its text. A member that is absent or null is empty, and lies at its object's start. */
static inline bool json_present(struct span value)
{
    return !span_empty(value);
}

/*
 * Where the value that starts TEXT ends; or NULL after a fault, or if TEXT ends first. What lies
 * inside is checked when it is read.
 */
const char *json_value_end(struct json_reader *reader, struct span text);

/* The first member of that name. It is absent if OBJECT is absent, or is no object. */
struct span json_member(struct json_reader *reader, struct span object, const char *name);
/* Sets VALUES[I] to the member called KEYS[I]. KEYS ends with NULL. */
void json_members(struct json_reader *reader, struct span object, const char *const *keys,
                  struct span *values);

/* What is left of an array's elements, or of an object's members. */
struct json_walk {
    const char *position, *end;
    bool started;
};

/* KEY names the array if it is missing or is something else. */
struct json_walk json_elements(struct json_reader *reader, struct span array, const char *key);
bool json_next(struct json_reader *reader, struct json_walk *walk, struct span *element);
/* Anything but an object has no members. */
struct json_walk json_walk_members(struct span object);
bool json_next_member(struct json_reader *reader, struct json_walk *walk, struct span *key,
                      struct span *value);

/* The number times 10^EXPONENT, rounded. Its whole part must fit in 64 bits. */
json_fixed json_read_fixed(struct json_reader *reader, struct span number, int exponent);
/*
 * A weight that was read at AT, with the least scale that holds it. With OWED it is rounded to a
 * whole number, and what one weight loses the next one gains, so that their total stays true.
 */
struct decimal json_weight(struct json_reader *reader, struct span at, json_fixed weight,
                           json_fixed *owed);
/* A whole number that is not negative. */
uint64_t json_read_index(struct json_reader *reader, struct span number);
/* In nanoseconds, some 73 years: sums and differences of such times stay inside 64 bits. */
#define JSON_LATEST_TIME (INT64_MAX / 4)
/* BASE plus a number of microseconds, in nanoseconds. */
int64_t json_read_microseconds(struct json_reader *reader, struct span number, int64_t base);
/* The id of a string in the profile, or 0 for anything else. */
uint32_t json_read_string(struct json_reader *reader, struct profile *profile, struct span value);
/* A string as it is written between its quotes; any other value as it is. */
struct span json_unquoted(struct span value);
/* Whether the value is the string TEXT, written without escapes. */
bool json_is_text(struct span value, const char *text);

/* A value as Jansson's tree, or NULL after a fault or if it is absent. */
json_t *json_read_tree(struct json_reader *reader, struct span value);
#define cleanup_json cleanup(json_decrefp)
/* The id of a string in such a tree, or 0 for anything else. */
uint32_t json_intern(struct profile *profile, const json_t *string);
/* A number in such a tree, or 0 for anything that is not one or lies outside 32 bits. */
uint32_t json_small_number(const json_t *number);
