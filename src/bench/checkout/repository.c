#include "bench/checkout/repository.h"

#include <errno.h>

enum { SHORT_ID_LENGTH = 7 };

const char *repository_printf(struct repository *repository, const char *format, ...)
{
    cleanup_buffer struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.failed ? NULL : arena_copy_string(&repository->arena, buffer_string(&text));
}

/* Settings under which git would write into the user's repository, or leave files out. */
static const char *const neutral_settings[] = {
    "core.hooksPath=/dev/null",  "core.fsmonitor=",
    "core.splitIndex=false",     "core.untrackedCache=false",
    "core.sparseCheckout=false", "index.sparse=false",
    "submodule.recurse=false",   "core.safecrlf=false",
    "core.looseCompression=0",   "gc.auto=0",
};

/* With a NULL PLACE, git finds the repository by itself and keeps its settings. */
struct error *git_run(const struct repository *repository, const struct git_place *place,
                      const char *const *words, const struct buffer *input, struct buffer *output)
{
    cleanup_vector VECTOR(const char *) command = {0};
    TRY_ALLOC(vector_push(&command, "git"));
    for (size_t i = 0; place && i < ARRAY_SIZE(neutral_settings); i++)
        TRY_ALLOC(vector_push(&command, "-c") && vector_push(&command, neutral_settings[i]));
    for (const char *const *word = words; *word; word++)
        TRY_ALLOC(vector_push(&command, *word));
    TRY_ALLOC(vector_push(&command, NULL));

    const char *variables[6] = {"GIT_OPTIONAL_LOCKS=0"};
    cleanup(arena_deinit) struct arena texts = {0};
    if (place) {
        const char *const settings[][2] = {{"GIT_DIR", place->git_directory},
                                           {"GIT_WORK_TREE", place->work_tree},
                                           {"GIT_INDEX_FILE", place->index},
                                           {"GIT_OBJECT_DIRECTORY", place->objects}};
        for (size_t i = 0, count = 1; i < ARRAY_SIZE(settings); i++) {
            if (!settings[i][1])
                continue;
            cleanup_free char *text = string_printf("%s=%s", settings[i][0], settings[i][1]);
            TRY_ALLOC(text && (variables[count++] = arena_copy_string(&texts, text)));
        }
    }
    struct job job = {.command = command.items,
                      .directory = place ? place->work_tree : NULL,
                      .keep_git_variables = !place,
                      .variables = variables,
                      .input = input,
                      .output = output};
    struct job_result result;
    TRY(runner_run(repository->runner, &job, &result));
    if (result.status == STATUS_NOT_FOUND)
        return error_create(ERROR_NOT_FOUND, "`wick bench` needs git; install it");
    if (!result.status)
        return NULL;
    cleanup_free char *name = string_printf("git %s", words[0]);
    TRY_ALLOC(name);
    return job_failure(name, &result);
}

struct error *git_text(struct repository *repository, const struct git_place *place,
                       const char *const *words, const char **text)
{
    cleanup_buffer struct buffer output = {0};
    *text = NULL;
    TRY(git_run(repository, place, words, NULL, &output));
    output.length -= output.length && output.data[output.length - 1] == '\n';
    TRY_ALLOC(*text = arena_copy_string(&repository->arena, buffer_string(&output)));
    return NULL;
}

struct error *git_ask(struct repository *repository, const struct git_place *place,
                      const char *const *words, const char **text)
{
    struct error *error = git_text(repository, place, words, text);
    if (error && error->code != ERROR_FAILED)
        return error;
    error_destroy(error);
    return NULL;
}

struct error *git_path(struct repository *repository, const struct git_place *place,
                       const char *name, const char **path)
{
    TRY(git_text(repository, place, GIT_WORDS("rev-parse", "--git-path", name), path));
    TRY_ALLOC(*path);
    if (**path == '/')
        return NULL;
    /* Git gives it from the folder that it was started in. */
    cleanup_free char *here = place ? strdup(place->work_tree) : getcwd(NULL, 0);
    if (!here)
        return error_from_errno(errno, "cannot find the current folder");
    TRY_ALLOC(*path = repository_printf(repository, "%s/%s", here, *path));
    return NULL;
}

struct error *repository_init(struct repository *repository, const struct runner *runner)
{
    *repository = (struct repository){.runner = runner};
    struct git_place *place = &repository->place;
    struct error *error =
        git_text(repository, NULL, GIT_WORDS("rev-parse", "--show-toplevel"), &place->work_tree);
    if (error && error->code == ERROR_FAILED)
        return error_wrap(error, "`wick bench` must be run in the work tree of a git repository");
    TRY(error);
    TRY(git_text(repository, NULL, GIT_WORDS("rev-parse", "--absolute-git-dir"),
                 &place->git_directory));
    TRY(git_text(repository, NULL, GIT_WORDS("rev-parse", "--show-prefix"), &repository->prefix));
    TRY(git_path(repository, NULL, "index", &place->index));
    return git_path(repository, NULL, "hooks", &repository->hooks);
}

void repository_deinit(struct repository *repository)
{
    arena_deinit(&repository->arena);
}

