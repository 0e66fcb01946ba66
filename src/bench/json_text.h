/* What a JSON parser leaves undone for a file that people write: comments, and lines. */
#pragma once

#include "base/util.h"

/* Overwrites comments, and commas before a closing bracket, with spaces. Lines stay in place. */
void json_text_relax(char *text);

/* A place in valid JSON. */
struct json_place {
    const char *at;
    unsigned line;
};

/* From the start of an object, or the spaces before it, to its first key. */
struct json_place json_first_key(struct json_place object);
/* From a key to its value. */
struct json_place json_value_of(struct json_place key);
/* From a key to the next one of the same object. */
struct json_place json_next_key(struct json_place key);
