#include "base/search/pattern.h"

#include "base/search/pattern_syntax.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    STEPS_PER_POSITION = 250, /* past this the automaton is quicker */
    STEPS_PER_BYTE = 1000,
    MOST_STEPS = 50 * 1000 * 1000,
    MOST_HEAP_KIB = 64 << 10,
    SHORT_NAME = 4096,
    WORKSPACE_SIZE = 1500, /* room for 250 states of the automaton */
};

struct pattern {
    char *expression;
    pcre2_code *search;   /* is tried at each position, with a limit for each */
    pcre2_code *one_pass; /* finds the same from the first position, under one limit */
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static struct error *not_an_expression(const char *expression, const char *reason)
{
    return error_create(ERROR_USAGE,
                        "'%s' is not a regular expression (%s); put \\ before a literal ( [ * or +",
                        expression, reason);
}

static struct error *compile(const struct pattern *pattern, const char *text, uint32_t options,
                             pcre2_code **code)
{
    int status;
    PCRE2_SIZE offset;
    *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &status, &offset, NULL);
    if (*code)
        return NULL;
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(status, reason, sizeof(reason));
    return not_an_expression(pattern->expression, (const char *)reason);
}

static struct error *create(const char *expression, const char *perl, uint32_t options,
                            struct pattern **result)
{
    cleanup(pattern_destroy_pointer) struct pattern *pattern = calloc(1, sizeof(*pattern));
    cleanup_free char *one_pass = string_printf("(?s:.*?)(?:%s)", perl);
    TRY_ALLOC(pattern && one_pass && (pattern->expression = strdup(expression)) &&
              (pattern->match = pcre2_match_data_create(1, NULL)) &&
              (pattern->limits = pcre2_match_context_create(NULL)));
    pcre2_set_heap_limit(pattern->limits, MOST_HEAP_KIB);
    TRY(compile(pattern, perl, options, &pattern->search));
    TRY(compile(pattern, one_pass, options | PCRE2_ANCHORED, &pattern->one_pass));
    *result = TAKE(pattern);
    return NULL;
}

struct error *pattern_create(const char *expression, struct pattern **result)
{
    cleanup_buffer struct buffer translated = {0};
    bool ignore_case = starts_with(expression, "(?i)");
    const char *fault =
        pattern_translate(ignore_case ? expression + strlen("(?i)") : expression, &translated);
    if (fault)
        return not_an_expression(expression, fault);
    const char *perl = buffer_string(&translated);
    TRY(buffer_check(&translated));
    return create(expression, perl, PCRE2_DOTALL | (ignore_case ? PCRE2_CASELESS : 0), result);
}

struct error *pattern_create_perl(const char *expression, struct pattern **result)
{
    return create(expression, expression, PCRE2_DOLLAR_ENDONLY, result);
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    free(pattern->expression);
    pcre2_code_free(pattern->search);
    pcre2_code_free(pattern->one_pass);
    pcre2_match_data_free(pattern->match);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}

static bool is_answer(int status)
{
    return status >= PCRE2_ERROR_NOMATCH;
}

/*
 * A search that backtracks is quickest, but some patterns, such as (a|aa)*b, take it for ever. The
 * automaton reads a name once, but knows no back-references and has room for only so many states.
 */
static int run(struct pattern *pattern, PCRE2_SPTR text, size_t length)
{
    int status, workspace[WORKSPACE_SIZE];
    if (length <= SHORT_NAME) {
        pcre2_set_match_limit(pattern->limits, STEPS_PER_POSITION);
        status = pcre2_match(pattern->search, text, length, 0, 0, pattern->match, pattern->limits);
        if (is_answer(status))
            return status;
    }
    size_t steps = (length + strlen(pattern->expression)) * STEPS_PER_BYTE;
    pcre2_set_match_limit(pattern->limits, (uint32_t)MIN(steps, MOST_STEPS));
    status = pcre2_dfa_match(pattern->one_pass, text, length, 0, PCRE2_DFA_SHORTEST, pattern->match,
                             pattern->limits, workspace, WORKSPACE_SIZE);
    if (is_answer(status))
        return status;
    return pcre2_match(pattern->one_pass, text, length, 0, 0, pattern->match, pattern->limits);
}

struct error *pattern_match(struct pattern *pattern, const char *text, bool *found)
{
    int status = run(pattern, (PCRE2_SPTR)text, strlen(text));
    *found = status >= 0;
    if (is_answer(status))
        return NULL;
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(status, reason, sizeof(reason));
    return error_create(ERROR_USAGE,
                        "the pattern '%.200s' takes too much work on the name '%.60s' (%s); write "
                        "it without back-references or repeats of repeats",
                        pattern->expression, text, (const char *)reason);
}
