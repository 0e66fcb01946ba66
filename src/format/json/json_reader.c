#include "format/json/json_reader.h"

#include "base/input_limits.h"

/* The longest text that Jansson is given at once. */
#define TREE_TEXT_LIMIT (4 * LIMIT_LINE_BYTES)

bool json_head_is_object(const struct input_head *head)
{
    if (!head->size)
        return false;
    const char *end = head->bytes + head->size, *position = json_skip_space(head->bytes, end);
    if (position == end || *position != '{')
        return false;
    position = json_skip_space(position + 1, end);
    return position < end && *position == '"';
}

bool json_head_holds(const struct input_head *head, const char *text)
{
    return memmem(head->bytes, head->size, text, strlen(text));
}

bool json_head_has_key(const struct input_head *head, const char *name)
{
    struct span rest = span_over(head->bytes, head->size);
    for (const char *found; (found = span_search(rest, name));) {
        rest.start = found + strlen(name);
        if (found == head->bytes || found[-1] != '"' || !span_drop_start(&rest, "\""))
            continue;
        rest.start = json_skip_space(rest.start, rest.end);
        if (span_starts(rest, ":"))
            return true;
    }
    return false;
}

struct json_position json_position_after(struct json_position position, struct span text)
{
    for (const char *newline; (newline = span_find(text, '\n')); text.start = newline + 1)
        position = (struct json_position){position.line + 1, 0};
    position.column += span_length(text);
    return position;
}

void json_fail(struct json_reader *reader, struct span at, const char *format, ...)
{
    if (reader->error)
        return;
    struct json_position position =
        json_position_after(reader->origin, (struct span){reader->document.start, at.start});
    cleanup_buffer struct buffer fault = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&fault, format, arguments);
    va_end(arguments);
    reader->error =
        error_create(ERROR_INPUT,
                     "not a valid %s: at line %zu, column %zu, %s; save it again from "
                     "the profiler that made it",
                     reader->title, position.line + 1, position.column + 1, buffer_string(&fault));
}

static struct span fail_at(struct json_reader *reader, const char *position, const char *fault)
{
    struct span nothing = {position, position};
    json_fail(reader, nothing, "%s", fault);
    return nothing;
}

/* From an opening quote to the closing one, or to END. */
static const char *find_closing_quote(const char *position, const char *end)
{
    for (position++; position < end && *position != '"'; position++)
        if (*position == '\\' && position + 1 < end)
            position++;
    return position;
}

const char *json_value_end(struct json_reader *reader, struct span text)
{
    const char *position = text.start, *end = text.end;
    if (position < end && *position != '"' && *position != '[' && *position != '{') {
        while (position < end && *position != ',' && *position != ']' && *position != '}' &&
               !json_is_space(*position))
            position++;
        if (position > text.start)
            return position;
        fail_at(reader, position, "a value is missing");
        return NULL;
    }
    for (size_t depth = 0; position < end; position++) {
        if (*position == '"') {
            position = find_closing_quote(position, end);
            if (position == end)
                break;
        } else if (*position == ']' || *position == '}') {
            depth--;
        } else if ((*position == '[' || *position == '{') && ++depth > LIMIT_NESTING) {
            json_fail(reader, (struct span){position, position},
                      "values are nested deeper than the limit of %u", LIMIT_NESTING);
            break;
        }
        if (!depth)
            return position + 1;
    }
    return NULL;
}

static struct span scan_value(struct json_reader *reader, const char *start, const char *end)
{
    struct span value = {start, json_value_end(reader, (struct span){start, end})};
    if (value.end)
        return value;
    return fail_at(reader, end,
                   end == reader->document.end ? "the file is cut short" : "a value is missing");
}

struct error *json_reader_init(struct input *input, const char *title, struct json_reader *reader)
{
    const char *bytes;
    size_t size;
    *reader = (struct json_reader){.title = title};
    TRY(input_peek_all(input, &bytes, &size));
    const char *end = bytes + size;
    reader->document = (struct span){bytes, end};
    reader->root = scan_value(reader, json_skip_space(bytes, end), end);
    /* Some editors and copies pad a file with NULs, or end it with a Ctrl-Z. */
    const char *rest = reader->root.end;
    while (rest < end && (json_is_space(*rest) || !*rest || *rest == '\x1a'))
        rest++;
    if (rest < end)
        fail_at(reader, rest, "more text follows the end of the JSON");
    return json_reader_check(reader);
}

