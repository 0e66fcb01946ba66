#include "bench/config.h"

#include "base/text.h"
#include "bench/json_text.h"
#include "format/stream/input.h"

#include <jansson.h>

#define NAME_MARK "{name}"
#define PATTERN_MARK "{pattern}"

enum { CONFIG_VERSION = 1, CONFIG_LIMIT = 1 << 20, LONGEST_COMMAND = 32768 };

/* A member of an object, and where it stands. */
struct member {
    const char *benchmark; /* the one that it belongs to, or NULL */
    const char *key;
    json_t *value;
    struct json_place place;
};

struct benchmark benchmark_defaults(void)
{
    return (struct benchmark){.reference = "HEAD", .max_increase = 0.05, .metric = METRIC_WALL};
}

bool parse_percentage(const char *text, double *share)
{
    text += strspn(text, " ");
    text += *text == '+';
    size_t length = strspn(text, "0123456789.");
    const char *sign = text + length + strspn(text + length, " ");
    struct decimal number;
    if (*sign != '%' || sign[1 + strspn(sign + 1, " ")] || !decimal_parse(text, length, &number))
        return false;
    *share = (double)number.digits / (double)power_of_ten(number.scale) / 100;
    return true;
}

static makes_error printf_like(2, 3) struct error *mistake(const struct member *member,
                                                           const char *format, ...)
{
    cleanup_buffer struct buffer message = {0};
    buffer_printf(&message, CONFIG_NAME ", line %u: \"%.200s\"", member->place.line, member->key);
    if (member->benchmark)
        buffer_printf(&message, " of the benchmark \"%.200s\"", member->benchmark);
    va_list arguments;
    va_start(arguments, format);
    buffer_append_byte(&message, ' ');
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    return error_create(ERROR_INPUT, "%s", buffer_string(&message));
}

static const char *type_name(const json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        return json_is_object(value) ? "an object" : "a list";
    if (json_is_string(value) || json_is_number(value))
        return json_is_string(value) ? "a string" : "a number";
    return json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false";
}

static struct error *unknown_key(const struct member *member, const char *const *known)
{
    cleanup_buffer struct buffer list = {0};
    for (const char *const *key = known; *key; key++) {
        if (strcasecmp(*key, member->key) == 0 ||
            text_distance(*key, member->key) <= 1 + strlen(*key) / 5)
            return mistake(member, "is not a known key; did you mean \"%s\"?", *key);
        buffer_printf(&list, "%s%s", key == known ? "" : ", ", *key);
    }
    return mistake(member, "is not a known key; here they are %s", buffer_string(&list));
}

static struct error *read_text(struct config *config, const struct member *member,
                               const char *example, const char **text)
{
    const char *value = json_string_value(member->value);
    if (!value)
        return mistake(member, "is %s; write a string such as \"%s\"", type_name(member->value),
                       example);
    if (!value[strspn(value, " \t\r\n")])
        return mistake(member, "is empty; write something such as \"%s\"", example);
    if (strlen(value) > LONGEST_COMMAND)
        return mistake(member, "is longer than %d bytes; move it into a script", LONGEST_COMMAND);
    TRY_ALLOC(*text = arena_copy_string(&config->arena, value));
    return NULL;
}

static struct error *read_metric(struct config *config, const struct member *member,
                                 enum metric *metric)
{
    const char *name = "";
    TRY(read_text(config, member, "wall", &name));
    for (*metric = 0; *metric < METRIC_COUNT; ++*metric)
        if (string_equal(name, metric_words(*metric)->name))
            return NULL;
    return mistake(member, "is \"%.200s\"; write one of " METRIC_CHOICES, name);
}

/* Reads a key that may stand both in a benchmark and at the top. Any other is not among KNOWN. */
static struct error *read_setting(struct config *config, const struct member *member,
                                  const char *const *known, struct benchmark *benchmark)
{
    if (string_equal(member->key, "reference")) {
        benchmark->reference_line = member->place.line;
        return read_text(config, member, "v1.2", &benchmark->reference);
    }
    if (string_equal(member->key, "metric"))
        return read_metric(config, member, &benchmark->metric);
    if (!string_equal(member->key, "max_increase"))
        return unknown_key(member, known);
    const char *text = "";
    TRY(read_text(config, member, "5%", &text));
    if (!parse_percentage(text, &benchmark->max_increase))
        return mistake(member, "is \"%.200s\"; write a percentage such as \"5%%\"", text);
    return NULL;
}

static bool starts_with_mark(const char *text)
{
    return starts_with(text, NAME_MARK) || starts_with(text, PATTERN_MARK);
}

/* Inside the template's quotes, those that wick adds would be undone. */
static struct error *read_template(struct config *config, const struct member *member)
{
    TRY(read_text(config, member, "./tests " NAME_MARK, &config->run_test));
    bool marked = false;
    char quote = 0;
    for (const char *at = config->run_test; *at; at++) {
        bool escapes = *at == '\\' && quote != '\'' && at[1];
        if (starts_with_mark(at + escapes) && (quote || escapes))
            return mistake(member, "has " NAME_MARK " or " PATTERN_MARK " in quotes; leave them "
                                   "out, since wick quotes the name itself");
        marked |= starts_with_mark(at);
        if (escapes)
            at++;
        else if (quote ? *at == quote : strchr("'\"`", *at) != NULL)
            quote = (char)(quote ? 0 : *at);
    }
    return marked ? NULL : mistake(member, "lacks " NAME_MARK ", where the test's name goes");
}

