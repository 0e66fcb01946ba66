/* The user's git repository, which is only ever read. */
#pragma once

#include "base/arena.h"
#include "bench/runner.h"

/* The words of a git command. */
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where a git command acts. All paths are absolute. */
struct git_place {
    const char *git_directory; /* or a .git file that names it */
    const char *work_tree;
    const char *index;   /* NULL: the repository's own */
    const char *objects; /* where new objects go; NULL: among the repository's own */
};

struct repository {
    const struct runner *runner;
    struct git_place place; /* in a hook, its index is that of the commit under way */
    const char *prefix;     /* the current folder inside the work tree: "" or "src/" */
    const char *hooks;
    struct arena arena; /* holds every string that is given out */
};

/* The repository that git itself would use here. Call repository_deinit whatever this gives. */
must_check struct error *repository_init(struct repository *repository,
                                         const struct runner *runner);
void repository_deinit(struct repository *repository);

/* A string that lasts as long as the repository, or NULL. */
const char *repository_printf(struct repository *repository, const char *format, ...)
    printf_like(2, 3);

/* Appends git's output to OUTPUT. INPUT and OUTPUT may be NULL. A refusal is ERROR_FAILED. */
must_check struct error *git_run(const struct repository *repository, const struct git_place *place,
                                 const char *const *words, const struct buffer *input,
                                 struct buffer *output);
/* Git's output without its last newline. */
must_check struct error *git_text(struct repository *repository, const struct git_place *place,
                                  const char *const *words, const char **text);
/* The same, but a refusal gives NULL rather than an error. */
must_check struct error *git_ask(struct repository *repository, const struct git_place *place,
                                 const char *const *words, const char **text);
/* The absolute path of a file of the repository, such as "objects". */
must_check struct error *git_path(struct repository *repository, const struct git_place *place,
                                  const char *name, const char **path);

enum revision_kind { REVISION_COMMIT, REVISION_WORK_TREE, REVISION_STAGED };

struct revision {
    enum revision_kind kind;
    const char *label;   /* for people: "v1.2 (1a2b3c4)", "the working tree" */
    const char *commit;  /* the full id; for uncommitted work, HEAD's, or NULL if there is none */
    const char *subject; /* of a commit */
};

typedef VECTOR(struct revision) revision_vector;

#define WORK_TREE_NAME "."
#define STAGED_NAME ":staged"

/* NAME is one of the two above, or anything that git takes for a commit. */
must_check struct error *repository_resolve(struct repository *repository, const char *name,
                                            struct revision *revision);
/* The two sides of "OLD..NEW", or of "OLD...NEW" with the old one where they parted. */
must_check struct error *repository_resolve_pair(struct repository *repository, const char *range,
                                                 struct revision *old, struct revision *new);
/* The commits of RANGE along first parents, oldest first, after the one that precedes them. */
must_check struct error *repository_list(struct repository *repository, const char *range,
                                         revision_vector *commits);
/* Reads rev-list's pairs of lines: "commit ID", then a colon and the subject. */
must_check struct error *repository_parse_list(struct repository *repository, const char *listing,
                                               revision_vector *commits);
