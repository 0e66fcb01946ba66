/*
 * The folder of an output, which a long recording must find again though its command may have
 * removed or replaced it. The links on the way are followed once, at the start. A link that appears
 * later is refused, since it could send root's file wherever its maker likes.
 */
#pragma once

#include "base/error.h"
#include "base/os/user.h"

#include <sys/stat.h>

struct folder {
    char *given; /* as the user wrote it, up to its last slash; "" for the working folder */
    char *real;  /* where that led, with no links, and a slash at the end; or NULL */
    struct stat status;
};

/* The folder of the file PATH. Gives 0 or an errno. Call folder_deinit in any case. */
int folder_init(struct folder *folder, const char *path);
void folder_deinit(struct folder *folder);

/*
 * A new O_PATH descriptor of what now has the folder's path, or -1 and errno. With a MAKER, missing
 * folders are made, as that user. *PREFIX, which lives as long as FOLDER, leads there.
 */
int folder_open(const struct folder *folder, const struct identity *maker, const char **prefix);

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