void json_reader_deinit(struct json_reader *reader)
{
    error_destroy(TAKE(reader->error));
}

struct error *json_reader_check(struct json_reader *reader)
{
    return TAKE(reader->error);
}

static bool is_enclosed(struct span value, char opening, char closing)
{
    return value.end - value.start >= 2 && *value.start == opening && value.end[-1] == closing;
}

struct json_walk json_elements(struct json_reader *reader, struct span array, const char *key)
{
    if (is_enclosed(array, '[', ']'))
        return (struct json_walk){array.start + 1, array.end - 1};
    json_fail(reader, array, "%s %s", key, json_present(array) ? "is not an array" : "is missing");
    return (struct json_walk){array.start, array.start};
}

bool json_next(struct json_reader *reader, struct json_walk *walk, struct span *element)
{
    const char *position = json_skip_space(walk->position, walk->end);
    *element = (struct span){position, position};
    if (reader->error || position == walk->end)
        return false;
    if (walk->started && *position++ != ',')
        fail_at(reader, position - 1, "a comma is missing");
    walk->started = true;
    *element = scan_value(reader, json_skip_space(position, walk->end), walk->end);
    walk->position = element->end;
    return !reader->error;
}

bool json_is_text(struct span value, const char *text)
{
    return is_enclosed(value, '"', '"') &&
           span_is((struct span){value.start + 1, value.end - 1}, text);
}

struct json_walk json_walk_members(struct span object)
{
    return is_enclosed(object, '{', '}') ? (struct json_walk){object.start + 1, object.end - 1}
                                         : (struct json_walk){object.start, object.start};
}

bool json_next_member(struct json_reader *reader, struct json_walk *walk, struct span *key,
                      struct span *value)
{
    if (!json_next(reader, walk, key))
        return false;
    const char *colon = json_skip_space(key->end, walk->end);
    if (*key->start != '"' || *colon != ':') {
        fail_at(reader, key->start, "a quoted name and a colon are missing");
        return false;
    }
    *value = scan_value(reader, json_skip_space(colon + 1, walk->end), walk->end);
    walk->position = value->end;
    if (span_is(*value, "null"))
        value->end = value->start;
    return !reader->error;
}

struct span json_member(struct json_reader *reader, struct span object, const char *name)
{
    struct json_walk walk = json_walk_members(object);
    for (struct span key, value; json_next_member(reader, &walk, &key, &value);)
        if (json_is_text(key, name))
            return value;
    return (struct span){object.start, object.start};
}

void json_members(struct json_reader *reader, struct span object, const char *const *keys,
                  struct span *values)
{
    for (size_t i = 0; keys[i]; i++)
        values[i] = (struct span){object.start, object.start};
    if (!is_enclosed(object, '{', '}'))
        json_fail(reader, object, "an object with \"%s\" is missing", keys[0]);
    struct json_walk walk = json_walk_members(object);
    for (struct span key, value; json_next_member(reader, &walk, &key, &value);) {
        for (size_t i = 0; keys[i] && json_present(value); i++) {
            if (key.start[1] != keys[i][0] || !json_is_text(key, keys[i]))
                continue;
            if (json_present(values[i]))
                json_fail(reader, key, "\"%s\" is given twice", keys[i]);
            values[i] = value;
        }
    }
}

struct span json_unquoted(struct span value)
{
    return is_enclosed(value, '"', '"') ? (struct span){value.start + 1, value.end - 1} : value;
}

/* digits * 10^exponent */
struct scientific {
    json_fixed digits;
    int64_t exponent;
};

static const char *read_digits(const char *position, const char *end, bool fraction,
                               struct scientific *number)
{
    const json_fixed full = JSON_FIXED_ONE * JSON_FIXED_ONE * JSON_FIXED_ONE * JSON_FIXED_ONE;
    const char *start = position;
    for (; position < end && is_digit(*position); position++) {
        if (number->digits < full)
            number->digits = number->digits * 10 + (*position - '0');
        else
            number->exponent++;
        number->exponent -= fraction;
    }
    return position > start ? position : NULL;
}

