#include "agent/user_labels.h"

#include "base/text.h"

#include <ctype.h>

/* Pyroscope allows a series 30 labels, of which it and wick need some. */
enum { MOST_LABELS = 20, LONGEST_KEY = 1024, LONGEST_VALUE = 2048 };

static const char *fault_of_key(const char *key, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalpha((unsigned char)key[i]) && key[i] != '_' &&
            !(i && (key[i] == '.' || isdigit((unsigned char)key[i]))))
            return "a key starts with a letter, and has only letters, digits, '_' and '.'";
    return starts_with(key, "__") ? "keys that start with '__' are the server's own"
           : length > LONGEST_KEY ? "a key has at most 1,024 bytes"
                                  : NULL;
}

static const char *fault_of_value(const char *value)
{
    cleanup_buffer struct buffer printable = {0};
    text_append_printable(&printable, value);
    if (!string_equal(buffer_string(&printable), value))
        return "a value is UTF-8, with no control characters";
    return !*value                         ? "its value is empty"
           : strlen(value) > LONGEST_VALUE ? "a value has at most 2,048 bytes"
                                           : NULL;
}

/* A server may turn dots into underscores. */
static bool same_key(const char *a, const char *b)
{
    for (; (*a == '.' ? '_' : *a) == (*b == '.' ? '_' : *b); a++, b++)
        if (!*a)
            return true;
    return false;
}

static const char **find_value(struct user_labels *labels, const char *key)
{
    if (same_key(key, "service_name"))
        return &labels->service;
    if (same_key(key, "host") || same_key(key, "host_name"))
        return &labels->host;
    vector_for_each (label, &labels->others)
        if (same_key(label->key, key))
            return &label->value;
    return NULL;
}

struct error *user_labels_add(struct user_labels *labels, const char *text)
{
    size_t length = strcspn(text, "=");
    const char *value = text + length + 1;
    const char *fault = !length || !text[length]
                            ? "write it as KEY=VALUE"
                            : fault_of_key(text, length) ?: fault_of_value(value);
    if (fault)
        return error_create(ERROR_USAGE, "'%.60s' is no label: %s", text, fault);
    uint32_t id = string_table_intern(&labels->keys, text, length);
    TRY_ALLOC(id);
    const char *key = string_table_text(&labels->keys, id), **known = find_value(labels, key);
    if (known && *known)
        return error_create(ERROR_USAGE, "the label %s is given twice", key);
    if (known)
        *known = value;
    else if (labels->others.count == MOST_LABELS)
        return error_create(ERROR_USAGE, "a series can have at most %d labels of yours",
                            MOST_LABELS);
    else
        TRY_ALLOC(vector_push(&labels->others, (struct series_label){key, value}));
    return NULL;
}

void user_labels_deinit(struct user_labels *labels)
{
    vector_deinit(&labels->others);
    string_table_deinit(&labels->keys);
}
