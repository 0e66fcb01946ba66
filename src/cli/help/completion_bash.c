#include "cli/help/completion.h"
#include "cli/parse.h"

static const char script[] = {
#include "completion.bash.inc"
    0};

static void append_option(struct buffer *text, const struct option_row *row)
{
    cleanup_buffer struct buffer offer = {0};
    append_offer(&offer, row->value ? offer_for_value(row) : (struct offer){"flag"});
    buffer_printf(text, "\n            [--%s]='%s'", row->name, buffer_string(&offer));
    if (row->letter)
        buffer_printf(text, " [-%c]='%s'", row->letter, buffer_string(&offer));
    if (row->alias)
        buffer_printf(text, " [--%s]='%s'", row->alias, buffer_string(&offer));
}

void append_bash_completion(struct buffer *text)
{
    const struct command *command;
    const struct option_row *row;
    buffer_printf(text, "%s\n_wick_list_commands() {\n    commands=(", script);
    for (size_t i = 1; (command = command_at(i)); i++)
        buffer_printf(text, "\n        '%s'", command->name);
    buffer_append_string(text, ")\n}\n\n_wick_describe() {\n    case $1 in\n");
    for (size_t i = 0; (command = command_at(i)); i++) {
        buffer_printf(text, "    '%s')\n        operands='", command->name);
        append_offer(text, offer_for_operands(command));
        buffer_append_string(text, "'\n        options=(");
        for (size_t j = 0; (row = command_option_at(command, j)); j++)
            if (row->help)
                append_option(text, row);
        buffer_append_string(text, ")\n        ;;\n");
    }
    buffer_append_string(text, "    esac\n}\n");
}
