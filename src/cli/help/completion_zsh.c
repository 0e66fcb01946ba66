#include "cli/help/completion.h"
#include "cli/parse.h"

static const char script[] = {
#include "completion.zsh.inc"
    0};

#define QUOTE "'\\''"

/* One specification for _arguments. Every option may be repeated: the last counts, or all do. */
static void append_spelling(struct buffer *text, const struct option_row *row, const char *name)
{
    if (name)
        buffer_printf(text, "\n            '*--%s%s[", name, row->value ? "=" : "");
    else
        buffer_printf(text, "\n            '*-%c%s[", row->letter, row->value ? "+" : "");
    append_for_quotes(text, row->help, "[]:\\", QUOTE);
    buffer_append_byte(text, ']');
    if (row->value) {
        buffer_printf(text, ":%s: _wick_offer ", row->value);
        append_offer(text, offer_for_value(row));
    }
    buffer_append_byte(text, '\'');
}

static void append_options(struct buffer *text, const struct command *command)
{
    const struct option_row *row;
    for (size_t i = 0; (row = command_option_at(command, i)); i++) {
        if (row->help)
            append_spelling(text, row, row->name);
        if (row->help && row->alias)
            append_spelling(text, row, row->alias);
        if (row->help && row->letter)
            append_spelling(text, row, NULL);
    }
}

void append_zsh_completion(struct buffer *text)
{
    const struct command *command;
    buffer_printf(text, "%s\n_wick_list_commands() {\n    summaries=(", script);
    for (size_t i = 1; (command = command_at(i)); i++) {
        buffer_printf(text, "\n        '%s' '", command->name);
        append_for_quotes(text, command->summary, "", QUOTE);
        buffer_append_byte(text, '\'');
    }
    buffer_append_string(text, ")\n}\n\n_wick_describe() {\n    case $1 in\n");
    for (size_t i = 0; (command = command_at(i)); i++) {
        buffer_printf(text, "    ('%s')\n        operands='", command->name);
        append_offer(text, offer_for_operands(command));
        buffer_append_string(text, "'\n        specifications=(");
        append_options(text, command);
        buffer_append_string(text, ")\n        ;;\n");
    }
    buffer_append_string(text, "    esac\n}\n\n"
                               "if [[ $funcstack[1] == _wick ]]; then\n"
                               "    _wick \"$@\"\n"
                               "else\n"
                               "    compdef _wick wick\n"
                               "fi\n");
}
