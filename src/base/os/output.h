/*
 * A file being written. Until output_commit, whatever stood at the path is untouched. Writers
 * append to `buffer` and call output_spill now and then; a failed write is remembered.
 */
#pragma once

#include "base/buffer.h"
#include "base/os/user.h"
#include "base/reporter.h"

/* What output_commit may replace. Otherwise x.svg takes the first free name from x-2.svg on. */
enum output_replaces {
    REPLACES_ANYTHING,
    REPLACES_OLDER, /* only the file that was there when the output was opened */
    REPLACES_NOTHING,
};

struct output_options {
    bool private;  /* mode 0600, as every recording is */
    bool keep_old; /* what stood at the path becomes PATH.old */
    struct identity owner;
    enum output_replaces replaces;
    size_t ending_length; /* of the path's ".svg", for a free name */
};

struct output {
    struct buffer buffer;
    const char *name; /* for messages */
    char *path, *temporary;
    int fd;        /* with -1, all that is written stays in `buffer` */
    int directory; /* -1 for a pipe or a device */
    int older;     /* for REPLACES_OLDER; held, so that no newer file gets its inode number */
    bool nameless; /* it gets the name `temporary` only on its way to the path */
    int failure;   /* errno of the first failed write */
    uint64_t written;
    struct output_options options;
    const struct reporter *reporter; /* may be set, to get progress */
};

/* PATH "-" or NULL is standard output. OPTIONS may be NULL. Call output_deinit in any case. */
must_check struct error *output_open(const char *path, const struct output_options *options,
                                     struct output *output);
/* The same for a file, never a pipe, in PATH's folder, which is open as DIRECTORY. Takes that over.
 */
must_check struct error *output_open_in(int directory, const char *path,
                                        const struct output_options *options,
                                        struct output *output);
/* "cannot write NAME", with the errno NUMBER and its remedy. */
makes_error struct error *output_error(const char *name, int number);
/* Whether the folder in which the file was opened is still the one that its path leads to. */
bool output_folder_is_in_place(const struct output *output);

/* Writes the buffer out if it has grown large. */
void output_spill(struct output *output);
/* Writes the buffer out, and gives the first failure so far. */
must_check struct error *output_flush(struct output *output);
/* Flushes, and puts the file at its path. More may be written afterwards. */
must_check struct error *output_commit(struct output *output);
/* Before a commit: empties the file, and forgets a failure. */
must_check struct error *output_start_over(struct output *output);
/* In place of a commit: the file will never have a name. */
void output_unlink(struct output *output);
/* Closes the file, and removes it if it was never committed. Accepts a zeroed output. */
void output_deinit(struct output *output);
/* Like output_deinit, but also removes a committed file, unless another has taken its path. */
void output_remove(struct output *output);
#define cleanup_output cleanup(output_deinit)
