#include "cli/command.h"

static const struct command *const commands[] = {
    &main_command,       &view_command,          &top_command,           &record_command,
    &report_command,     &export_command,        &info_command,          &diff_command,
    &bench_run_command,  &bench_compare_command, &bench_history_command, &bench_check_command,
    &bench_hook_command, &doctor_command,        &collapse_command,      &flamegraph_command,
    &difffolded_command, &bcc_profile_command,   &completions_command,   &help_command,
};

const struct command *command_at(size_t index)
{
    return index < ARRAY_SIZE(commands) ? commands[index] : NULL;
}
