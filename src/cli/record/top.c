#include "cli/record/record_flags.h"
#include "cli/record/recording.h"

static int run(const struct invocation *invocation)
{
    return run_recording(invocation, &(struct recording_plan){SHOW_LIVE, .whole_system = true});
}

const struct command top_command = {
    .name = "top",
    .operands = "[-- COMMAND...]",
    .summary = "Draw a live flame graph of the system, or of a target.",
    .description =
        "Draws a flame graph while it records: of the whole system, unless a target is "
        "given. Nothing is saved without -o. With no terminal, prints the report when the "
        "recording ends.",
    .examples =
        {
            {"sudo wick top", "What is this machine doing?"},
            {"wick top -p \"$(pidof postgres)\" --window 10s",
             "The last ten seconds of a service."},
            {"sudo wick top --window 5s --trigger tracepoint:oom:mark_victim",
             "Freeze the moments before the next out-of-memory kill."},
        },
    .groups = {&record_option_group, &view_option_group, &viewer_option_group,
               &symbol_option_group},
    .first_operand_ends_options = true,
    .run = run,
};