static struct error *read_benchmark(struct config *config, const struct member *entry)
{
    static const char *const known[] = {"run", "reference", "max_increase", "metric", NULL};
    if (!json_is_object(entry->value))
        return mistake(entry, "is %s; write an object such as {\"run\": \"./bench\"}",
                       type_name(entry->value));
    if (!*entry->key)
        return mistake(entry, "is no name for a benchmark; give it one");
    struct benchmark benchmark = config->defaults;
    benchmark.line = entry->place.line;
    TRY_ALLOC(benchmark.name = arena_copy_string(&config->arena, entry->key));
    struct member member = {entry->key, .place = json_first_key(json_value_of(entry->place))};
    json_object_foreach (entry->value, member.key, member.value) {
        if (string_equal(member.key, "run"))
            TRY(read_text(config, &member, "./bench parse", &benchmark.run));
        else
            TRY(read_setting(config, &member, known, &benchmark));
        member.place = json_next_key(member.place);
    }
    if (!benchmark.run && !(config->discover && starts_with(benchmark.name, BENCHMARK_PREFIX)))
        return mistake(entry, "lacks \"run\", the command to time");
    TRY_ALLOC(vector_push(&config->benchmarks, benchmark));
    return NULL;
}

static struct error *read_benchmarks(struct config *config, const struct member *all)
{
    if (!json_is_object(all->value))
        return mistake(all, "is %s; write an object such as {\"parse\": {\"run\": \"./bench\"}}",
                       type_name(all->value));
    struct member entry = {.place = json_first_key(json_value_of(all->place))};
    json_object_foreach (all->value, entry.key, entry.value) {
        TRY(read_benchmark(config, &entry));
        entry.place = json_next_key(entry.place);
    }
    return NULL;
}

static struct error *read_top_member(struct config *config, const struct member *member)
{
    static const char *const known[] = {
        "build",        "benchmarks", "discover", "run_test",    "reference",
        "max_increase", "metric",     "version",  "incremental", NULL};
    if (string_equal(member->key, "build"))
        return read_text(config, member, "make", &config->build);
    if (string_equal(member->key, "discover"))
        return read_text(config, member, "./tests --list", &config->discover);
    if (string_equal(member->key, "run_test"))
        return read_template(config, member);
    if (string_equal(member->key, "incremental")) {
        config->incremental = json_is_true(member->value);
        return json_is_boolean(member->value)
                   ? NULL
                   : mistake(member, "is %s; write true or false", type_name(member->value));
    }
    if (!string_equal(member->key, "version"))
        return read_setting(config, member, known, &config->defaults);
    if (json_integer_value(member->value) != CONFIG_VERSION)
        return mistake(member, "is not %d, the only one that this wick reads", CONFIG_VERSION);
    return NULL;
}

static struct error *read_top(struct config *config, json_t *top, const char *text)
{
    if (!json_is_object(top))
        return error_create(ERROR_INPUT,
                            CONFIG_NAME ", line 1: the file holds %s; write an object such as "
                                        "{\"build\": \"make\", \"benchmarks\": {...}}",
                            type_name(top));
    struct member member = {.place = json_first_key((struct json_place){text, 1})};
    struct member benchmarks = {0}, discovery = {0};
    /* Jansson keeps the members in the file's order. The benchmarks wait for their defaults. */
    json_object_foreach (top, member.key, member.value) {
        if (string_equal(member.key, "benchmarks"))
            benchmarks = member;
        else
            TRY(read_top_member(config, &member));
        if (string_equal(member.key, "discover") || string_equal(member.key, "run_test"))
            discovery = member;
        member.place = json_next_key(member.place);
    }
    if (discovery.key && !(config->discover && config->run_test))
        return mistake(&discovery, "needs %s",
                       config->discover ? "\"run_test\", such as \"./tests " NAME_MARK "\""
                                        : "\"discover\", the command that lists the tests");
    if (benchmarks.key)
        TRY(read_benchmarks(config, &benchmarks));
    if (!config->benchmarks.count && !config->discover)
        return error_create(ERROR_INPUT,
                            CONFIG_NAME ", line %u: \"benchmarks\" is %s; write such as "
                                        "\"benchmarks\": {\"parse\": {\"run\": \"./bench\"}}",
                            MAX(benchmarks.place.line, 1), benchmarks.key ? "empty" : "missing");
    return NULL;
}

