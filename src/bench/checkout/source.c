#include "bench/checkout/source.h"

#include "base/os/file.h"
#include "bench/checkout/folders.h"
#include "bench/checkout/gitlinks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define CMAKE_CACHE "CMakeCache.txt"

enum { FILE_LIMIT = 1 << 30, MOST_PARTS = 4096, TWENTY_YEARS = 20 * 365 * 24 * 3600 };

/* ENTRY points at each of the NUL-terminated strings in LIST. */
#define for_each_entry(entry, list)                                                                \
    for (const char *(entry) = buffer_string(list);                                                \
         (list)->length && (entry) < (list)->data + (list)->length; (entry) += strlen(entry) + 1)

/* Where to read a part, with new objects going to the scratch folder. */
static struct error *place_of(const struct source *source, const struct source_part *part,
                              struct git_place *place)
{
    *place = (struct git_place){
        .git_directory = part->git_directory,
        .work_tree = source->scratch,
        .index = repository_printf(source->repository, "%s/index", source->scratch),
        .objects = repository_printf(source->repository, "%s/objects", source->scratch),
    };
    const char *info = repository_printf(source->repository, "%s/objects/info", source->scratch);
    cleanup_free char *alternates = string_printf("%s\n", part->objects);
    TRY_ALLOC(place->index && place->objects && info && alternates);
    TRY(folder_create(info));
    return folder_write(info, "alternates", alternates);
}

/* Git trusts an entry only if it is older than the index, so the copy keeps the time. */
static struct error *copy_file(const char *from, const char *to)
{
    cleanup_close int original = open(from, O_RDONLY | O_CLOEXEC);
    unlink(to);
    if (original < 0 && errno == ENOENT)
        return NULL;
    struct stat status;
    if (original < 0 || fstat(original, &status) != 0)
        return error_from_errno(errno, "cannot read %s", from);
    cleanup_buffer struct buffer bytes = {0};
    TRY(read_all(original, from, FILE_LIMIT, &bytes));
    cleanup_close int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = copy < 0 ? errno : write_all(copy, bytes.data, bytes.length);
    if (!failure && futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) != 0)
        failure = errno;
    return failure ? error_from_errno(failure, "cannot write %s", to) : NULL;
}

/* A CMake build folder names the user's work tree, so a copy of it would build and write there. */
static bool is_build_folder_entry(const char *path, struct buffer *build_folders)
{
    for_each_entry (folder, build_folders)
        if (starts_with(path, folder))
            return true;
    return string_equal(path, CMAKE_CACHE);
}

