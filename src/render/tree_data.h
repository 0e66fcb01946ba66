/* A whole tree as JSON for the scripts in a picture; assets/tree.js reads it. */
#pragma once

#include "render/drawing.h"

#define NOT_IN_DATA UINT32_MAX

struct tree_data_options {
    bool details; /* modules, source lines, and the colours of waiting and running */
    /* By function: whether its own weight changed by more than noise; or NULL. */
    const bool *significant;
    /* Gets, by node, its index in the data or NOT_IN_DATA; or NULL. */
    uint32_t *data_indexes;
};

/* Appends members of an object, each with a comma after it. The text is safe in XML and HTML. */
must_check struct error *tree_data_append(struct buffer *json, const struct drawing *drawing,
                                          const struct tree_data_options *options);

/* Appends a number to a JSON string: five bits a character, the lowest first. */
void data_append_number(struct buffer *json, uint64_t number);
/* Appends `"KEY":"TEXT",`. */
void data_append_member(struct buffer *json, const char *key, const char *text);
/* Ends an array whose items each have a comma after them, and appends a comma. */
void data_end_array(struct buffer *json);
