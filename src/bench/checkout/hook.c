#include "bench/checkout/hook.h"

#include "base/os/file.h"
#include "base/os/output.h"
#include "base/text.h"
#include "bench/checkout/folders.h"
#include "bench/checkout/repository.h"
#include "bench/config.h"

#include <errno.h>
#include <sys/stat.h>

#define KEPT_ENDING ".before-wick"
/* A version follows. Hooks of every version are recognised, so that they can be replaced. */
#define SIGNATURE "#!/bin/sh\n# Written by `wick bench hook install`, format "

enum { HOOK_LIMIT = 1 << 20 };

struct hooks {
    struct runner runner;
    struct repository repository;
    const char *path, *kept;
    bool exists, ours, has_kept;
};

static void hooks_deinit(struct hooks *hooks)
{
    repository_deinit(&hooks->repository);
    runner_deinit(&hooks->runner);
}

/* Gives "" for what is no short, readable file. */
static const char *read_script(const char *path, struct buffer *text)
{
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return "";
    cleanup(error_destroy_pointer) struct error *error = read_file(path, HOOK_LIMIT, text);
    return error ? "" : buffer_string(text);
}

static struct error *hooks_init(struct hooks *hooks)
{
    struct repository *repository = &hooks->repository;
    TRY(runner_init(&hooks->runner));
    TRY(repository_init(repository, &hooks->runner));
    hooks->path = repository_printf(repository, "%s/pre-commit", repository->hooks);
    hooks->kept = repository_printf(repository, "%s/pre-commit" KEPT_ENDING, repository->hooks);
    TRY_ALLOC(hooks->path && hooks->kept);
    struct stat status;
    cleanup_buffer struct buffer text = {0};
    hooks->exists = lstat(hooks->path, &status) == 0;
    hooks->has_kept = lstat(hooks->kept, &status) == 0;
    hooks->ours = starts_with(read_script(hooks->path, &text), SIGNATURE);
    return NULL;
}

/*
 * Dispatchers such as husky's choose what to run by their own file name. A shell script that looks
 * at it is therefore read by its shell under the old name, unless it would then start itself anew.
 */
static void append_kept_call(struct buffer *script, const char *kept)
{
    cleanup_buffer struct buffer text = {0};
    const char *source = read_script(kept, &text);
    size_t first_line = strcspn(source, "\n");
    cleanup_free char *shell =
        starts_with(source, "#!") ? strndup(source + 2, first_line - 2) : NULL;
    bool by_name = shell && (ends_with(shell, "sh") || strstr(shell, "sh -")) &&
                   !strstr(shell, "fish") && !strstr(shell, "csh") && !strstr(shell, "zsh") &&
                   (strstr(source, "$0") || strstr(source, "${0")) &&
                   !strstr(source, "BASH_SOURCE") && !strstr(source, "\"$0\" \"$@\"");
    buffer_append_string(script, "if [ -x \"$0" KEPT_ENDING "\" ]; then\n    ");
    if (by_name)
        buffer_printf(script, "%s -c '. \"$0" KEPT_ENDING "\"' \"$0\"", shell);
    else
        buffer_append_string(script, "\"$0" KEPT_ENDING "\"");
    buffer_append_string(script, " \"$@\" || exit\nfi\n");
}

static struct error *write_script(const struct hooks *hooks, struct output *output)
{
    cleanup_free char *program = realpath("/proc/self/exe", NULL);
    struct buffer *script = &output->buffer;
    buffer_append_string(script, SIGNATURE "1.\n"
                                           "# `wick bench hook remove` undoes it; "
                                           "`git commit --no-verify` skips it once.\n");
    append_kept_call(script, hooks->exists && !hooks->ours ? hooks->path : hooks->kept);
    buffer_append_string(script, "[ -f " CONFIG_NAME " ] || exit 0\nwick=");
    text_append_shell(script, program ? program : "wick");
    buffer_append_string(script, "\n[ -x \"$wick\" ] || wick=wick\n"
                                 "exec \"$wick\" bench check --staged\n");
    if (fchmod(output->fd, 0755) != 0)
        return error_from_errno(errno, "cannot make %s executable", hooks->path);
    return output_flush(output);
}

struct error *hook_install(const struct reporter *reporter)
{
    cleanup(hooks_deinit) struct hooks hooks = {0};
    TRY(hooks_init(&hooks));
    bool foreign = hooks.exists && !hooks.ours;
    if (foreign && hooks.has_kept)
        return error_create(ERROR_FAILED,
                            "%s and %s both exist, and wick wrote neither; remove one or join them",
                            hooks.path, hooks.kept);
    if (mkdir(hooks.repository.hooks, 0777) != 0)
        TRY(folder_create(hooks.repository.hooks));
    cleanup_free char *fresh = string_printf("%s.wick-new", hooks.path);
    TRY_ALLOC(fresh);
    cleanup_output struct output output = {0};
    TRY(output_open(fresh, NULL, &output));
    TRY(write_script(&hooks, &output));
    TRY(output_commit(&output));
    if ((foreign && rename(hooks.path, hooks.kept) != 0) || rename(fresh, hooks.path) != 0) {
        struct error *error = error_from_errno(errno, "cannot replace %s", hooks.path);
        unlink(fresh);
        return error;
    }
    reporter_notice(reporter, "%s now checks what is staged before each commit", hooks.path);
    if (foreign)
        reporter_notice(reporter, "the hook that was there runs first, from %s", hooks.kept);
    cleanup_free char *config = string_printf("%s/" CONFIG_NAME, hooks.repository.place.work_tree);
    if (config && access(config, F_OK) != 0)
        reporter_notice(reporter, "it does nothing until there is a %s", config);
    return NULL;
}

struct error *hook_remove(const struct reporter *reporter)
{
    cleanup(hooks_deinit) struct hooks hooks = {0};
    TRY(hooks_init(&hooks));
    if (!hooks.ours) {
        reporter_notice(reporter, "%s %s; nothing was changed", hooks.path,
                        hooks.exists ? "is not wick's" : "does not exist");
        return NULL;
    }
    if ((hooks.has_kept ? rename(hooks.kept, hooks.path) : unlink(hooks.path)) != 0)
        return error_from_errno(errno, "cannot remove %s", hooks.path);
    reporter_notice(reporter,
                    hooks.has_kept ? "%s is again the hook that was there before" : "removed %s",
                    hooks.path);
    return NULL;
}
