#include "base/pattern.h"

#include "base/buffer.h"

#include <ctype.h>
#include <regex.h>

#define OPERATORS ".[]()*+?{}|^$\\"

struct pattern {
    char *start;     /* text that every match starts with, which is far quicker to look for */
    bool is_literal; /* that is the whole expression, so there is no automaton */
    bool ignore_case;
    regex_t regex;
};

/* What Perl's \LETTER stands for between brackets, or NULL. */
static const char *class_of(char letter)
{
    return letter == 'd'   ? "[:digit:]"
           : letter == 's' ? "[:space:]"
           : letter == 'w' ? "[:alnum:]_"
                           : NULL;
}

/* Copies a list such as "[^]a[:upper:]\d]", and gives what follows it. */
static const char *translate_list(const char *at, struct buffer *translated)
{
    size_t length = 1 + (at[1] == '^');
    length += at[length] == ']';
    buffer_append(translated, at, length);
    for (at += length; *at && *at != ']'; at += length) {
        const char *end =
            at[0] == '[' && at[1] && strchr(":.=", at[1]) && at[2] ? strchr(at + 3, ']') : NULL;
        length = end                                                   ? (size_t)(end - at) + 1
                 : at[0] == '\\' && (at[1] == '\\' || class_of(at[1])) ? 2
                                                                       : 1;
        if (at[0] == '\\' && class_of(at[1]))
            buffer_append_string(translated, class_of(at[1]));
        else
            buffer_append(translated, at, length);
    }
    return at;
}

/* glibc knows \w and \s, but not in a list, and knows no \d. */
static void translate(const char *at, struct buffer *translated)
{
    while (*at) {
        if (*at == '[') {
            at = translate_list(at, translated);
            continue;
        }
        size_t length = at[0] == '\\' && at[1] ? 2 : 1;
        if (length == 2 && (at[1] == 'd' || at[1] == 'D'))
            buffer_append_string(translated, at[1] == 'd' ? "[0-9]" : "[^0-9]");
        else
            buffer_append(translated, at, length);
        at += length;
    }
}

static char *copy_start(const char *expression)
{
    expression += *expression == '^';
    size_t length = strchr(expression, '|') ? 0 : strcspn(expression, OPERATORS);
    bool repeats = expression[length] && strchr("*+?{", expression[length]);
    /* What is repeated is a whole character. */
    while (repeats && length && (expression[--length] & 0xc0) == 0x80)
        continue;
    return strndup(expression, length);
}

static struct error *compile(struct pattern *pattern, const char *expression)
{
    pattern->is_literal = !strpbrk(expression, OPERATORS);
    TRY_ALLOC(pattern->start = copy_start(expression));
    if (pattern->is_literal)
        return NULL;
    cleanup_buffer struct buffer translated = {0};
    translate(expression, &translated);
    const char *text = buffer_string(&translated);
    TRY(buffer_check(&translated));
    int status = regcomp(&pattern->regex, text,
                         REG_EXTENDED | REG_NOSUB | (pattern->ignore_case ? REG_ICASE : 0));
    if (status == 0)
        return NULL;
    char reason[128];
    regerror(status, &pattern->regex, reason, sizeof(reason));
    return error_create(ERROR_USAGE,
                        "'%s' is not a regular expression (%s); put \\ before a literal ( [ * or +",
                        expression, reason);
}

struct error *pattern_create(const char *expression, bool ignore_case, struct pattern **result)
{
    cleanup_free struct pattern *pattern = calloc(1, sizeof(*pattern));
    TRY_ALLOC(pattern);
    bool flagged = starts_with(expression, "(?i)");
    pattern->ignore_case = ignore_case || flagged;
    struct error *error = compile(pattern, flagged ? expression + strlen("(?i)") : expression);
    if (error) {
        free(pattern->start);
        return error;
    }
    *result = TAKE(pattern);
    return NULL;
}

/* glibc's strcasestr prepares for longer than it takes to search a name. */
static bool holds_in_any_case(const char *text, const char *part)
{
    size_t length = strlen(part);
    const char first[] = {(char)tolower((uint8_t)*part), (char)toupper((uint8_t)*part), '\0'};
    for (; length && (text = strpbrk(text, first)); text++)
        if (strncasecmp(text, part, length) == 0)
            return true;
    return !length;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    if (pattern->ignore_case ? !holds_in_any_case(text, pattern->start)
                             : !strstr(text, pattern->start))
        return false;
    return pattern->is_literal || regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

void pattern_destroy(struct pattern *pattern)
{
    if (pattern && !pattern->is_literal)
        regfree(&pattern->regex);
    if (pattern)
        free(pattern->start);
    free(pattern);
}
