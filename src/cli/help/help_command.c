/* `wick help`: the help of wick or of one command, or the man page. */
#include "cli/console.h"
#include "cli/help/help.h"
#include "cli/help/man_page.h"
#include "cli/parse.h"

static struct error *show_help(const struct invocation *invocation)
{
    const char *const *words = invocation->operands.items;
    bool man = option_given(invocation, "man");
    if (!words[0])
        return man ? print_man_page() : print_help(command_at(0));
    if (man)
        return error_create(ERROR_USAGE, "the man page has every command; leave '%s' out",
                            words[0]);
    size_t used;
    const struct command *command = find_command(words, &used);
    if (command)
        return print_help(command);
    if (!is_command_family(words[0]))
        return error_create(ERROR_USAGE, "there is no command '%s'; see wick --help", words[0]);
    cleanup_buffer struct buffer text = {0};
    append_command_list(&text, words[0]);
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(show_help(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){{"man", 0, NULL, "print the source of the man page"}, {0}},
};

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "Show how to use wick, or one of its commands.",
    .examples = {{"wick help record", "The options of record, with examples."},
                 {"wick help --man | man -l -", "Read the man page where it is not installed."}},
    .groups = {&options},
    .run = run,
};
