#include "base/os/environment.h"
#include "cli/console.h"
#include "cli/help/help.h"
#include "cli/parse.h"

#include <fcntl.h>

/* A file that took the number of a closed standard stream would get that stream's text. */
static void fill_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
}

static const struct command *find_script(const char *name)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (position_in_choices(command->script, name) >= 0)
            break;
    return command;
}

static int list_family(const char *family, const char *next)
{
    cleanup_buffer struct buffer text = {0};
    append_command_list(&text, family);
    if (next && (string_equal(next, "--help") || string_equal(next, "-h")))
        return exit_status_of(print_result(&text));
    say("%s needs one of its commands%s%s", family, next ? ", not " : "", next ? next : "");
    fputs(buffer_string(&text), stderr);
    return EXIT_USAGE;
}

/* A later value may be meant to replace an alias's or a script's, but may be meant to add to it. */
static void say_replaced_values(const struct invocation *invocation)
{
    vector_for_each (option, &invocation->options) {
        const char *name = option->row->name, *last = option_value(invocation, name);
        if (option->value && !option->row->repeatable && !string_equal(option->value, last))
            say("--%s takes one value, so '%s' replaces '%s'", name, last, option->value);
    }
}

int main(int count, char **words)
{
    if (count < 1)
        return EXIT_USAGE;
    fill_standard_streams();
    struct error *error = environment_recall(words[count - 1]);
    if (error)
        return exit_status_of(error);
    size_t used = 0;
    const struct command *command = find_script(path_base(*words++));
    if (!command)
        command = find_command((const char *const *)words, &used);
    if (!command && words[0] && is_command_family(words[0]))
        return list_family(words[0], words[1]);
    if (!command)
        command = command_at(0);

    cleanup(invocation_deinit) struct invocation invocation;
    error = invocation_parse(&invocation, command, words + used);
    if (error)
        return exit_status_of(error);
    if (option_given(&invocation, "help"))
        return exit_status_of(print_help(command));
    if (command->syntax == SYNTAX_WICK)
        say_replaced_values(&invocation);
    return command->run(&invocation);
}
