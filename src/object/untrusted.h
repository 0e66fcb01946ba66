/*
 * Opening files whose paths or contents another user controls. Only a regular file is ever opened,
 * so a FIFO or a device can neither block nor act. When wick runs as root, the file must also be
 * readable by each user who had a say in the path: the one named here, and the owner of every link
 * on the way. Such a file may shrink at any moment: read it, never touch it through a mapping.
 */
#pragma once

#include "base/buffer.h"
#include "base/os/user.h"

#include <sys/stat.h>

/* Zeroed: the path is absolute or relative to the working directory, and nobody else chose it. */
struct untrusted_options {
    /* A folder that stands for "/", which neither ".." nor a link can leave. */
    const char *root;
    /* The same as a descriptor, if it is above 0. */
    int root_fd;
    /* Who chose the path: the owner of the process, binary or profile that names it. */
    uid_t uid;
    bool no_link; /* the last component must not be a symbolic link */
};

/* OPTIONS may be NULL. A missing file gives an error whose `number` is ENOENT. */
must_check struct error *untrusted_open(const char *path, const struct untrusted_options *options,
                                        int *fd, struct stat *status);

/* A descriptor of a folder, good for `root_fd`, or -1. */
int untrusted_open_folder(const char *path, const struct untrusted_options *options);

/* Who decides what lies at PATH: its owner and those of links on the way; or ANY_USER. */
uid_t untrusted_author(const char *path);

/* For a link that the kernel made, such as /proc/PID/exe, whose target may have no path. */
must_check struct error *untrusted_open_kernel_link(const char *path, int *fd, struct stat *status);

/* Appends what the file held when it was opened. One larger than LIMIT is refused unread. */
must_check struct error *untrusted_read(const char *path, const struct untrusted_options *options,
                                        size_t limit, struct buffer *contents);