/* Names the last key at or before the place where the parser gave up. */
static struct error *syntax_error(const char *text, const json_error_t *failure)
{
    const char *key = NULL, *end = text + strnlen(text, (size_t)MAX(failure->position, 0));
    size_t length = 0;
    for (const char *at = text; at < end; at++) {
        if (*at != '"')
            continue;
        const char *start = ++at;
        while (at < end && *at != '"')
            at += *at == '\\' ? 2 : 1;
        if (at < end && at[1 + strspn(at + 1, " \t\r\n")] == ':') {
            key = start;
            length = MIN((size_t)(at - start), 200);
        }
    }
    int line = MAX(failure->line, 1);
    if (key && json_error_code(failure) == json_error_duplicate_key)
        return error_create(ERROR_INPUT, CONFIG_NAME ", line %d: \"%.*s\" is given twice; keep one",
                            line, (int)length, key);
    if (!key)
        return error_create(ERROR_INPUT, CONFIG_NAME ", line %d: not valid JSON: %s", line,
                            failure->text);
    return error_create(ERROR_INPUT,
                        CONFIG_NAME ", line %d, by the key \"%.*s\": not valid JSON: %s", line,
                        (int)length, key, failure->text);
}

static struct error *decode(const char *bytes, size_t size, struct buffer *text)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(input_from_memory(bytes, size, CONFIG_NAME, &input));
    TRY(input_peek(input, CONFIG_LIMIT + 1, &bytes, &size));
    if (size > CONFIG_LIMIT)
        return error_create(ERROR_INPUT, CONFIG_NAME " is larger than %s; is it the right file?",
                            format_bytes(CONFIG_LIMIT).text);
    if (size && memchr(bytes, '\0', size))
        return error_create(ERROR_INPUT, CONFIG_NAME " is not text; save it as UTF-8");
    buffer_append(text, bytes, size);
    TRY_ALLOC(buffer_reserve(text, 1));
    buffer_string(text);
    return buffer_check(text);
}

struct error *config_parse(const char *bytes, size_t size, struct config *config)
{
    *config = (struct config){.defaults = benchmark_defaults()};
    cleanup_buffer struct buffer text = {0};
    TRY(decode(bytes, size, &text));
    json_text_relax(text.data);
    json_error_t failure;
    json_t *top = json_loads(text.data, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &failure);
    if (!top)
        return syntax_error(text.data, &failure);
    struct error *error = read_top(config, top, text.data);
    json_decref(top);
    return error;
}

void config_deinit(struct config *config)
{
    vector_deinit(&config->benchmarks);
    arena_deinit(&config->arena);
}

struct benchmark *config_find(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->benchmarks.count; i++)
        if (string_equal(config->benchmarks.items[i].name, name))
            return &config->benchmarks.items[i];
    return NULL;
}

/* The next benchmark's name in a listing, and its length; or NULL at the end. */
static const char *next_listed(const char **listing, size_t *length)
{
    static const char disabled[] = " (Disabled)";
    while (**listing) {
        const char *name = *listing + strspn(*listing, " \t\r\n");
        *listing = name + strcspn(name, "\r\n");
        /* CTest numbers its tests: "Test  #1: bench:parse". */
        int skipped = 0;
        if (starts_with(name, "Test ") && sscanf(name, "Test%*[ ]#%*[0-9]:%*[ ]%n", &skipped) >= 0)
            name += skipped;
        *length = (size_t)(*listing - name);
        while (*length && strchr(" \t", name[*length - 1]))
            --*length;
        if (starts_with(name, BENCHMARK_PREFIX) &&
            !(skipped && memmem(name, *length, disabled, strlen(disabled))))
            return name;
    }
    return NULL;
}

bool listing_has(const char *listing, const char *name)
{
    size_t length = 0;
    for (const char *listed; (listed = next_listed(&listing, &length));)
        if (length == strlen(name) && memcmp(listed, name, length) == 0)
            return true;
    return false;
}

static struct error *fill_template(const char *template, const char *name, struct buffer *command)
{
    cleanup_buffer struct buffer pattern = {0};
    buffer_append_byte(&pattern, '^');
    for (const char *at = name; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("\\^$.|?*+()[]{}", *at) ? "\\" : "", *at);
    buffer_append_byte(&pattern, '$');
    for (const char *at = template; *at; at++) {
        if (starts_with_mark(at)) {
            text_append_shell(command, starts_with(at, NAME_MARK) ? name : buffer_string(&pattern));
            at += strcspn(at, "}");
        } else {
            buffer_append_byte(command, *at);
        }
    }
    TRY(buffer_check(&pattern));
    return buffer_check(command);
}

struct error *config_add_discovered(struct config *config, const char *listing)
{
    size_t length = 0;
    for (const char *listed; (listed = next_listed(&listing, &length));) {
        struct benchmark found = config->defaults;
        TRY_ALLOC(found.name = arena_copy_text(&config->arena, listed, length));
        struct benchmark *benchmark = config_find(config, found.name);
        if (!benchmark) {
            TRY_ALLOC(vector_push(&config->benchmarks, found));
            benchmark = vector_last(&config->benchmarks);
        }
        if (benchmark->run)
            continue;
        cleanup_buffer struct buffer command = {0};
        TRY(fill_template(config->run_test, found.name, &command));
        TRY_ALLOC(benchmark->run = arena_copy_string(&config->arena, buffer_string(&command)));
        benchmark->discovered = true;
    }
    return NULL;
}
