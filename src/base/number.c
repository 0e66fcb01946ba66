#include "base/number.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

enum { LONGEST_ID_RANGE = 1 << 16 };

uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

static bool all_digits(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < '0' || text[i] > '9')
            return false;
    return true;
}

static bool push_digits(uint64_t *value, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, text[i] - '0', value))
            return false;
    return true;
}

bool decimal_parse(const char *text, size_t length, struct decimal *result)
{
    const char *point = memchr(text, '.', length);
    size_t whole = point ? (size_t)(point - text) : length;
    const char *fraction = point ? point + 1 : text + length;
    size_t decimals = point ? length - whole - 1 : 0;
    if (whole + decimals == 0 || !all_digits(text, whole) || !all_digits(fraction, decimals))
        return false;
    bool round_up = decimals > DECIMAL_MAX_SCALE && fraction[DECIMAL_MAX_SCALE] >= '5';
    decimals = MIN(decimals, DECIMAL_MAX_SCALE);
    /* Trailing zeros, or nines that carry, would only use up bits. */
    while (decimals && fraction[decimals - 1] == (round_up ? '9' : '0'))
        decimals--;
    uint64_t digits = 0;
    if (!push_digits(&digits, text, whole) || !push_digits(&digits, fraction, decimals) ||
        __builtin_add_overflow(digits, (uint64_t)round_up, &digits))
        return false;
    *result = (struct decimal){digits, (unsigned)decimals};
    return true;
}

void decimal_append(struct buffer *buffer, uint64_t digits, unsigned scale)
{
    for (; scale && digits % 10 == 0; scale--)
        digits /= 10;
    uint64_t one = power_of_ten(scale);
    buffer_append_decimal(buffer, digits / one);
    if (scale)
        buffer_printf(buffer, ".%0*" PRIu64, (int)scale, digits % one);
}

static bool parse_digits(const char *text, size_t length, uint64_t *value)
{
    *value = 0;
    return length && all_digits(text, length) && push_digits(value, text, length);
}

struct error *parse_unsigned(const char *text, uint64_t lowest, uint64_t highest, uint64_t *result)
{
    uint64_t value;
    if (!parse_digits(text, strlen(text), &value) || value < lowest || value > highest)
        return error_create(ERROR_USAGE, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                            text, lowest, highest);
    *result = value;
    return NULL;
}

struct suffix {
    const char *name;
    uint64_t factor;
};

static bool parse_with_suffix(const char *text, const struct suffix *suffixes, uint64_t *result)
{
    size_t length = strspn(text, "0123456789.");
    struct decimal number;
    if (!decimal_parse(text, length, &number))
        return false;
    for (; suffixes->name; suffixes++) {
        if (strcasecmp(text + length, suffixes->name) != 0)
            continue;
        __extension__ unsigned __int128 value =
            (unsigned __int128)number.digits * suffixes->factor / power_of_ten(number.scale);
        *result = (uint64_t)value;
        return value <= INT64_MAX;
    }
    return false;
}

struct error *parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct suffix suffixes[] = {
        {"", SECOND}, {"s", SECOND},      {"ms", MILLISECOND},  {"us", MICROSECOND},
        {"ns", 1},    {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
        {NULL, 0},
    };
    if (parse_with_suffix(text, suffixes, nanoseconds))
        return NULL;
    return error_create(ERROR_USAGE, "'%s' is not a time; write it like 10, 2.5s, 500ms or 3m",
                        text);
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
    static const struct suffix suffixes[] = {
        {"", 1},          {"b", 1},        {"k", 1 << 10},   {"kb", 1 << 10},
        {"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20},
        {"g", 1 << 30},   {"gb", 1 << 30}, {"gib", 1 << 30}, {NULL, 0},
    };
    if (parse_with_suffix(text, suffixes, bytes))
        return NULL;
    return error_create(ERROR_USAGE, "'%s' is not a size; write it like 4096, 64k or 2M", text);
}

static bool parse_id_range(const char *word, size_t length, bool ranges, uint64_t range[2])
{
    const char *dash = ranges ? memchr(word, '-', length) : NULL;
    size_t first_length = dash ? (size_t)(dash - word) : length;
    if (!parse_digits(word, first_length, &range[0]))
        return false;
    range[1] = range[0];
    if (dash && !parse_digits(dash + 1, length - first_length - 1, &range[1]))
        return false;
    return range[0] <= range[1] && range[1] <= INT32_MAX && range[1] - range[0] < LONGEST_ID_RANGE;
}

struct error *parse_id_list(const char *text, bool ranges, u32_vector *ids)
{
    static const char separators[] = ", \t\r\n";
    const char *example = ranges ? "0,2-3" : "123,456";
    const char *word = text + strspn(text, separators);
    if (!*word)
        return error_create(ERROR_USAGE, "the list is empty; write it like %s", example);
    while (*word) {
        size_t length = strcspn(word, separators);
        uint64_t range[2];
        if (!parse_id_range(word, length, ranges, range))
            return error_create(ERROR_USAGE, "'%.*s' is not an id; write the list like %s",
                                (int)length, word, example);
        for (uint64_t id = range[0]; id <= range[1]; id++)
            TRY_ALLOC(vector_push(ids, (uint32_t)id));
        word += length + strspn(word + length, separators);
    }
    return NULL;
}

struct short_text format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct short_text result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

/* Three significant digits in the largest unit that fits. */
static struct short_text format_scaled(double value, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; unit[1] && fabs(value) >= 999.5; unit++)
        value /= step;
    int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    if (unit == units && value == floor(value))
        decimals = 0;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, *unit);
    return result;
}

struct short_text format_duration(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return format_scaled(nanoseconds, 1000, units);
}

struct short_text format_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return format_scaled(bytes, 1024, units);
}

struct short_text format_share(double part, double whole)
{
    struct short_text result;
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.05)
        snprintf(result.text, sizeof(result.text), "<0.1%%");
    else
        snprintf(result.text, sizeof(result.text), "%.1f%%",
                 part < whole ? MIN(percent, 99.9) : percent);
    return result;
}