static struct error *find_commit(struct repository *repository, const char *name, const char **id)
{
    *id = NULL;
    if (name[0] == '-' || name[0] == '^')
        return NULL;
    /* In two steps, since a suffix would become part of the pattern in ":/fix parser". */
    const struct git_place *place = &repository->place;
    TRY(git_ask(repository, place, GIT_WORDS("rev-parse", "--verify", "--quiet", name), id));
    if (!*id)
        return NULL;
    const char *peeled = repository_printf(repository, "%s^{commit}", *id);
    TRY_ALLOC(peeled);
    return git_ask(repository, place, GIT_WORDS("rev-parse", "--verify", "--quiet", peeled), id);
}

static struct error *no_such_commit(struct repository *repository, const char *name)
{
    const char *shallow = NULL, *head = NULL;
    TRY(git_ask(repository, &repository->place, GIT_WORDS("rev-parse", "--is-shallow-repository"),
                &shallow));
    TRY(find_commit(repository, "HEAD", &head));
    const char *remedy = "`git log --all --oneline` lists those that there are";
    if (!head)
        remedy = "nothing is committed on this branch yet";
    else if (shallow && string_equal(shallow, "true"))
        remedy = "this clone is shallow, so try `git fetch --unshallow --tags`";
    return error_create(ERROR_FAILED, "there is no commit \"%s\"; %s", name, remedy);
}

struct error *repository_resolve(struct repository *repository, const char *name,
                                 struct revision *revision)
{
    bool staged = string_equal(name, STAGED_NAME);
    if (staged || string_equal(name, WORK_TREE_NAME)) {
        *revision = (struct revision){staged ? REVISION_STAGED : REVISION_WORK_TREE,
                                      staged ? "the staged changes" : "the working tree"};
        return find_commit(repository, "HEAD", &revision->commit);
    }
    *revision = (struct revision){REVISION_COMMIT};
    TRY(find_commit(repository, name, &revision->commit));
    if (!revision->commit)
        return no_such_commit(repository, name);
    revision->label =
        starts_with(revision->commit, name)
            ? repository_printf(repository, "%.*s", SHORT_ID_LENGTH, revision->commit)
            : repository_printf(repository, "%s (%.*s)", name, SHORT_ID_LENGTH, revision->commit);
    TRY_ALLOC(revision->label);
    const char *text = NULL;
    TRY(git_text(
        repository, &repository->place,
        GIT_WORDS("rev-list", "-1", "--encoding=UTF-8", "--format=%s", revision->commit, "--"),
        &text));
    text += strcspn(text, "\n");
    revision->subject = text + (*text != '\0');
    return NULL;
}

struct error *repository_resolve_pair(struct repository *repository, const char *range,
                                      struct revision *old, struct revision *new)
{
    const char *dots = strstr(range, "..");
    bool parted = dots[2] == '.';
    const char *first = repository_printf(repository, "%.*s", (int)(dots - range), range);
    const char *second = dots + 2 + parted, *base = NULL;
    TRY_ALLOC(first);
    TRY(repository_resolve(repository, *first ? first : "HEAD", old));
    TRY(repository_resolve(repository, *second ? second : "HEAD", new));
    if (!parted)
        return NULL;
    if (old->commit && new->commit)
        TRY(git_ask(repository, &repository->place,
                    GIT_WORDS("merge-base", old->commit, new->commit), &base));
    if (!base)
        return error_create(ERROR_FAILED,
                            "%s and %s have no common ancestor here; name two commits", old->label,
                            new->label);
    return repository_resolve(repository, base, old);
}

struct error *repository_parse_list(struct repository *repository, const char *listing,
                                    revision_vector *commits)
{
    for (const char *at = listing; starts_with(at, "commit ");) {
        const char *id = at + strlen("commit "), *id_end = strchrnul(id, '\n');
        if (!starts_with(id_end, "\n:"))
            break;
        const char *subject = id_end + 2, *end = strchrnul(subject, '\n');
        struct revision commit = {
            .label = arena_copy_text(&repository->arena, id,
                                     MIN((size_t)(id_end - id), SHORT_ID_LENGTH)),
            .commit = arena_copy_text(&repository->arena, id, (size_t)(id_end - id)),
            .subject = arena_copy_text(&repository->arena, subject, (size_t)(end - subject)),
        };
        TRY_ALLOC(commit.label && commit.commit && commit.subject && vector_push(commits, commit));
        at = end + (*end != '\0');
    }
    return NULL;
}

struct error *repository_list(struct repository *repository, const char *range,
                              revision_vector *commits)
{
    const char *listing = NULL, *before = NULL;
    if (range[0] != '-')
        TRY(git_ask(repository, &repository->place,
                    GIT_WORDS("rev-list", "--first-parent", "--reverse", "--encoding=UTF-8",
                              "--format=:%s", range, "--"),
                    &listing));
    if (!listing) {
        struct revision old, new;
        if (strstr(range, ".."))
            TRY(repository_resolve_pair(repository, range, &old, &new));
        return no_such_commit(repository, range);
    }
    TRY(repository_parse_list(repository, listing, commits));
    if (!commits->count)
        return error_create(ERROR_FAILED,
                            "the range %s holds no commit; write the older end first, as in "
                            "HEAD~10..HEAD",
                            range);
    const char *parent = repository_printf(repository, "%s^", commits->items[0].commit);
    TRY_ALLOC(parent);
    TRY(find_commit(repository, parent, &before));
    if (!before)
        return NULL;
    struct revision first;
    TRY(repository_resolve(repository, before, &first));
    TRY_ALLOC(vector_push(commits, first));
    memmove(commits->items + 1, commits->items, (commits->count - 1) * sizeof(first));
    commits->items[0] = first;
    return NULL;
}
