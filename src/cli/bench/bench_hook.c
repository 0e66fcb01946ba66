#include "bench/checkout/hook.h"
#include "cli/command.h"
#include "cli/console.h"

static int run(const struct invocation *invocation)
{
    cleanup_console struct console console;
    console_init(&console);
    const char *action = invocation->operands.count == 1 ? invocation->operands.items[0] : "";
    if (string_equal(action, "install"))
        return exit_status_of(hook_install(&console.reporter));
    if (string_equal(action, "remove"))
        return exit_status_of(hook_remove(&console.reporter));
    return exit_status_of(
        error_create(ERROR_USAGE, "say `wick bench hook install` or `wick bench hook remove`"));
}

const struct command bench_hook_command = {
    .name = "bench hook",
    .operands = "install|remove",
    .summary = "Check the benchmarks before each commit.",
    .description =
        "Makes `wick bench check --staged` git's pre-commit hook, in core.hooksPath if that is "
        "set. A hook that is already there is kept and runs first; `remove` puts it back.",
    .examples =
        {
            {"wick bench hook install", "Refuse commits that go past a limit."},
        },
    .run = run,
};
