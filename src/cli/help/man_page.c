#include "cli/help/man_page.h"

#include "cli/console.h"
#include "cli/help/help.h"
#include "version.h"

static const char closing_sections[] = {
#include "closing.man.inc"
    0};

/* Left alone, roff would make hyphens and curly quotes of these, which can't be pasted. */
static const char *escape_of(char character)
{
    switch (character) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '"':
        return "\\(dq";
    case '`':
        return "\\(ga";
    case '^':
        return "\\(ha";
    case '~':
        return "\\(ti";
    default:
        return NULL;
    }
}

static void append_escaped(struct buffer *page, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            buffer_append_string(page, "\\&");
        if (at[0] == '\n' && at[1] == '\n')
            buffer_append_string(page, "\n.PP");
        else if (escape_of(*at))
            buffer_append_string(page, escape_of(*at));
        else
            buffer_append_byte(page, *at);
    }
}

static void append_between(struct buffer *page, const char *before, const char *text,
                           const char *after)
{
    buffer_append_string(page, before);
    append_escaped(page, text);
    buffer_append_string(page, after);
}

static void append_options(struct buffer *page, const struct option_group *group)
{
    for (const struct option_row *row = group->rows; row->name; row++) {
        if (!row->help)
            continue;
        buffer_append_string(page, ".TP\n");
        if (row->letter)
            buffer_printf(page, "\\fB\\-%c\\fR, ", row->letter);
        append_between(page, "\\fB\\-\\-", row->name, "\\fR");
        if (row->alias)
            append_between(page, ", \\fB\\-\\-", row->alias, "\\fR");
        if (row->value)
            append_between(page, " \\fI", row->value, "\\fR");
        cleanup_buffer struct buffer help = {0};
        append_option_help(&help, row);
        append_between(page, "\n", buffer_string(&help), "\n");
    }
}

/* How many of the first LIMIT commands take the group's options. */
static size_t count_users(const struct option_group *group, size_t limit)
{
    const struct command *command;
    size_t users = 0;
    for (size_t i = 0; i < limit && (command = command_at(i)); i++)
        for (size_t slot = 0; slot < ARRAY_SIZE(command->groups); slot++)
            users += command->groups[slot] == group;
    return users;
}

static bool is_shared(const struct option_group *group)
{
    return count_users(group, SIZE_MAX) > 1;
}

static void append_command(struct buffer *page, const struct command *command)
{
    append_between(page, "", command->description ?: command->summary, "\n");
    size_t shared = 0;
    for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i]; i++)
        if (!is_shared(command->groups[i]))
            append_options(page, command->groups[i]);
    for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i]; i++)
        if (is_shared(command->groups[i]))
            append_between(page, shared++ ? ", \\fI" : ".PP\nShared options: \\fI",
                           command->groups[i]->title, "\\fR");
    buffer_append_string(page, shared ? ".\n" : "");
    for (size_t i = 0; i < ARRAY_SIZE(command->examples) && command->examples[i].line; i++) {
        append_between(page, i ? ".TP\n\\fB" : ".PP\nExamples:\n.TP\n\\fB",
                       command->examples[i].line, "\\fR\n");
        append_between(page, "", command->examples[i].purpose ?: "", "\n");
    }
}

static void append_usage_between(struct buffer *page, const char *before,
                                 const struct command *command, const char *after)
{
    cleanup_buffer struct buffer usage = {0};
    append_usage(&usage, command);
    append_between(page, before, buffer_string(&usage), after);
}

static void append_shared_options(struct buffer *page)
{
    const struct command *command;
    buffer_append_string(page, ".SH \"SHARED OPTIONS\"\n"
                               "Every command takes \\fB\\-h\\fR or \\fB\\-\\-help\\fR.\n");
    for (size_t i = 0; (command = command_at(i)); i++) {
        for (size_t slot = 0; slot < ARRAY_SIZE(command->groups) && command->groups[slot]; slot++) {
            const struct option_group *group = command->groups[slot];
            if (!is_shared(group) || count_users(group, i))
                continue;
            append_between(page, ".SS \"", group->title, "\"\n");
            append_options(page, group);
        }
    }
}

struct error *print_man_page(void)
{
    const struct command *plain = command_at(0), *command;
    cleanup_buffer struct buffer page = {0};
    buffer_append_string(&page, ".TH WICK 1 \"\" \"wick " WICK_VERSION "\" \"User Commands\"\n"
                                ".nh\n.ad l\n");
    append_between(&page, ".SH NAME\nwick \\- ", plain->summary, "\n.SH SYNOPSIS\n.nf\n");
    for (size_t i = 0; (command = command_at(i)); i++)
        append_usage_between(&page, "", command, "\n");
    buffer_append_string(&page, ".fi\n.SH DESCRIPTION\n");
    append_command(&page, plain);
    buffer_append_string(&page, ".SH COMMANDS\n");
    for (size_t i = 1; (command = command_at(i)); i++) {
        append_usage_between(&page, ".SS \"", command, "\"\n");
        append_command(&page, command);
    }
    append_shared_options(&page);
    buffer_append_string(&page, closing_sections);
    return print_result(&page);
}
