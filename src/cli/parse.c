#include "cli/parse.h"

#include "base/text.h"

#include <strings.h>

const struct option_row help_option = {"help", 'h', NULL, "show this help"};

const struct option_row *command_option_at(const struct command *command, size_t index)
{
    for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i]; i++)
        for (const struct option_row *row = command->groups[i]->rows; row->name; row++)
            if (index-- == 0)
                return row;
    return index == 0 ? &help_option : NULL;
}

int position_in_choices(const char *choices, const char *word)
{
    for (int position = 0; choices; position++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !memcmp(choices, word, length))
            return position;
        choices = choices[length] ? choices + length + 1 : NULL;
    }
    return -1;
}

enum match { MATCH_NONE, MATCH_PREFIX, MATCH_EXACT };

static enum match match_name(enum syntax syntax, const char *name, const char *word, size_t length)
{
    if (!name || !length ||
        (syntax == SYNTAX_PERL ? strncasecmp : strncmp)(name, word, length) != 0)
        return MATCH_NONE;
    return !name[length] ? MATCH_EXACT : syntax == SYNTAX_WICK ? MATCH_NONE : MATCH_PREFIX;
}

static enum match match_row(enum syntax syntax, const struct option_row *row, const char *word,
                            size_t length, bool *negated)
{
    if (row->whole_name_only)
        syntax = SYNTAX_WICK;
    enum match by_name = match_name(syntax, row->name, word, length);
    enum match by_alias = match_name(syntax, row->alias, word, length);
    enum match plain = MAX(by_name, by_alias), undone = MATCH_NONE;
    if (row->negatable && length > 2 && strncasecmp(word, "no", 2) == 0) {
        size_t skipped = word[2] == '-' ? 3 : 2;
        undone = match_name(syntax, row->name, word + skipped, length - skipped);
    }
    *negated = undone > plain;
    return MAX(plain, undone);
}

static struct error *unknown_option(const struct command *command, const char *word)
{
    const char *nearest = NULL, *bare = word + strspn(word, "-");
    cleanup_free char *name = strndup(bare, strcspn(bare, "="));
    TRY_ALLOC(name);
    size_t best = strlen(name) > 2 ? 3 : 0;
    const struct option_row *row;
    for (size_t i = 0; (row = command_option_at(command, i)); i++) {
        size_t distance = starts_with(row->name, name) ? 1 : text_distance(name, row->name);
        if (distance < best) {
            best = distance;
            nearest = row->name;
        }
    }
    if (nearest)
        return error_create(ERROR_USAGE, "unknown option %s; did you mean --%s?", word, nearest);
    return error_create(ERROR_USAGE, "unknown option %s; see wick %s%s--help", word, command->name,
                        *command->name ? " " : "");
}

/* Leaves `row` NULL if nothing matches. */
static struct error *find_long(const struct command *command, const char *word,
                               struct given_option *found)
{
    const char *name = word + (word[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    const struct option_row *row, *rival = NULL;
    for (size_t i = 0; (row = command_option_at(command, i)); i++) {
        bool negated;
        enum match match = match_row(command->syntax, row, name, length, &negated);
        if (match == MATCH_PREFIX && found->row && !string_equal(found->row->name, row->name))
            rival = row;
        else if (match != MATCH_NONE)
            *found = (struct given_option){row, name[length] ? name + length + 1 : NULL, negated};
        if (match == MATCH_EXACT)
            return NULL;
    }
    if (!rival)
        return NULL;
    return error_create(ERROR_USAGE, "%s could mean --%s or --%s; write more of it", word,
                        found->row->name, rival->name);
}

static const struct option_row *find_letter(const struct command *command, char letter)
{
    const struct option_row *row;
    for (size_t i = 0; (row = command_option_at(command, i)); i++)
        if (row->letter == letter)
            break;
    return row;
}

/* Takes the option's value from the next word if it has none yet. */
static struct error *add_option(struct invocation *invocation, struct given_option option,
                                char *const **words)
{
    const struct option_row *row = option.row;
    if (!row->value && option.value)
        return error_create(ERROR_USAGE, "--%s takes no value", row->name);
    if (row->value && !option.value && !(option.value = *++*words))
        return error_create(ERROR_USAGE, "--%s needs a value: %s", row->name,
                            row->choices ? row->choices : row->value);
    if (row->choices && option.value && position_in_choices(row->choices, option.value) < 0)
        return error_create(ERROR_USAGE, "--%s can't be '%s'; use one of %s", row->name,
                            option.value, row->choices);
    TRY_ALLOC(vector_push(&invocation->options, option));
    return NULL;
}

static struct error *parse_letters(struct invocation *invocation, char *const **words)
{
    const char *word = **words;
    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_row *row = find_letter(invocation->command, *letter);
        if (!row)
            return unknown_option(invocation->command, word);
        const char *value = row->value && letter[1] ? letter + 1 : NULL;
        TRY(add_option(invocation, (struct given_option){row, value}, words));
        if (row->value)
            break;
    }
    return NULL;
}

static struct error *parse_option(struct invocation *invocation, char *const **words)
{
    const struct command *command = invocation->command;
    const char *word = **words;
    bool two_dashes = word[1] == '-';
    bool one_letter = !word[2] && find_letter(command, word[1]);
    struct given_option option = {0};
    if (two_dashes || (command->syntax == SYNTAX_PERL && !one_letter))
        TRY(find_long(command, word, &option));
    if (option.row)
        return add_option(invocation, option, words);
    return two_dashes ? unknown_option(command, word) : parse_letters(invocation, words);
}

struct error *invocation_parse(struct invocation *invocation, const struct command *command,
                               char *const *words)
{
    *invocation = (struct invocation){.command = command, .before_dashes = SIZE_MAX};
    for (bool options_ended = false; *words; words++) {
        const char *word = *words;
        if (options_ended || word[0] != '-' || !word[1]) {
            TRY_ALLOC(vector_push(&invocation->operands, word));
            options_ended |= command->first_operand_ends_options;
        } else if (string_equal(word, "--")) {
            invocation->before_dashes = invocation->operands.count;
            options_ended = true;
        } else {
            TRY(parse_option(invocation, &words));
        }
    }
    TRY_ALLOC(vector_push(&invocation->operands, NULL));
    invocation->operands.count--;
    return NULL;
}

void invocation_deinit(struct invocation *invocation)
{
    vector_deinit(&invocation->options);
    vector_deinit(&invocation->operands);
}
