#include "base/pattern.h"

#include "base/buffer.h"

#include <regex.h>

struct pattern {
    char *literal; /* an expression without operators needs no automaton */
    bool ignore_case;
    regex_t regex;
};

/* glibc knows \w and \s, but not \d. */
static void translate(const char *expression, struct buffer *translated)
{
    for (const char *at = expression; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd')
            buffer_append_string(translated, "[0-9]");
        else
            buffer_append(translated, at, at[0] == '\\' && at[1] ? 2 : 1);
        at += at[0] == '\\' && at[1];
    }
}

static struct error *compile(struct pattern *pattern, const char *expression)
{
    if (!strpbrk(expression, ".[]()*+?{}|^$\\")) {
        TRY_ALLOC(pattern->literal = strdup(expression));
        return NULL;
    }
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
    TRY(compile(pattern, flagged ? expression + strlen("(?i)") : expression));
    *result = TAKE(pattern);
    return NULL;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    if (!pattern->literal)
        return regexec(&pattern->regex, text, 0, NULL, 0) == 0;
    return pattern->ignore_case ? strcasestr(text, pattern->literal) != NULL
                                : strstr(text, pattern->literal) != NULL;
}

void pattern_destroy(struct pattern *pattern)
{
    if (pattern && !pattern->literal)
        regfree(&pattern->regex);
    if (pattern)
        free(pattern->literal);
    free(pattern);
}
