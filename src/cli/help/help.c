#include "cli/help/help.h"

#include "cli/console.h"
#include "cli/parse.h"

enum { PAGE_WIDTH = 80, OPTION_COLUMN = 28, COMMAND_COLUMN = 18 };

static size_t current_column(const struct buffer *text)
{
    size_t column = 0;
    while (column < text->length && text->data[text->length - column - 1] != '\n')
        column++;
    return column;
}

void append_wrapped(struct buffer *text, const char *words, size_t indent)
{
    size_t column = current_column(text);
    if (column && column + 2 > indent) {
        buffer_append_byte(text, '\n');
        column = 0;
    }
    for (bool first = true; *words;) {
        size_t length = strcspn(words, " \n");
        if (*words == '\n' || (!first && column + 1 + length > PAGE_WIDTH)) {
            buffer_append_byte(text, '\n');
            column = 0;
            first = true;
        }
        if (length) {
            size_t padding = first ? indent - column : 1;
            buffer_printf(text, "%*s%.*s", (int)padding, "", (int)length, words);
            column += padding + length;
            first = false;
        }
        words += length ? length : 1;
    }
    buffer_append_byte(text, '\n');
}

void append_option_help(struct buffer *text, const struct option_row *row)
{
    buffer_printf(text, "%s%s", row->help, row->repeatable ? " (repeatable)" : "");
    if (!row->choices)
        return;
    buffer_append_string(text, ": ");
    for (const char *at = row->choices; *at; at++)
        buffer_append(text, *at == '|' ? ", " : at, *at == '|' ? 2 : 1);
}

void append_usage(struct buffer *text, const struct command *command)
{
    bool operands = command->operands && *command->operands;
    buffer_printf(text, "wick %s%s[OPTIONS]%s%s", command->name, *command->name ? " " : "",
                  operands ? " " : "", operands ? command->operands : "");
}

static void append_option(struct buffer *text, const struct option_row *row)
{
    if (row->letter)
        buffer_printf(text, "  -%c, --%s", row->letter, row->name);
    else
        buffer_printf(text, "      --%s", row->name);
    if (row->value)
        buffer_printf(text, " %s", row->value);
    cleanup_buffer struct buffer help = {0};
    append_option_help(&help, row);
    append_wrapped(text, buffer_string(&help), OPTION_COLUMN);
}

void append_command_list(struct buffer *text, const char *family)
{
    const struct command *command;
    buffer_append_string(text, "Commands:\n");
    for (size_t i = 1; (command = command_at(i)); i++) {
        if (family && !command_is_in_family(command, family))
            continue;
        buffer_printf(text, "  %s", command->name);
        append_wrapped(text, command->summary, COMMAND_COLUMN);
    }
    buffer_append_string(text, "\n`wick COMMAND --help` gives a command's options and examples.\n");
}

struct error *print_help(const struct command *command)
{
    cleanup_buffer struct buffer text = {0};
    buffer_append_string(&text, "Usage: ");
    append_usage(&text, command);
    buffer_append_string(&text, "\n\n");
    append_wrapped(&text, command->description ? command->description : command->summary, 0);
    for (size_t i = 0; i < ARRAY_SIZE(command->examples) && command->examples[i].line; i++) {
        buffer_printf(&text, "%s  %s\n", i ? "" : "\nExamples:\n", command->examples[i].line);
        if (command->examples[i].purpose)
            append_wrapped(&text, command->examples[i].purpose, 6);
    }
    if (!*command->name) {
        buffer_append_byte(&text, '\n');
        append_command_list(&text, NULL);
    }
    for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i]; i++) {
        buffer_printf(&text, "\n%s:\n", command->groups[i]->title);
        for (const struct option_row *row = command->groups[i]->rows; row->name; row++)
            if (row->help)
                append_option(&text, row);
    }
    return print_result(&text);
}
