/*
 * The files of a revision, submodules included, as git trees. Uncommitted work becomes a tree by
 * way of a copy of the index and an object store in the scratch folder, so that nothing is written
 * into the user's repository.
 */
#pragma once

#include "base/reporter.h"
#include "bench/checkout/repository.h"

/* The project itself, or one of its submodules. */
struct source_part {
    const char *path; /* in the checkout: "" or "lib/json/" */
    const char *git_directory, *objects;
    const char *commit; /* or NULL */
    const char *tree;
    bool uncommitted; /* its tree was taken from the user's files */
};

struct source {
    struct repository *repository;
    const char *scratch;
    const struct reporter *reporter;
    VECTOR(struct source_part) parts; /* each after the one that holds it */
    VECTOR(const char *) untracked;   /* paths in the checkout */
};

/* SOURCE has its first three members set. Call source_deinit whatever this gives. */
must_check struct error *source_gather(struct source *source, const struct revision *revision);
void source_deinit(struct source *source);

/*
 * Fills the folder CHECKOUT, which becomes a repository of its own, with the user's tags. If it was
 * filled before, only the files that differ are written.
 */
must_check struct error *source_check_out(const struct source *source, const char *checkout);
