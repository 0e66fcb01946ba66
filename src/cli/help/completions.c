#include "cli/console.h"
#include "cli/help/completion.h"
#include "cli/parse.h"

#include <ctype.h>

struct offer offer_for_value(const struct option_row *row)
{
    static const char *const kinds[][2] = {{"FILE", "file"},   {"DIR", "folder"},
                                           {"PATH", "folder"}, {"PIDS", "pid"},
                                           {"PID", "pid"},     {"COMMIT", "commit"}};
    if (row->choices || row->hints)
        return (struct offer){"words", row->choices ?: row->hints};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (string_equal(row->value, kinds[i][0]))
            return (struct offer){kinds[i][1]};
    return (struct offer){"text"};
}

struct offer offer_for_operands(const struct command *command)
{
    const char *operands = command->operands ?: "";
    if (command->first_operand_ends_options)
        return (struct offer){"program"};
    if (command == &help_command)
        return (struct offer){"command"};
    if (islower((unsigned char)*operands))
        return (struct offer){"words", operands};
    if (!*operands || command == &bcc_profile_command)
        return (struct offer){"text"};
    return (struct offer){starts_with(command->name, "bench ") ? "commit" : "file"};
}

void append_offer(struct buffer *text, struct offer offer)
{
    buffer_printf(text, "%s%s", offer.kind, offer.words ? " " : "");
    for (const char *at = offer.words; at && *at; at++)
        buffer_append(text, *at == '|' ? " " : at, 1);
}

void append_for_quotes(struct buffer *text, const char *words, const char *special,
                       const char *quote)
{
    for (; *words; words++) {
        if (strchr(special, *words))
            buffer_append_byte(text, '\\');
        if (*words == '\'')
            buffer_append_string(text, quote);
        else
            buffer_append_byte(text, *words);
    }
}

#define SHELLS "bash|zsh|fish"

static struct error *print_completions(const struct invocation *invocation)
{
    static void (*const writers[])(struct buffer *) = {
        append_bash_completion, append_zsh_completion, append_fish_completion};
    int shell = invocation->operands.count == 1
                    ? position_in_choices(SHELLS, invocation->operands.items[0])
                    : -1;
    if (shell < 0)
        return error_create(ERROR_USAGE, "name one shell: wick completions " SHELLS);
    cleanup_buffer struct buffer text = {0};
    writers[shell](&text);
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(print_completions(invocation));
}

const struct command completions_command = {
    .name = "completions",
    .operands = SHELLS,
    .summary = "Print a shell's completion script.",
    .description = "Prints the script that completes wick's commands and options. Installing wick "
                   "puts these where shells look; this is for a program that was only copied.",
    .examples =
        {
            {"source <(wick completions bash)", "For this shell; the same works for zsh."},
            {"wick completions fish | source", "For fish."},
        },
    .run = run,
};
