#include "base/text.h"
#include "cli/command.h"

static const struct command *const commands[] = {
    &main_command,          &view_command,        &top_command,        &record_command,
    &agent_command,         &report_command,      &annotate_command,   &export_command,
    &info_command,          &diff_command,        &bench_run_command,  &bench_compare_command,
    &bench_history_command, &bench_check_command, &bench_hook_command, &doctor_command,
    &collapse_command,      &flamegraph_command,  &difffolded_command, &bcc_profile_command,
    &completions_command,   &help_command,
};

const struct command *command_at(size_t index)
{
    return index < ARRAY_SIZE(commands) ? commands[index] : NULL;
}

bool command_is_in_family(const struct command *command, const char *family)
{
    return starts_with(command->name, family) && command->name[strlen(family)] == ' ';
}

const struct command *find_command(const char *const *words, size_t *used)
{
    const struct command *command;
    for (size_t i = 1; words[0] && (command = command_at(i)); i++) {
        *used = command_is_in_family(command, words[0]) ? 2 : 1;
        if (*used == 1 ? string_equal(command->name, words[0])
                       : words[1] && string_equal(command->name + strlen(words[0]) + 1, words[1]))
            return command;
    }
    *used = 0;
    return NULL;
}

bool is_command_family(const char *word)
{
    const struct command *command;
    for (size_t i = 1; (command = command_at(i)); i++)
        if (command_is_in_family(command, word))
            return true;
    return false;
}

const char *nearest_command(const char *word)
{
    const struct command *command;
    for (size_t i = 1; strlen(word) > 2 && (command = command_at(i)); i++)
        if (text_distance(word, command->name) <= (strlen(word) > 3 ? 2 : 1))
            return command->name;
    return NULL;
}
