/* What git prints about submodules. Results point into the text that was given. */
#pragma once

#include "base/util.h"

struct gitlink {
    const char *commit, *path;
    size_t commit_length;
};

/* Reads an entry of `git ls-tree -z`. False unless it is a submodule's. */
bool gitlink_parse(const char *entry, struct gitlink *link);

/*
 * If SETTING, an entry of `git config -z`, puts a submodule at PATH: that submodule's name. Else
 * NULL, also for a name that could lead out of the folder of clones.
 */
const char *gitlink_name(const char *setting, const char *path, size_t *length);
