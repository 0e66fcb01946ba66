/* The input is a command's words, each ended by a NUL. Nothing is run. */
#include "base/number.h"
#include "base/search/pattern.h"
#include "bench/config.h"
#include "cli/help/help.h"
#include "cli/parse.h"
#include "cli/record/record_flags.h"
#include "fuzz.h"

enum { MOST_WORDS = 32, LONGEST_WORD = 64, LONGEST_PATTERN = 12 };

static void read_as_numbers(const char *word)
{
    uint64_t value;
    if (succeeded(parse_unsigned(word, 1, 1000, &value)))
        PROMISE(value == strtoull(word, NULL, 10) && value >= 1 && value <= 1000);
    if (succeeded(parse_duration(word, &value)))
        PROMISE(value <= INT64_MAX);
    if (succeeded(parse_size(word, &value)))
        PROMISE(value <= INT64_MAX);
    cleanup_vector u32_vector ids = {0};
    if (succeeded(parse_id_list(word, true, &ids)))
        PROMISE(ids.count && *vector_last(&ids) <= INT32_MAX);
    double share;
    if (parse_percentage(word, &share))
        PROMISE(share >= 0);
}

/* An alternative that never matches changes how PCRE2 goes about it, but not the answer. */
static void read_as_pattern(const char *word, const char *name)
{
    if (strlen(word) > LONGEST_PATTERN || strchr(name, '\1'))
        return;
    cleanup_free char *longer = string_printf("%s|\1", word);
    cleanup(pattern_destroy_pointer) struct pattern *quick = NULL, *plain = NULL;
    bool by_quick, by_plain;
    if (succeeded(pattern_create(word, &quick)) && succeeded(pattern_create(longer, &plain)) &&
        succeeded(pattern_match(quick, name, &by_quick)) &&
        succeeded(pattern_match(plain, name, &by_plain)))
        PROMISE(by_quick == by_plain);
}

static void read_as_command(char *const *words)
{
    size_t used;
    const struct command *command = find_command((const char *const *)words, &used);
    cleanup(invocation_deinit) struct invocation invocation;
    if (!succeeded(invocation_parse(&invocation, command ?: command_at(0),
                                    command ? words + used : words)))
        return;
    vector_for_each (option, &invocation.options)
        PROMISE(!option->row->value == !option->value);
    if (command != &record_command)
        return;
    cleanup(record_flags_deinit) struct record_flags flags;
    if (succeeded(record_flags_init(&flags, &invocation, &(struct view_flags){0}, true)))
        PROMISE(flags.options.output_count);
}

void fuzz_command_line(const uint8_t *data, size_t size)
{
    char *words[MOST_WORDS + 1] = {0};
    size_t count = 0;
    for (size_t at = 0; at < size && count < MOST_WORDS; at += strlen(words[count++]) + 1)
        PROMISE(words[count] = strndup((const char *)data + at, MIN(size - at, LONGEST_WORD)));
    read_as_command(words);
    if (count) {
        read_as_numbers(words[count - 1]);
        read_as_pattern(words[count - 1], words[0]);
    }
    while (count)
        free(words[--count]);
}
