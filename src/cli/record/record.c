#include "cli/record/record_flags.h"
#include "cli/record/recording.h"

static int run(const struct invocation *invocation)
{
    return run_recording(invocation, &(struct recording_plan){SHOW_NOTHING, .save = true});
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] [COMMAND...]",
    .summary = "Record a command, processes or the whole system to a file.",
    .description =
        "Records with no viewer, to profile.wick unless -o says otherwise; an older profile.wick "
        "is kept as profile.wick.old. A command is recorded with all its descendants, and keeps "
        "its terminal, its input and its exit status. Ctrl-C stops it, and the profile is still "
        "written.",
    .examples =
        {
            {"wick record make -j2", "A build and everything that it starts."},
            {"wick record -p \"$(pidof nginx)\" -d 10 -o nginx.svg",
             "Ten seconds of a service, as a picture."},
            {"wick record -e wall -- ./server", "Computing and waiting in one profile."},
            {"wick record -a --window 30s",
             "A flight recorder: SIGUSR1 saves the last 30 seconds."},
            {"wick record -a --rotate 1m -o cpu.pb.gz", "A new pprof file every minute."},
        },
    .groups = {&record_option_group, &view_option_group, &picture_option_group,
               &symbol_option_group},
    .first_operand_ends_options = true,
    .run = run,
};