static struct error *add_untracked(struct source *source, const struct source_part *part,
                                   const struct git_place *place)
{
    cleanup_buffer struct buffer all = {0}, build_folders = {0}, wanted = {0};
    TRY(git_run(source->repository, place,
                GIT_WORDS("ls-files", "-z", "--others", "--exclude-standard"), NULL, &all));
    for_each_entry (path, &all)
        if (ends_with(path, "/" CMAKE_CACHE))
            buffer_printf(&build_folders, "%.*s%c", (int)(path_base(path) - path), path, '\0');
    for_each_entry (path, &all) {
        if (is_build_folder_entry(path, &build_folders))
            continue;
        if (ends_with(path, "/")) {
            reporter_notice(source->reporter,
                            "%s%s is a repository but no submodule, so it is left out", part->path,
                            path);
            continue;
        }
        buffer_append(&wanted, path, strlen(path) + 1);
        const char *whole = repository_printf(source->repository, "%s%s", part->path, path);
        TRY_ALLOC(whole && vector_push(&source->untracked, whole));
    }
    TRY_ALLOC(!build_folders.failed && !wanted.failed);
    return git_run(source->repository, place,
                   GIT_WORDS("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
                   &wanted, NULL);
}

/* Git would not look at files that are marked "assume unchanged"; their letter is lower case. */
static struct error *distrust_index(const struct source *source, const struct git_place *place)
{
    cleanup_buffer struct buffer all = {0}, assumed = {0};
    TRY(git_run(source->repository, place, GIT_WORDS("ls-files", "-z", "-v"), NULL, &all));
    for_each_entry (line, &all)
        if (starts_with(line, "h "))
            buffer_append(&assumed, line + 2, strlen(line + 2) + 1);
    TRY(buffer_check(&assumed));
    if (!assumed.length)
        return NULL;
    return git_run(source->repository, place,
                   GIT_WORDS("update-index", "--no-assume-unchanged", "-z", "--stdin"), &assumed,
                   NULL);
}

/* Sets the part's tree from its index, and from its files too if it is `uncommitted`. */
static struct error *snapshot(struct source *source, struct source_part *part, const char *index)
{
    struct repository *repository = source->repository;
    struct git_place place;
    TRY(place_of(source, part, &place));
    TRY_ALLOC(place.work_tree =
                  repository_printf(repository, "%s/%s", repository->place.work_tree, part->path));
    TRY(copy_file(index, place.index));
    if (part->uncommitted) {
        TRY(distrust_index(source, &place));
        TRY(git_run(repository, &place, GIT_WORDS("add", "--update"), NULL, NULL));
        TRY(add_untracked(source, part, &place));
    }
    return git_text(repository, &place, GIT_WORDS("write-tree"), &part->tree);
}

/* Sets the part's tree to its commit's, or to NULL if its repository lacks that commit. */
static struct error *find_tree(const struct source *source, struct source_part *part)
{
    const char *name = repository_printf(source->repository, "%s^{tree}", part->commit);
    TRY_ALLOC(name);
    return git_ask(source->repository, &(struct git_place){part->git_directory, source->scratch},
                   GIT_WORDS("rev-parse", "--verify", "--quiet", name), &part->tree);
}

static struct error *find_objects(const struct source *source, struct source_part *part)
{
    return git_path(source->repository, &(struct git_place){part->git_directory, source->scratch},
                    "objects", &part->objects);
}

/* The name under which .gitmodules knows PATH; else PATH, which is the usual name. */
static struct error *submodule_name(const struct source *source, const struct source_part *holder,
                                    const char *path, const char **name)
{
    struct git_place place;
    TRY(place_of(source, holder, &place));
    const char *blob = repository_printf(source->repository, "%s:.gitmodules", holder->tree);
    TRY_ALLOC(blob);
    cleanup_buffer struct buffer settings = {0};
    struct error *error = git_run(
        source->repository, &place,
        GIT_WORDS("config", "-z", "--blob", blob, "--get-regexp", "^submodule\\..+\\.path$"), NULL,
        &settings);
    if (error && error->code != ERROR_FAILED)
        return error;
    error_destroy(error);
    *name = path;
    for_each_entry (setting, &settings) {
        size_t length;
        const char *found = gitlink_name(setting, path, &length);
        if (found)
            TRY_ALLOC(*name = arena_copy_text(&source->repository->arena, found, length));
    }
    return NULL;
}

/* Looks for the part's commit among the user's clones. Leaves `git_directory` NULL without any. */
static struct error *find_clone(struct source *source, const struct source_part *holder,
                                const char *path, struct source_part *part)
{
    struct repository *repository = source->repository;
    const char *name = NULL;
    TRY(submodule_name(source, holder, path, &name));
    const char *places[] = {
        repository_printf(repository, "%s/%s.git", repository->place.work_tree, part->path),
        repository_printf(repository, "%s/modules/%s", holder->git_directory, name),
        repository_printf(repository, "%s/../modules/%s", holder->objects, name),
    };
    for (size_t i = 0; i < ARRAY_SIZE(places) && !part->tree; i++) {
        TRY_ALLOC(places[i]);
        if (access(places[i], F_OK) != 0)
            continue;
        part->git_directory = places[i];
        TRY(find_objects(source, part));
        if (i == 0 && holder->uncommitted) {
            const char *index = NULL;
            part->uncommitted = true;
            TRY(git_path(repository, &(struct git_place){places[i], source->scratch}, "index",
                         &index));
            return snapshot(source, part, index);
        }
        TRY(find_tree(source, part));
    }
    return NULL;
}

static struct error *add_submodule(struct source *source, const struct source_part *holder,
                                   const struct gitlink *link)
{
    const char *path = link->path;
    struct source_part part = {
        .path = repository_printf(source->repository, "%s%s/", holder->path, path),
        .commit = arena_copy_text(&source->repository->arena, link->commit, link->commit_length),
    };
    TRY_ALLOC(part.path && part.commit);
    TRY(find_clone(source, holder, path, &part));
    if (!part.git_directory) {
        reporter_notice(source->reporter,
                        "the submodule %s%s is not cloned, so it stays empty; if the build needs "
                        "it, run `git submodule update --init --recursive`",
                        holder->path, path);
        return NULL;
    }
    if (!part.tree)
        return error_create(ERROR_FAILED,
                            "your clone of the submodule %s%s lacks the commit %s; run `git fetch` "
                            "in it",
                            holder->path, path, part.commit);
    if (source->parts.count >= MOST_PARTS)
        return error_create(ERROR_FAILED, "there are more than %d submodules", MOST_PARTS);
    TRY_ALLOC(vector_push(&source->parts, part));
    return NULL;
}

struct error *source_gather(struct source *source, const struct revision *revision)
{
    struct repository *repository = source->repository;
    struct source_part top = {
        .path = "",
        .git_directory = repository->place.git_directory,
        .commit = revision->commit,
        .uncommitted = revision->kind == REVISION_WORK_TREE,
    };
    TRY(find_objects(source, &top));
    if (revision->kind == REVISION_COMMIT)
        TRY(find_tree(source, &top));
    else
        TRY(snapshot(source, &top, repository->place.index));
    if (!top.tree)
        return error_create(ERROR_FAILED, "the repository lacks its files; run `git fetch`");
    TRY_ALLOC(vector_push(&source->parts, top));
    for (size_t i = 0; i < source->parts.count; i++) {
        struct source_part holder = source->parts.items[i];
        struct git_place place;
        cleanup_buffer struct buffer folders = {0};
        TRY(place_of(source, &holder, &place));
        TRY(git_run(repository, &place, GIT_WORDS("ls-tree", "-r", "-d", "-z", holder.tree), NULL,
                    &folders));
        struct gitlink link;
        for_each_entry (entry, &folders)
            if (gitlink_parse(entry, &link))
                TRY(add_submodule(source, &holder, &link));
    }
    return NULL;
}

void source_deinit(struct source *source)
{
    vector_deinit(&source->parts);
    vector_deinit(&source->untracked);
}

/* Builds often ask git for a version. They get a repository that borrows the user's objects. */
static struct error *make_repository(const struct source *source, const struct source_part *part,
                                     const struct git_place *from, const char *git_directory)
{
    enum { SHA1_DIGITS = 40 };
    cleanup_free char *info = string_printf("%s/objects/info", git_directory);
    cleanup_free char *refs = string_printf("%s/refs", git_directory);
    cleanup_free char *alternates = string_printf("%s\n%s\n", part->objects, from->objects);
    cleanup_free char *head =
        string_printf("%s\n", part->commit ? part->commit : "ref: refs/heads/main");
    cleanup_free char *old_shallow = string_printf("%s/../shallow", part->objects);
    cleanup_free char *new_shallow = string_printf("%s/shallow", git_directory);
    TRY_ALLOC(info && refs && alternates && head && old_shallow && new_shallow);
    cleanup_buffer struct buffer tags = {0};
    TRY(git_run(source->repository, from,
                GIT_WORDS("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"), NULL,
                &tags));
    TRY(folder_create(info));
    TRY(folder_create(refs));
    TRY(folder_write(info, "alternates", alternates));
    TRY(folder_write(git_directory, "HEAD", head));
    TRY(folder_write(git_directory, "packed-refs", buffer_string(&tags)));
    if (strlen(part->tree) != SHA1_DIGITS)
        TRY(folder_write(git_directory, "config",
                         "[core]\nrepositoryformatversion = 1\n"
                         "[extensions]\nobjectformat = sha256\n"));
    return copy_file(old_shallow, new_shallow);
}

/*
 * An untracked file may be what the user built earlier from other sources. Made far older than all
 * tracked files, it is built again; among themselves, untracked files keep their order of age.
 */
static void age_untracked(const struct source *source, const char *checkout)
{
    for (size_t i = 0; i < source->untracked.count; i++) {
        const char *path = source->untracked.items[i];
        cleanup_free char *from = string_printf("%s/%s", source->repository->place.work_tree, path);
        cleanup_free char *to = string_printf("%s/%s", checkout, path);
        struct stat status;
        if (!from || !to || lstat(from, &status) != 0)
            continue;
        status.st_mtim.tv_sec = MAX(status.st_mtim.tv_sec - TWENTY_YEARS, 1);
        utimensat(AT_FDCWD, to, (struct timespec[]){status.st_mtim, status.st_mtim},
                  AT_SYMLINK_NOFOLLOW);
    }
}

struct error *source_check_out(const struct source *source, const char *checkout)
{
    for (size_t i = 0; i < source->parts.count; i++) {
        const struct source_part *part = &source->parts.items[i];
        cleanup_free char *folder = string_printf("%s/%s", checkout, part->path);
        cleanup_free char *git_directory = string_printf("%s/%s.git", checkout, part->path);
        cleanup_free char *index = string_printf("%s/%s.git/index", checkout, part->path);
        TRY_ALLOC(folder && git_directory && index);
        /* The user's own repository does the reading, so that its filters, such as LFS, apply. */
        struct git_place place;
        TRY(place_of(source, part, &place));
        TRY(make_repository(source, part, &place, git_directory));
        place.work_tree = folder;
        place.index = index;
        TRY(git_run(source->repository, &place, GIT_WORDS("read-tree", "--reset", "-u", part->tree),
                    NULL, NULL));
    }
    age_untracked(source, checkout);
    return NULL;
}