static bool parse_scientific(const char *position, const char *end, struct scientific *number)
{
    position = read_digits(position, end, false, number);
    if (position && position < end && *position == '.')
        position = read_digits(position + 1, end, true, number);
    if (position && end - position >= 2 && (*position == 'e' || *position == 'E')) {
        struct scientific power = {0};
        bool negative = position[1] == '-';
        position = read_digits(position + 1 + (negative || position[1] == '+'), end, false, &power);
        number->exponent += (int64_t)MIN(power.digits, INT32_MAX) * (negative ? -1 : 1);
    }
    return position == end;
}

json_fixed json_read_fixed(struct json_reader *reader, struct span number, int exponent)
{
    const json_fixed highest = UINT64_MAX * JSON_FIXED_ONE;
    bool negative = json_present(number) && *number.start == '-';
    struct scientific read = {.exponent = exponent + DECIMAL_MAX_SCALE};
    if (!parse_scientific(number.start + negative, number.end, &read)) {
        json_fail(reader, number, "a number is missing");
        return 0;
    }
    for (; read.exponent > 0 && read.digits && read.digits <= highest; read.exponent--)
        read.digits *= 10;
    for (; read.exponent < 0 && read.digits; read.exponent++)
        read.digits = (read.digits + (read.exponent == -1 ? 5 : 0)) / 10;
    if (read.digits > highest) {
        json_fail(reader, number, "a number is too large for 64 bits");
        return 0;
    }
    return negative ? -read.digits : read.digits;
}

struct decimal json_weight(struct json_reader *reader, struct span at, json_fixed weight,
                           json_fixed *owed)
{
    if (owed && weight > 0) {
        json_fixed exact = weight + *owed;
        weight = (exact + JSON_FIXED_ONE / 2) / JSON_FIXED_ONE * JSON_FIXED_ONE;
        *owed = exact - weight;
    }
    unsigned scale = weight % JSON_FIXED_ONE ? DECIMAL_MAX_SCALE : 0;
    if (!scale)
        weight /= JSON_FIXED_ONE;
    for (; scale && weight % 10 == 0; scale--)
        weight /= 10;
    if (weight >= 0 && weight <= UINT64_MAX)
        return (struct decimal){(uint64_t)weight, scale};
    json_fail(reader, at, "a weight is %s", weight < 0 ? "negative" : "too large for 64 bits");
    return (struct decimal){0};
}

uint64_t json_read_index(struct json_reader *reader, struct span number)
{
    uint64_t index;
    if (likely(span_decimal(number, &index)))
        return index;
    json_fixed value = json_read_fixed(reader, number, 0);
    if (value < 0 || value % JSON_FIXED_ONE)
        json_fail(reader, number, "a number is negative or not whole");
    return (uint64_t)(value / JSON_FIXED_ONE);
}

int64_t json_read_microseconds(struct json_reader *reader, struct span number, int64_t base)
{
    uint64_t whole;
    json_fixed time =
        base + (span_decimal(number, &whole) ? (json_fixed)whole * 1000
                                             : json_read_fixed(reader, number, 3) / JSON_FIXED_ONE);
    if (time >= -JSON_LATEST_TIME && time <= JSON_LATEST_TIME)
        return (int64_t)time;
    json_fail(reader, number, "a time is out of range");
    return 0;
}

json_t *json_read_tree(struct json_reader *reader, struct span value)
{
    size_t size = span_length(value);
    if (size > TREE_TEXT_LIMIT)
        json_fail(reader, value, "one value is longer than the limit of %s",
                  format_bytes(TREE_TEXT_LIMIT).text);
    if (reader->error || !size)
        return NULL;
    json_error_t fault;
    json_t *tree = json_loadb(value.start, size,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    if (!tree)
        fail_at(reader, value.start + MIN((size_t)MAX(fault.position, 0), size), fault.text);
    return tree;
}

uint32_t json_intern(struct profile *profile, const json_t *string)
{
    if (!json_is_string(string))
        return 0;
    return profile_intern_text(profile, json_string_value(string), json_string_length(string));
}

uint32_t json_read_string(struct json_reader *reader, struct profile *profile, struct span value)
{
    if (!is_enclosed(value, '"', '"'))
        return 0;
    if (!span_find(value, '\\'))
        return profile_intern_text(profile, value.start + 1, span_length(value) - 2);
    cleanup_json json_t *string = json_read_tree(reader, value);
    return json_intern(profile, string);
}

uint32_t json_small_number(const json_t *number)
{
    double value = json_number_value(number);
    return value >= 0 && value <= UINT32_MAX ? (uint32_t)value : 0;
}
