#include "cli/help/completion.h"
#include "cli/parse.h"

static const char script[] = {
#include "completion.fish.inc"
    0};

static void append_quoted(struct buffer *text, const char *before, const char *words)
{
    buffer_printf(text, "%s'", before);
    append_for_quotes(text, words, "\\", "\\'");
    buffer_append_byte(text, '\'');
}

static void append_condition(struct buffer *text, const struct command *command)
{
    buffer_printf(text, "\ncomplete -c wick -n \"__wick_in '%s'\"", command->name);
}

static void append_arguments(struct buffer *text, struct offer offer)
{
    if (string_equal(offer.kind, "file")) {
        buffer_append_string(text, " -F");
    } else {
        buffer_append_string(text, " -f -a '(__wick_offer ");
        append_offer(text, offer);
        buffer_append_string(text, ")'");
    }
}

static void append_option(struct buffer *text, const struct command *command,
                          const struct option_row *row)
{
    append_condition(text, command);
    buffer_printf(text, " -l %s", row->name);
    if (row->alias)
        buffer_printf(text, " -l %s", row->alias);
    if (row->letter)
        buffer_printf(text, " -s %c", row->letter);
    if (row->value) {
        buffer_append_string(text, " -r");
        append_arguments(text, offer_for_value(row));
    }
    append_quoted(text, " -d ", row->help);
}

/* The script tells such a command's program from the value of an option by this list. */
static void append_options_with_values(struct buffer *text, const struct command *command)
{
    const struct option_row *row;
    buffer_printf(text, "\nset -g __wick_values_of_%s", command->name);
    for (size_t i = 0; (row = command_option_at(command, i)); i++) {
        if (row->value)
            buffer_printf(text, " --%s", row->name);
        if (row->value && row->alias)
            buffer_printf(text, " --%s", row->alias);
        if (row->value && row->letter)
            buffer_printf(text, " -%c", row->letter);
    }
}

void append_fish_completion(struct buffer *text)
{
    const struct command *command;
    const struct option_row *row;
    buffer_append_string(text, script);
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (i) {
            append_quoted(text, "\nset -a __wick_commands ", command->name);
            append_quoted(text, "\nset -a __wick_summaries ", command->summary);
        }
        if (command->first_operand_ends_options)
            append_options_with_values(text, command);
        append_condition(text, command);
        append_arguments(text, offer_for_operands(command));
        for (size_t j = 0; (row = command_option_at(command, j)); j++)
            if (row->help)
                append_option(text, command, row);
        buffer_append_byte(text, '\n');
    }
}
