#include "query/diff/stable_name.h"

#include "base/text.h"

#include <ctype.h>

/* An address with more digits than this lies where the loader randomises. */
enum { FIXED_ADDRESS_DIGITS = 8 };

struct span {
    const char *start, *end;
};

static const char *skip(const char *at, const char *end, const char *set)
{
    while (at < end && *at && strchr(set, *at))
        at++;
    return at;
}

/* The 3 of "lambda$main$3". javac counts through the class, so a new lambda renumbers the rest. */
static struct span find_lambda_number(const char *at, const char *end)
{
    enum { LONGEST_METHOD = 128 }; /* or a name made of such markers would take quadratic time */
    const char *method = at + strlen("lambda$"), *last = method;
    while (last < end && last - method < LONGEST_METHOD && *last != '(' && *last != ' ')
        last++;
    const char *dollar = method < last ? memrchr(method, '$', (size_t)(last - method)) : NULL;
    return dollar ? (struct span){dollar + 1, skip(dollar + 1, last, "0123456789")}
                  : (struct span){at, at};
}

/* The digits after a marker that stands at AT; or an empty span. */
static struct span find_counter(const char *at, const char *end)
{
    static const char *const markers[] = {"__anon_",  "__struct_", "__enum_",
                                          "__union_", "__opaque_", "$$Lambda$"};
    if (*at == 'l' && starts_with(at, "lambda$"))
        return find_lambda_number(at, end);
    for (size_t i = 0; (*at == '_' || *at == '$') && i < ARRAY_SIZE(markers); i++)
        if (starts_with(at, markers[i]) && at + strlen(markers[i]) < end)
            return (struct span){at + strlen(markers[i]),
                                 skip(at + strlen(markers[i]), end, "0123456789")};
    return (struct span){at, at};
}

static struct span find_address(const char *at, const char *end)
{
    if (starts_with(at, "0x") && at + 2 < end) {
        struct span digits = {at + 2, skip(at + 2, end, "0123456789abcdef")};
        if (digits.end - digits.start > FIXED_ADDRESS_DIGITS)
            return digits;
    }
    return (struct span){at, at};
}

/* As in "JS:*parse /src/a.js:1:15" and "py::parse:/src/a.py", but not in Go's "net/http.Get". */
static struct span find_folders(const char *name, const char *end)
{
    const char *last = memrchr(name, '/', (size_t)(end - name));
    if (last && memchr(last, '.', (size_t)(end - last)))
        for (const char *at = name + 1; at <= last; at++)
            if (*at == '/' && strchr(" :(", at[-1]))
                return (struct span){at, last + 1};
    return (struct span){end, end};
}

/* The "v2/" of "start (v2/index.js)": such a file is named with its folder, which may be a copy's.
 */
static struct span find_own_folder(const char *name, const char *end)
{
    const char *slash = memrchr(name, '/', (size_t)(end - name));
    const char *bracket = slash ? memrchr(name, '(', (size_t)(slash - name)) : NULL;
    if (bracket && (starts_with(slash, "/index.") || starts_with(slash, "/__init__.py")))
        return (struct span){bracket + 1, slash + 1};
    return (struct span){end, end};
}

/* ":12" or ":12:5" after a file's ending, at the end of the name or of its last bracket. */
static struct span find_lines(const char *name, const char *end)
{
    const char *dot = memrchr(name, '.', (size_t)(end - name));
    const char *at = dot ? dot + 1 : end, *last = end - (end > name && end[-1] == ')');
    while (at < last && isalnum((uint8_t)*at))
        at++;
    if (at + 1 < last && *at == ':' && skip(at, last, ":0123456789") == last)
        return (struct span){at, last};
    return (struct span){end, end};
}

void append_stable_name(struct buffer *stable, const char *name, size_t length,
                        enum looseness looseness)
{
    const char *end = name + length;
    struct span none = {end, end};
    struct span folders = looseness >= WITHOUT_PLACES ? find_folders(name, end) : none;
    if (looseness >= WITHOUT_LINES && folders.start == end)
        folders = find_own_folder(name, end);
    struct span lines = looseness >= WITHOUT_LINES ? find_lines(name, end) : none;
    for (const char *at = name; at < end;) {
        if (at == folders.start || at == lines.start) {
            at = at == folders.start ? folders.end : lines.end;
            continue;
        }
        struct span number = find_counter(at, end);
        if (number.start == number.end && looseness >= WITHOUT_PLACES)
            number = find_address(at, end);
        if (number.start == number.end) {
            buffer_append_byte(stable, *at++);
            continue;
        }
        buffer_append(stable, at, (size_t)(number.start - at));
        buffer_append_byte(stable, '*');
        at = number.end;
    }
}

/* Whether the kernel chose the number at AT in NAME, which is another in each run. */
static bool is_chosen_number(const char *name, const char *at, char after)
{
    enum { FIRST_CHOSEN_PORT = 32768 };
    static const char *const markers[] = {"pipe:[", "socket:[", "/proc/", "/#"};
    size_t before = (size_t)(at - name);
    for (size_t i = 0; i < ARRAY_SIZE(markers); i++)
        if (before >= strlen(markers[i]) && starts_with(at - strlen(markers[i]), markers[i]))
            return strchr("]/ ", after) != NULL;
    bool is_port = before && (at[-1] == ':' || (before > 5 && starts_with(at - 5, "port ")));
    return is_port && (strstr(name, "tcp ") || strstr(name, "udp ")) && strchr(" ", after) &&
           strtoul(at, NULL, 10) >= FIRST_CHOSEN_PORT;
}

void append_stable_file_name(struct buffer *stable, const char *name)
{
    for (const char *at = name; *at;) {
        size_t digits = strspn(at, "0123456789");
        if (digits && is_chosen_number(name, at, at[digits]))
            buffer_append_byte(stable, '*');
        else
            buffer_append(stable, at, digits ?: 1);
        at += digits ?: 1;
    }
}
